"""A sweep's designs as steps: a store of their own behind the study's, shared fits, and the count of trials."""

import warnings
from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from pathlib import Path

import polars as pl

from premia.folder.workspace import Workspace
from premia.steps.features import FEATURES
from premia.steps.forecasts import FitStep, stored_fit
from premia.steps.keys import sections_key, settings_key
from premia.steps.step import Year
from premia_models.ensembles.distil import DISTIL
from premia_models.registry import MODELS
from premia_schemas.errors import OutOfDateWarning
from premia_schemas.records import AnalysisRecord
from premia_schemas.result_tables.sweep import SWEEP, Trial
from premia_schemas.settings import Settings
from premia_store.artefact import Address, Artefact, Key
from premia_store.fingerprints import fingerprint
from premia_store.store import Store
from premia_study.fits import Members, YearFit, fit
from premia_study.panel import Panel
from premia_study.progress import Observer
from premia_study.results import Results, missing_table
from premia_study.settings import members_of, model_specs

SWEEP_FOLDER = "sweep"
TRIALS = "trials"


class SweepStore(Store):
    """Finds all that the study has stored, and writes only beside it, so a sweep leaves the study as it was."""

    def __init__(self, study: Workspace) -> None:
        super().__init__(study.folder / SWEEP_FOLDER / "store", study.digests)
        self._study = study.store

    def find(self, address: Address) -> Artefact | None:
        return super().find(address) or self._study.find(address)

    def has_any(self, name: str) -> bool:
        return super().has_any(name) or self._study.has_any(name)


class Designs:
    """Opens a study under one design's settings after another. Those with the same panel share its loaded rows."""

    def __init__(self, study: Workspace) -> None:
        self._latest, self.store = study, SweepStore(study)

    def open(self, settings: Settings) -> Workspace:
        if FEATURES.fresh(self._latest):
            FEATURES.panel(self._latest)
        design = copy(self._latest)
        design.settings = settings.model_copy(update={"compute": design.settings.compute})
        design.specs, design.known_fresh, design.store, design.observer = (
            model_specs(settings),
            {},
            self.store,
            Observer(),
        )
        self._latest = design
        return design


class SharedFit(FitStep):
    """A model that ignores the seed is kept under the study's, so that every seed finds the same fit."""

    def __init__(self, model: str, workspace: Workspace, study_seed: int) -> None:
        members = members_of(workspace.specs[model], workspace.specs)
        super().__init__(model, [SharedFit(member, workspace, study_seed) for member in members])
        self._study_seed = study_seed

    def key(self, workspace: Workspace, year: Year) -> Key:
        key = super().key(workspace, year)
        if self.asset in MODELS and not MODELS[self.asset].uses_seed:
            key["seed"] = settings_key(self._study_seed)
        # The student is random even when its teachers are not.
        if self.asset == DISTIL.name and workspace.settings.seed != self._study_seed:
            key |= sections_key(workspace.settings, "seed")
        return key

    def build(self, workspace: Workspace, year: Year) -> None:
        test_year = FEATURES.test_year(workspace, year)
        saved = fit(workspace.specs[self.asset], test_year, workspace.specs, self.fits(workspace, test_year.year))
        self.save(workspace, year, saved.files, saved.record)

    def fits(self, workspace: Workspace, year: int) -> Members:
        """Gives the year's fit of this model or of a member, making it if need be."""
        test_year, found = FEATURES.test_year(workspace, year), dict[str, YearFit]()

        def fit_of(name: str) -> YearFit:
            if name not in found:
                stored = SharedFit(name, workspace, self._study_seed).ensure(workspace, year)
                found[name] = stored_fit(workspace, workspace.specs[name], test_year, stored, None, fit_of)
            return found[name]

        return fit_of


def trial_name(settings: Settings, panel: Panel, model: str) -> str:
    """What makes a design. New data is no new trial, and neither is another cost of trading."""
    specs = model_specs(settings)
    # Results that are out of date may hold a model that the settings no longer list.
    parts = [model, *members_of(specs[model], specs)] if model in specs else []
    options = {name: settings_key(specs[name].options) for name in parts}
    chosen = sections_key(settings, "reading", "universe", "features", "split", "fitting", "seed")
    return fingerprint([model, options, chosen, panel.features, panel.macro_variables])[:16]


def trials_of(study: Results) -> dict[str, Trial]:
    ratios = study.table("portfolio_summary").filter(universe="all", scenario="base").drop_nulls("sharpe")
    return {
        trial_name(study.settings, study.panel, model): Trial(sharpe=dict(rows["weighting", "sharpe"].rows()))
        for (model,), rows in ratios.group_by("model", maintain_order=True)
    }


def keep_trials(store: Store, trials: dict[str, Trial]) -> None:
    with store.transaction() as transaction:
        for name, trial in trials.items():
            key = {"sharpe": fingerprint(trial.sharpe)}
            if trial.sharpe and [key] != [newest.key for newest in store.versions(TRIALS, name)[:1]]:
                transaction.put(TRIALS, name, key, {}, trial.model_dump())


def tried(workspace: Workspace, but: Iterable[str] = ()) -> dict[str, list[float]]:
    """By weighting, the Sharpe ratio that each design of the study's runs and sweeps last had."""
    latest: dict[str, Artefact] = {}
    stores = workspace.store, SweepStore(workspace)
    versions = (found for store in stores for name in _trials_in(store.root) for found in store.versions(TRIALS, name))
    for found in sorted(versions, key=lambda found: found.created_at):
        latest[found.address.partition] = found
    ratios = defaultdict(list)
    for name in sorted(latest.keys() - set(but)):
        for weighting, ratio in Trial.model_validate(latest[name].record).sharpe.items():
            ratios[weighting].append(ratio)
    return dict(ratios)


def _trials_in(root: Path) -> list[str]:
    return [folder.name for folder in (root / TRIALS).glob("*/")]


def clean_sweeps(workspace: Workspace) -> tuple[int, int]:
    """Removes the sweeps' fits, and keeps the last one's table and the count of trials."""
    store = SweepStore(workspace)
    kept = (
        store.versions(name, partition)[:1] for name, partition in store.partitions() if name in (TRIALS, SWEEP.name)
    )
    return store.remove_all_but(found.address for newest in kept for found in newest)


def study_key(study: Workspace) -> Key:
    """What a sweep's table rests on, besides its grid."""
    settings = study.settings.model_dump(
        mode="json", include={"models", "model", "seed", "split", "fitting", "portfolios"}
    )
    return FEATURES.key(study, None) | {"study.toml": fingerprint(settings)}


def last_sweep(study: Workspace) -> pl.DataFrame:
    if not (found := SweepStore(study).latest(SWEEP.name, "all")):
        raise missing_table(SWEEP, AnalysisRecord())
    if found.key != study_key(study):
        message = "Out of date: the study has changed since this sweep. Run `premia sweep` again."
        warnings.warn(message, OutOfDateWarning, stacklevel=4)
    return found.table(SWEEP.name)
