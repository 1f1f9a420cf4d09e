"""The settings that decide which assets and partitions there are."""

from dataclasses import dataclass
from datetime import date
from typing import Self

import dagster as dg

from premia.folder.workspace import Lineup
from premia_schemas.settings import Settings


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
