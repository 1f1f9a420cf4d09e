"""Everything that the report is told about a study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from premia_schemas.result_tables import CONSTANT_MODEL, HORIZON_NAMES


@dataclass(frozen=True)
class ReportContent:
    name: str
    preset: str
    simulated: bool
    tables: Mapping[str, pl.DataFrame]
    """Those of the features, the evaluation and the analyses, and `fits`."""
    leak_threshold: float
    notes: Sequence[str]
    """Caveats about the data, as sentences."""
    accuracy_notes: Sequence[str]
    """Caveats to show beside the accuracy figures."""
    settings_text: str
    versions: Mapping[str, str]
    facts: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """What each step recorded beside its tables, by the step's name."""
    descriptions: Mapping[str, str] = field(default_factory=dict)
    """What each model is, in a sentence."""

    @property
    def honest_r2(self) -> pl.DataFrame:
        """The `r2` table without the compounded figure, which leaks and so supports no finding."""
        return self.tables["r2"].filter(pl.col("horizon") != "compounded")

    @property
    def models(self) -> list[str]:
        """The models that were scored, in the study's order."""
        return self.honest_r2["model"].unique(maintain_order=True).to_list()

    @property
    def ensembles(self) -> Sequence[str]:
        """Those of the models that combine the others."""
        ensembles: Sequence[str] = self.facts.get("ensembles", {}).get("ensembles", ())
        return ensembles

    @property
    def best_model(self) -> str | None:
        """The one with the highest R², other than the constant."""
        r2 = self.honest_r2.filter(pl.col("model") != CONSTANT_MODEL, group="all").drop_nulls("r2")
        return r2["model"][r2["r2"].arg_max() or 0] if len(r2) else None

    @property
    def horizon_name(self) -> str:
        return HORIZON_NAMES[self.facts.get("features", {}).get("horizon", 1)]

    @property
    def data_caveats(self) -> Sequence[str]:
        """Those of the accuracy notes that are about the data, and so bear on every figure."""
        caveats: Sequence[str] = self.facts.get("features", {}).get("caveats", ())
        return caveats
