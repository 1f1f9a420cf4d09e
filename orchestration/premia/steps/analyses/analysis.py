"""What the steps between the evaluation and the report have in common."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from premia.folder.workspace import Workspace
from premia.steps.evaluation import EVALUATION, evaluated_results
from premia.steps.results import Results
from premia.steps.step import Step, Year
from premia_store.artefact import Basis


@dataclass(frozen=True)
class Analysed:
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    """Those that users can read, and any that only the report draws on."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """JSON values for the report. `absent`, a sentence, says why tables are missing."""


class Analysis(Step):
    """Makes tables from the results that the evaluation scored."""

    needs = (EVALUATION,)
    tables: tuple[str, ...]
    """Those that users can read."""
    yearly: tuple[Step, ...] = ()
    """Steps by test year whose results it pools. Each is an asset, and is run after the models."""

    @abstractmethod
    def own_basis(self, workspace: Workspace) -> Basis:
        """What it depends on besides the evaluation: its algorithm's version and its settings."""

    @abstractmethod
    def analyse(self, workspace: Workspace, results: Results) -> Analysed: ...

    def draws_on(self, models: Sequence[str]) -> tuple[Step, ...]:
        return self.yearly

    def basis(self, workspace: Workspace, year: Year) -> Basis:
        return {"the evaluation": EVALUATION.address(workspace, year).fingerprint, **self.own_basis(workspace)}

    def build(self, workspace: Workspace, year: Year) -> None:
        evaluation = EVALUATION.ensure(workspace)
        analysed = self.analyse(workspace, evaluated_results(workspace, evaluation))
        self.save(workspace, year, analysed.tables, analysed.facts, [evaluation.address])
