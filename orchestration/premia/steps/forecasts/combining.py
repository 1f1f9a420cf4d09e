"""Combines a study's models for a test year, by a rule learnt on their forecasts for its validation years."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from premia.folder.workspace import Workspace
from premia.steps.features import FEATURES
from premia.steps.forecasts.models import FitModel
from premia.steps.forecasts.own import FitOwn
from premia.steps.forecasts.yearly import FitStep, Forecast, split_of, validation_rows
from premia.steps.step import Step, Year
from premia_features.macro_scaling import MacroScaler
from premia_models.ensembles.contract import Ensemble, Rule, Scores
from premia_models.fitted import Encoding, Fitted, WeightedSum
from premia_models.fitting import naming_failures
from premia_models.linear.forecaster import Linear
from premia_models.registry import COMBINERS
from premia_store.artefact import Artefact, Basis
from premia_store.fingerprints import fingerprint

Member = FitModel | FitOwn
Kind = TypeVar("Kind", bound=FitStep)


class FitCombiner(FitStep):
    def __init__(self, name: str, members: Sequence[Member]) -> None:
        self._combiner, self._members = COMBINERS[name], by_name(members)
        super().__init__(name, self._combiner.description, 1, needs=tuple(members))

    def forecast_needs(self) -> tuple[Step, ...]:
        return tuple(map(Forecast, self._members.values()))

    def basis(self, workspace: Workspace, year: Year) -> Basis:
        return ensemble_basis(workspace, year, self._combiner, self._members)

    def build(self, workspace: Workspace, year: Year) -> None:
        started, rows = time.perf_counter(), validation_rows(workspace, year)
        rule, forecasts = learn_rule(workspace, year, self.asset, self._members)
        error = None
        if rule["weights"].keys() <= forecasts.keys():
            error = float(np.mean(np.square(rows.returns - self._combiner.apply(rule, forecasts, rows))))
        self.save_fit(workspace, year, {}, seconds=time.perf_counter() - started, validation_mse=error, settings=rule)

    def forecast(self, workspace: Workspace, fit: Artefact, year: int) -> NDArray[np.float64]:
        rule = fit.facts["settings"]
        stored = {name: Forecast(self._members[name]).ensure(workspace, year) for name in rule["weights"]}
        forecasts = {name: own.table("forecasts", ["forecast"])["forecast"].to_numpy() for name, own in stored.items()}
        return self._combiner.apply(rule, forecasts, FEATURES.store(workspace).to_forecast(year))

    def weighted_sum(self, workspace: Workspace, fit: Artefact, year: int) -> WeightedSum | None:
        if not self._combiner.is_weighted_sum:
            return None
        rule, terms = fit.facts["settings"], {}
        for name, weight in rule["weights"].items():
            if weight:
                if isinstance(member := self._members[name], FitOwn):
                    return None
                terms[name] = (weight, member.final(workspace, member.ensure(workspace, year)))
        if "slopes" in rule:
            # The stack's own terms: the characteristics alone, which come first among the predictors.
            interactions = len(rule["slopes"]) * len(FEATURES.store(workspace).macro_variables)
            linear = Linear(0.0, np.pad(rule["slopes"], (0, interactions)))
            terms[self.asset] = (1.0, Fitted(linear, Encoding(MacroScaler(), (), 0.0)))
        return WeightedSum(0.0, terms)


def by_name(members: Sequence[Kind]) -> dict[str, Kind]:
    """Sorted, so that the order in which the study lists its models changes nothing."""
    return {member.asset: member for member in sorted(members, key=lambda member: member.asset)}


def ensemble_basis(workspace: Workspace, year: Year, ensemble: Ensemble[Any], members: Mapping[str, Member]) -> Basis:
    members = _joined(workspace, members)
    return {
        "the algorithm": str(ensemble.version),
        f"[model.{ensemble.name}]": fingerprint(workspace.settings.model[ensemble.name]),
        **{f"{name}'s fit": member.address(workspace, year).fingerprint for name, member in members.items()},
    }


def learn_rule(workspace: Workspace, year: Year, name: str, members: Mapping[str, Member]) -> tuple[Rule, Scores]:
    """A combiner's rule, and the validation forecasts that it was learnt on."""
    combiner, members = COMBINERS[name], _joined(workspace, members)
    present = [own for own, member in members.items() if "absent" not in member.ensure(workspace, year).facts]
    held_out = {own: members[own].validation_forecasts(workspace, year) for own in present}
    forecasts = {own: values for own, values in held_out.items() if values is not None}
    options = combiner.options(**workspace.settings.model[name])
    with naming_failures(name, split_of(workspace, year).test_year):
        rule = combiner.learn(present, forecasts, validation_rows(workspace, year), options)
    left_out = [own for own in members if own not in forecasts and own not in rule["weights"]]
    return rule | ({"left_out": left_out} if left_out else {}), forecasts


def _joined(workspace: Workspace, members: Mapping[str, Member]) -> dict[str, Member]:
    return {name: member for name, member in members.items() if workspace.settings.model[name].get("ensembles", True)}
