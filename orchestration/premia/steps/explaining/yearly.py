"""Explains a test year's models. Each model's result is stored apart, so a new model leaves the others be."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from premia.folder.workspace import Workspace
from premia.steps.features import FEATURES
from premia.steps.forecasts import forecast_steps
from premia.steps.forecasts.yearly import split_of
from premia.steps.step import Step, Year
from premia_explain.parts import can_be_explained
from premia_models.fitted import WeightedSum
from premia_schemas.explain_settings import ExplainSettings
from premia_store.artefact import Address, Artefact, Basis
from premia_store.fingerprints import fingerprint

Tables = dict[str, pl.DataFrame]


class ExplainYear(Step):
    """Its artefact only lists the models' own."""

    by_year = True
    needs = (FEATURES,)
    version: str
    """Raise it when the same fits and settings would give another result."""

    @abstractmethod
    def own_settings(self, settings: ExplainSettings) -> str:
        """Those that its results depend on."""

    @abstractmethod
    def explain(
        self, workspace: Workspace, year: int, models: Mapping[str, WeightedSum]
    ) -> Iterator[tuple[str, Tables]]: ...

    def draws_on(self, models: Sequence[str]) -> tuple[Step, ...]:
        return tuple(forecast_steps(models).values())

    def label(self, year: Year) -> str:
        return f"Computing {self.asset} for {year}"

    def basis(self, workspace: Workspace, year: Year) -> Basis:
        if not workspace.settings.explain.enabled:
            return {"[explain]": "off"}
        fresh = {f"{model}'s forecasts": own for model, own in _fresh_forecasts(workspace, year).items()}
        return self._shared_basis(workspace, split_of(workspace, year).test_year) | fresh

    def build(self, workspace: Workspace, year: Year) -> None:
        test_year, store = split_of(workspace, year).test_year, workspace.store
        fresh = _fresh_forecasts(workspace, year) if workspace.settings.explain.enabled else {}
        shared = self._shared_basis(workspace, test_year)
        bases = {model: shared | {"the forecasts": own} for model, own in fresh.items()}
        addresses = {
            model: Address(f"{self.name}_{model}", self.partition(year), fingerprint(basis))
            for model, basis in bases.items()
        }
        stale = [model for model, address in addresses.items() if not store.find(address)]
        if sums := explainable(workspace, stale, test_year):
            with store.transaction() as transaction:
                for model, tables in self.explain(workspace, test_year, sums):
                    transaction.put(addresses[model].name, self.partition(year), bases[model], tables, {})
        explained = {model: address for model, address in addresses.items() if store.find(address)}
        self.save(workspace, year, {}, {"models": list(explained)}, list(explained.values()))

    def results(self, workspace: Workspace, year: int) -> dict[str, Artefact]:
        """By model, for those that can be explained."""
        listing = self.ensure(workspace, year)
        found = zip(listing.facts["models"], map(workspace.store.find, listing.parts), strict=True)
        return {model: artefact for model, artefact in found if artefact}

    def _shared_basis(self, workspace: Workspace, year: int) -> Basis:
        years, last_fitted = FEATURES.store(workspace).years, split_of(workspace, year).fitted_years[-1]
        return {
            "the algorithm": self.version,
            "[explain]": self.own_settings(workspace.settings.explain),
            "the seed": str(workspace.settings.seed),
            # The forecasts do not depend on market caps, and the groups do.
            f"the panel of {year}": years[year].address.fingerprint,
            # At a 12-month horizon a fit sees only that year's January, and the usual macro state takes in all of it.
            f"the data of {last_fitted}": years[last_fitted].whole.values,
        }


def explainable(workspace: Workspace, models: Sequence[str], year: int) -> dict[str, WeightedSum]:
    steps = forecast_steps(workspace.settings.models)
    fits = {model: steps[model].fit for model in models}
    sums = {model: fit.weighted_sum(workspace, fit.ensure(workspace, year), year) for model, fit in fits.items()}
    return {
        model: own
        for model, own in sums.items()
        if own and all(can_be_explained(fitted.forecaster) for _, fitted in own.terms.values())
    }


def _fresh_forecasts(workspace: Workspace, year: Year) -> dict[str, str]:
    found = {model: step.fresh(workspace, year) for model, step in forecast_steps(workspace.settings.models).items()}
    return {model: forecasts.address.fingerprint for model, forecasts in found.items() if forecasts}
