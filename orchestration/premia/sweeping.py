"""Runs a grid of designs over a study's feature store, making only the fits that no design has made before."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from premia.folder.workspace import Workspace, parse_toml
from premia.scale_out.jobs import fit_elsewhere
from premia.steps.designs import Designs, SharedFit, keep_trials, study_key, trial_name, tried
from premia.steps.features import FEATURES
from premia.steps.forecasts import FitStep
from premia.steps.keys import sections_key
from premia_models.registry import MODELS, lacking_characteristics
from premia_models.targets import reads_market_caps
from premia_report.formatting import counted
from premia_schemas.errors import PremiaError, SettingsError
from premia_schemas.records import FitRecord
from premia_schemas.result_tables.sweep import SWEEP, Trial
from premia_store.artefact import Address, Key
from premia_store.fingerprints import fingerprint
from premia_study.grid import PANEL_SECTIONS, Specification, checked_grid, specifications
from premia_study.panel import Panel
from premia_study.scoring import Fits
from premia_study.strategies import check_neutral
from premia_study.sweeps import SCORES_VERSION, Scorer, Scores, SweepResult, needs_strategies, sweep_table

SCORES = "scores"
# Scoring takes about this long for each test row, and each strategy this long. They only feed the estimate.
_SCORING_SECONDS, _TRADING_SECONDS = 1e-6, 1e-5
_SLOW_FIT_SECONDS = 5
_PILOTS = 3


class MissingFit(NamedTuple):
    design: Specification
    model: str
    year: int
    rows: int


@dataclass(frozen=True)
class SweepPlan:
    """What a sweep has still to do.

    Attributes:
        designs: How many combinations of settings there are.
        fits: How many fits they need, each counted once.
        to_fit: How many of those have yet to be made.
        seconds: An estimate of the time on this computer.
    """

    designs: int
    fits: int
    to_fit: int
    seconds: float

    def __str__(self) -> str:
        duration = timedelta(seconds=max(1, round(float(f"{self.seconds:.2g}"))))
        return (
            f"{counted(self.designs, 'design')} with {counted(self.fits, 'distinct fit')}, {self.to_fit:,} of them "
            f"still to make. On this computer that will take about {duration}."
        )


class Sweep:
    """Making one checks the whole grid, and touches no data."""

    def __init__(self, study: Workspace, vary: Mapping[str, Any], models: Sequence[str] | str | None) -> None:
        self._study, self._grid = study, checked_grid(vary)
        _ = study.settings  # A fault in study.toml is reported as such, and not as one of a design.
        asked = [models] if isinstance(models, str) else models
        self._designs = specifications(parse_toml(study.settings_text), self._grid, asked)
        self._with_strategies, self._opener = needs_strategies(self._grid), Designs(study)
        self._store = self._opener.store
        # Not cached for the module, which would hold a panel's rows after the sweep has ended.
        self._scorer, self._has_market_caps = lru_cache(maxsize=2)(Scorer), lru_cache(maxsize=1)(_has_market_caps)

    def _by_panel(self) -> list[Specification]:
        """So that each panel is loaded once, and one at a time."""
        return sorted(self._designs, key=lambda design: str(sections_key(design.settings, *PANEL_SECTIONS)))

    def _open(self, design: Specification) -> Workspace:
        workspace = self._opener.open(design.settings)
        if not FEATURES.fresh(workspace):
            with self._study.observer.task(f"Building the features for {design}"):
                FEATURES.ensure(workspace)
        return workspace

    def _step(self, workspace: Workspace, model: str) -> SharedFit:
        return SharedFit(model, workspace, self._study.settings.seed)

    def _scores_address(self, workspace: Workspace, model: str) -> tuple[Address, Key]:
        years, step = FEATURES.splits(workspace), self._step(workspace, model)
        key = {
            "version": f"{SCORES_VERSION} {self._with_strategies}",
            "result:features": FEATURES.address(workspace, None).fingerprint,
            "result:fits": fingerprint([step.address(workspace, year).fingerprint for year in years]),
        } | sections_key(workspace.settings, "portfolios")
        return Address(SCORES, model, fingerprint(key)), key

    @cached_property
    def _needs(self) -> tuple[int, dict[Address, MissingFit], int]:
        """The number of distinct fits, those that are missing, and the test rows still to score."""
        needed, missing, unscored = set[Address](), {}, {}
        for design in self._by_panel():
            try:
                workspace = self._open(design)
                self._check_suits(design, panel := FEATURES.panel(workspace))
                years = FEATURES.splits(workspace)
            except PremiaError as error:
                raise PremiaError(f"With {design}: {error}") from error
            for model in design.models:
                step, (scores, _) = self._step(workspace, model), self._scores_address(workspace, model)
                if not (is_scored := self._store.find(scores)):
                    unscored[scores] = sum(panel.years[year].rows for year in years)
                for part, year in ((part, year) for part in (*step.members, step) for year in years):
                    if (address := part.address(workspace, year)) not in needed:
                        needed.add(address)
                        if not is_scored and not self._store.find(address):
                            rows = FEATURES.test_year(workspace, year).fitted_rows
                            missing[address] = MissingFit(design, part.asset, year, rows)
        return len(needed), missing, sum(unscored.values())

    def _check_suits(self, design: Specification, panel: Panel) -> None:
        for model, needed in lacking_characteristics(design.settings.models, panel.features).items():
            raise SettingsError(f"{model} needs {needed}, which the study does not have.")
        check_neutral(design.settings.portfolios, panel.features, has_industries=True)
        fitting, weighting = design.settings.fitting, design.settings.portfolios.weighting
        if (reads_market_caps(fitting) or weighting != "equal") and not self._has_market_caps(panel):
            raise SettingsError("that needs market caps, and the study has none. Map a column to market_cap.")

    def plan(self) -> SweepPlan:
        fits, missing, rows = self._needs
        by_model: dict[str, list[MissingFit]] = {}
        for fit in missing.values():
            by_model.setdefault(fit.model, []).append(fit)
        # An ensemble learns its rule in about the time that its members take to forecast.
        paces = {model: self._pace(alike) if model in MODELS else _SCORING_SECONDS for model, alike in by_model.items()}
        scoring = rows * (_SCORING_SECONDS + (_TRADING_SECONDS if self._with_strategies else 0))
        seconds = scoring + sum(paces[fit.model] * fit.rows for fit in missing.values())
        return SweepPlan(len(self._designs), fits, len(missing), seconds)

    def _pace(self, fits: Sequence[MissingFit]) -> float:
        """Seconds for each fitted row: from the study's own fit if it was slow, or else from a few of the sweep's."""
        middle = sorted(fits, key=lambda fit: fit.rows)[len(fits) // 2]
        for stored in self._study.store.versions(FitStep(middle.model).name, str(middle.year))[:1]:
            if (seconds := FitRecord.model_validate(stored.record).seconds) > _SLOW_FIT_SECONDS:
                return seconds / middle.rows
        if self._study.settings.compute.cluster:
            return MODELS[middle.model].effort * _SCORING_SECONDS
        alike, paces = [fit for fit in fits if fit.year == middle.year], []
        # The first pays for imports and for reading the rows, so it counts only if it is the last as well.
        for pilot in dict.fromkeys(alike[place * len(alike) // (_PILOTS + 1)] for place in range(_PILOTS + 1)):
            workspace, started = self._open(pilot.design), time.perf_counter()
            with self._study.observer.task(f"Timing {pilot.model}"):
                self._step(workspace, pilot.model).ensure(workspace, pilot.year)
            paces.append((time.perf_counter() - started) / pilot.rows)
            if paces[-1] * pilot.rows > 6 * _SLOW_FIT_SECONDS:
                break
        timed = paces[1:] or paces
        return sum(timed) / len(timed)

    def run(self) -> SweepResult:
        observer, (_, missing, _) = self._study.observer, self._needs
        observer.tell(str(self.plan()))
        designs = ((self._open(fit.design), fit) for fit in missing.values())
        list(fit_elsewhere(self._study, ((self._step(design, fit.model), design, fit.year) for design, fit in designs)))
        scores: dict[Specification, list[tuple[Mapping[str, Any], str, Scores]]] = {}
        for done, design in enumerate(self._by_panel()):
            observer.reach(done, len(self._designs))
            with observer.task(f"Design {done + 1} of {len(self._designs)}: {design}"):
                try:
                    scores[design] = list(self._scored(design))
                except PremiaError as error:
                    raise PremiaError(f"With {design}: {error}") from error
        earlier, weightings = tried(self._study), {design.settings.portfolios.weighting for design in self._designs}
        table, trials = sweep_table(
            self._grid,
            [line for design in self._designs for line in scores[design]],
            [ratio for weighting in sorted(weightings) for ratio in earlier.get(weighting, ())],
        )
        with self._store.transaction() as transaction:
            transaction.put(SWEEP.name, "all", study_key(self._study), {SWEEP.name: table}, {})
        record = FEATURES.panel(self._open(self._by_panel()[-1])).record
        notes = [*self._notes(), *record.caveats]
        tables = SweepResult.tables_of(table)
        return SweepResult(self._study.folder.name, tables, len(missing), trials, notes, record.simulated)

    def _scored(self, design: Specification) -> Iterator[tuple[Mapping[str, Any], str, Scores]]:
        workspace = self._open(design)
        panel, years = FEATURES.panel(workspace), tuple(FEATURES.splits(workspace))
        for model in design.models:
            address, key = self._scores_address(workspace, model)
            if stored := self._store.find(address):
                scores = Scores.model_validate(stored.record)
            else:
                fits = {year: self._step(workspace, model).fits(workspace, year)(model) for year in years}
                study = Fits(panel, workspace.settings, {model: fits})
                scores = self._scorer(panel, years)(study, self._with_strategies)
                with self._store.transaction() as transaction:
                    transaction.put(address.name, address.partition, key, {}, scores.model_dump())
            keep_trials(self._store, {trial_name(workspace.settings, panel, model): Trial(sharpe=scores.sharpe)})
            yield design.choices, model, scores

    def _notes(self) -> Iterator[str]:
        if own := self._study.lineup.added:
            yield f"Left out of the sweep and of its ensembles, since premia cannot refit them: {', '.join(own)}."
        changing = ("universe.", "reading.", "features.horizon", "split.first_test_year", "split.last_test_year")
        if keys := [key for key in self._grid if key.startswith(changing)]:
            yield f"With {' and '.join(keys)} varied, the designs are not scored on the same rows or returns."


def _has_market_caps(panel: Panel) -> bool:
    return bool((panel.rows("panel", None, ["market_cap"]).to_series().fill_nan(None) > 0).any())
