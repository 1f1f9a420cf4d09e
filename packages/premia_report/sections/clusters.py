"""Not built yet."""

from collections.abc import Iterator

from premia_report.blocks import Block
from premia_report.content import ReportContent


def clusters(study: ReportContent) -> Iterator[Block]:
    yield from ()
