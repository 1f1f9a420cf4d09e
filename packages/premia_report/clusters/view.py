"""Everything that a page is told about one clustering."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from premia_report.formatting import counted
from premia_schemas.records import ClusteringRecord


@dataclass(frozen=True)
class ClusterView:
    tables: Mapping[str, pl.DataFrame]
    """members (name, cluster, label, perhaps forecast), gap, summary, profiles, cross and maps (map, row, x, y)."""
    record: ClusteringRecord
    noun: str
    """What a row is."""
    label: str
    """What the labels are."""
    k_setting: str
    max_k_setting: str
    directions: tuple[str, str] = ("low", "high")
    """The words for a variable that stands below and above the mean."""

    @property
    def commonest_labels(self) -> list[str]:
        """Every label, the commonest first."""
        totals = self.tables["cross"].group_by("label").agg(pl.col("rows").sum())
        return totals.sort("rows", "label", descending=[True, False])["label"].cast(pl.String).to_list()

    @property
    def sample_note(self) -> str:
        sample, rows = self.record.sample, self.record.rows
        return f" On a seeded sample of {sample:,} of the {counted(rows, self.noun)}." if sample < rows else ""
