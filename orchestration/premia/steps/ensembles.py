"""Weighs a study's models for a test year, on their forecasts for its validation years."""

import time
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from premia.steps.models import FitModel
from premia.steps.step import Step, Year
from premia.steps.yearly import FitStep, Forecast, WeightedSum, split_of, validation_rows
from premia.workspace import Workspace
from premia_models.ensembles import combine
from premia_models.fitting import naming_failures
from premia_models.registry import ENSEMBLES, MODELS
from premia_store.artefact import Artefact, Basis


class FitEnsemble(FitStep):
    def __init__(self, name: str, members: Sequence[FitModel]) -> None:
        self._ensemble, self._members = ENSEMBLES[name], {member.asset: member for member in members}
        super().__init__(name, self._ensemble.description, self._ensemble.effort, needs=tuple(members))

    def forecast_needs(self) -> tuple[Step, ...]:
        return tuple(map(Forecast, self._members.values()))

    def basis(self, workspace: Workspace, year: Year) -> Basis:
        fits = {f"{name}'s fit": member.address(workspace, year).fingerprint for name, member in self._members.items()}
        return {"the algorithm": str(self._ensemble.version), **fits}

    def build(self, workspace: Workspace, year: Year) -> None:
        split, started = split_of(workspace, year), time.perf_counter()
        returns = validation_rows(workspace, year).returns
        # By name, so that the order in which the study lists its models changes nothing.
        forecasts = {name: self._members[name].validation_forecasts(workspace, year) for name in sorted(self._members)}
        with naming_failures(self.asset, split.test_year):
            weights = self._ensemble.weigh(forecasts, returns)
        error = float(np.mean(np.square(returns - combine(weights, forecasts))))
        seconds = time.perf_counter() - started
        self.save_fit(workspace, year, {}, seconds=seconds, validation_mse=error, settings={"weights": weights})

    def forecast(self, workspace: Workspace, fit: Artefact, year: int) -> NDArray[np.float64]:
        stored = {step.asset: step.ensure(workspace, year).table("forecasts") for step in self.forecast_needs()}
        return combine(
            fit.facts["settings"]["weights"], {name: rows["forecast"].to_numpy() for name, rows in stored.items()}
        )

    def weighted_sum(self, workspace: Workspace, fit: Artefact, year: int) -> WeightedSum:
        members, weights = self._members, fit.facts["settings"]["weights"]
        fitted = {name: members[name].final(workspace, members[name].ensure(workspace, year)) for name in weights}
        return WeightedSum(0.0, {name: (weight, fitted[name]) for name, weight in weights.items() if weight})


def forecast_steps(names: Sequence[str]) -> dict[str, Forecast]:
    """For a study's list of models. Every one that is not an ensemble is a member of those that are."""
    fits = {name: FitModel(name) for name in names if name in MODELS}
    return {name: Forecast(fits.get(name) or FitEnsemble(name, list(fits.values()))) for name in names}
