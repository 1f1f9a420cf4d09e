"""What an asset is given, and how it fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg

from premia.folder.arrivals import QUIET_SECONDS, wait_for_files
from premia.folder.workspace import Workspace, writing
from premia.interrupts import insisting_on_interrupts
from premia_schemas.errors import PremiaError
from premia_study.progress import Observer
from premia_study.system import explaining_os_errors


class _RunLog(Observer):
    def __init__(self, log: dg.DagsterLogManager) -> None:
        self._log = log

    def note(self, text: str) -> None:
        self._log.info(text)

    @contextmanager
    def task(self, label: str) -> Iterator[None]:
        self.note(label)
        yield


def workspace_resource(folder: Path) -> dg.ResourceDefinition:
    @dg.resource(description="The study's folder, locked for the length of the run.")
    def workspace(context: dg.InitResourceContext) -> Iterator[Workspace]:
        assert context.log is not None
        with as_failure(), writing(folder, _RunLog(context.log)) as opened:
            # Now and not at the launch, since a copy may have begun while this run waited its turn.
            wait_for_files(folder, opened.observer, QUIET_SECONDS)
            yield opened

    return workspace


@contextmanager
def as_failure() -> Iterator[None]:
    """Puts a failure's message at the top of the step's error in the UI."""
    try:
        with explaining_os_errors(), insisting_on_interrupts():
            yield
    except PremiaError as error:
        raise dg.Failure(description=str(error), allow_retries=False) from error
