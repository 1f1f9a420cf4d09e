"""Marks report.html when a run fails on its inputs, so that nobody takes the old page for the new data's."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from html import escape

from premia.folder.workspace import Workspace
from premia_schemas.errors import PremiaError
from premia_store.atomic import write_atomically

_TOP_OF_THE_PAGE = re.compile(rb'<header>(?:<p id="out-of-date".*?</p>)?', re.DOTALL)


@contextmanager
def marking_the_report(workspace: Workspace) -> Iterator[None]:
    """The marked page no longer matches its hash, so the next good run writes it afresh."""
    try:
        yield
    except PremiaError as error:
        notice = (
            '<header><p id="out-of-date" class="banner"><strong>Out of date.</strong> These are the last good results. '
            f"A later run stopped: {escape(str(error))}</p>"
        )
        # The error that the user must see is the first one.
        with suppress(OSError):
            page = workspace.report_path.read_bytes()
            write_atomically(workspace.report_path, _TOP_OF_THE_PAGE.sub(lambda _: notice.encode(), page, count=1))
        raise
