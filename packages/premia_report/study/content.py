"""Everything that the report is told about a study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import polars as pl

from premia_schemas.records import EnsembleRecord, PanelRecord, Record
from premia_schemas.result_tables import horizon_name, ranked_models, without_compounded

Kind = TypeVar("Kind", bound=Record)
FEWEST_MONTHS = 24
"""With fewer, nothing is called significant."""


@dataclass(frozen=True)
class ReportContent:
    name: str
    preset: str
    tables: Mapping[str, pl.DataFrame]
    """The panel's tables, every analysis's, and `fits`."""
    records: Sequence[Record]
    """The panel's, and each analysis's."""
    leak_threshold: float
    accuracy_notes: Sequence[str]
    """Caveats to show beside the accuracy figures."""
    settings_text: str
    versions: Mapping[str, str]
    descriptions: Mapping[str, str] = field(default_factory=dict)
    """What each model is, in a sentence."""
    lead: str = ""
    """The model that the findings follow. Test results have no say in it. Empty if there is only the constant."""
    why_lead: str = ""
    """As in "the default model"."""
    out_of_date: str = ""
    """Why a later run stopped, if one did."""

    def record(self, kind: type[Kind]) -> Kind:
        return next(record for record in self.records if isinstance(record, kind))

    def has(self, kind: type[Record]) -> bool:
        return any(isinstance(record, kind) for record in self.records)

    @property
    def panel(self) -> PanelRecord:
        return self.record(PanelRecord)

    @property
    def simulated(self) -> bool:
        return self.panel.simulated

    @property
    def r2(self) -> pl.DataFrame:
        return without_compounded(self.tables["r2"])

    @property
    def models(self) -> list[str]:
        """The models that were scored, in the study's order."""
        return self.r2["model"].unique(maintain_order=True).to_list()

    @property
    def ensembles(self) -> Sequence[str]:
        """The models that combine the others."""
        return self.record(EnsembleRecord).ensembles if self.has(EnsembleRecord) else ()

    @property
    def most_accurate(self) -> str | None:
        return next(iter(ranked_models(self.r2)), None)

    @property
    def months(self) -> int:
        """How many test months were scored."""
        return max(self.tables["rank_correlation"]["months"], default=0)

    @property
    def is_short(self) -> bool:
        return self.months < FEWEST_MONTHS

    @property
    def horizon_name(self) -> str:
        return horizon_name(self.panel.horizon)
