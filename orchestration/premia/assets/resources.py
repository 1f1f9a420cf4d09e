"""What the assets are built from and given, and how they fail."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Self

import dagster as dg

from premia.folder.arrivals import QUIET_SECONDS, wait_for_files
from premia.folder.workspace import Lineup, Workspace, writing
from premia.interrupts import insisting_on_interrupts
from premia_schemas.errors import PremiaError
from premia_schemas.settings import Settings
from premia_study.progress import Observer
from premia_study.system import explaining_os_errors


@dataclass(frozen=True)
class GraphShape:
    """When it changes, Dagster must load the definitions again. Other settings are read by each run."""

    models: Lineup
    first_test_year: int
    last_test_year: int | None

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(Lineup.of(settings), settings.split.first_test_year, settings.split.last_test_year)

    def partitions(self, reach: int = 0) -> dg.TimeWindowPartitionsDefinition:
        """Open-ended unless a last test year is set, so that a new calendar year needs no reload.

        `reach` is a year that must be among them even if it is still to come, as in simulated data.
        """
        return dg.TimeWindowPartitionsDefinition(
            start=str(self.first_test_year),
            end=str(self.last_test_year + 1) if self.last_test_year else None,
            fmt="%Y",
            cron_schedule="0 0 1 1 *",
            end_offset=1 + max(0, max(reach, self.first_test_year) - date.today().year),
        )


def range_tags(first: int | str, last: int | str) -> dict[str, str]:
    """Makes one run cover these partitions."""
    return {"dagster/asset_partition_range_start": str(first), "dagster/asset_partition_range_end": str(last)}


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
