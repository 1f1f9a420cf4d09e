"""Builds what is stale: the whole study, one month's forecasts, or a model of the user's own."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from premia.folder.arrivals import wait_for_files
from premia.folder.own_models import EstimatorYear, OwnModel, OwnRecord, keep_model, settings_with
from premia.folder.workspace import Workspace, writing
from premia.interrupts import insisting_on_interrupts
from premia.scale_out.jobs import fit_elsewhere
from premia.steps.features import FEATURES
from premia.steps.forecasts import ForecastStep, estimator_key, forecast_steps
from premia.steps.results import (
    ANALYSES,
    EVALUATION,
    POOLED,
    REPORT,
    YEARLY_ANALYSES,
    StoredResults,
    analysed_results,
    fresh_results,
)
from premia.steps.step import Step, Year
from premia_schemas.errors import PremiaError
from premia_schemas.settings import OwnOptions
from premia_study.display import notebook_view
from premia_study.given import check_forecast_file
from premia_study.periods import choose_years
from premia_study.progress import Observer
from premia_study.ranking import MonthForecast, candidates, choose_month, rank_month
from premia_study.settings import changed, with_members
from premia_study.strategies import STRATEGIES

if TYPE_CHECKING:
    from premia_sources.forecasts import ForecastTable

AFTER_THE_MODELS: tuple[Step, ...] = (*YEARLY_ANALYSES.values(), *POOLED)


@dataclass(frozen=True)
class RunSummary:
    fitted: list[tuple[str, int]]
    """The (model, test year) pairs that had to be fitted."""
    was_up_to_date: bool
    r2: pl.DataFrame
    portfolio_summary: pl.DataFrame
    strategy_summary: pl.DataFrame | None
    """None if the study trades no model."""
    notes: list[str]
    """What to bear in mind when reading `r2`."""
    simulated: bool

    def _repr_html_(self) -> str:
        title = "Everything was up to date" if self.was_up_to_date else f"Fits made: {len(self.fitted)}"
        return notebook_view(title, {"Out-of-sample R², in percent": self.r2}, self.notes, self.simulated)


def bring_up_to_date(workspace: Workspace, models: Sequence[str] | None, years: Iterable[int] | None) -> RunSummary:
    chosen_models = with_members(workspace.specs, models)
    built_features = build_features(workspace)
    chosen_years = choose_years(FEATURES.splits(workspace), years)
    stale = _stale_forecasts(workspace, chosen_models, chosen_years)
    fitted = [(step.asset, year) for step, year in stale if not step.fit.fresh(workspace, year)]
    is_fresh = not stale and REPORT.fresh(workspace)
    if not is_fresh:
        _update(workspace, chosen_models, chosen_years, AFTER_THE_MODELS)
    results = analysed_results(workspace, [step.ensure(workspace) for step in ANALYSES.values()])
    return RunSummary(
        fitted=fitted,
        was_up_to_date=bool(is_fresh) and not built_features,
        r2=results.table("r2"),
        portfolio_summary=results.table("portfolio_summary"),
        strategy_summary=results.outcome(STRATEGIES).tables.get("strategy_summary"),
        notes=results.notes,
        simulated=results.panel.record.simulated,
    )


def build_features(workspace: Workspace) -> bool:
    """Whether they had to be built."""
    wait_for_files(workspace.folder, workspace.observer)
    try:
        is_stale = FEATURES.fresh(workspace) is None
        _build(workspace, FEATURES, None)
        FEATURES.splits(workspace)
    except PremiaError as error:
        REPORT.mark_out_of_date(workspace, error)
        raise
    return is_stale


def find_the_years(folder: Path, observer: Observer | None = None) -> None:
    """Builds a new study's features, which alone tell what years its data has. A run will report any fault."""
    if not Workspace(folder).store.versions(FEATURES.name, FEATURES.partition(None)):
        with suppress(PremiaError), writing(folder, observer) as workspace:
            build_features(workspace)


def updating(
    workspace: Workspace, models: Sequence[str] | None, years: Sequence[int], later: Sequence[Step] = ()
) -> Iterator[tuple[Step, Year]]:
    """Makes these models' stale forecasts, and then the `later` steps. Yields each once it is in the store."""
    stale = _stale_forecasts(workspace, with_members(workspace.specs, models), years)
    fits = [(step.fit, workspace, year) for step, year in stale if not step.fit.fresh(workspace, year)]
    workspace.observer.expect({fit.label(year): fit.effort(workspace, year) for fit, _, year in fits})
    steps = forecast_steps(workspace.lineup)
    for model, year in fit_elsewhere(workspace, fits):
        yield _build(workspace, steps[model], year)
    # Quick models first: a mistake then shows in seconds, not after hours.
    for step, year in sorted(stale, key=lambda task: (bool(task[0].fit.members), task[0].fit.relative_effort)):
        yield _build(workspace, step, year)
    yield from (_build(workspace, step, year) for step in later if step.by_year for year in years)
    if pooled := [step for step in later if not step.by_year and not step.fresh(workspace)]:
        # These hold every year's forecasts at once, and need few of the panel's columns.
        FEATURES.panel(workspace).release_rows()
        yield from (_build(workspace, step, None) for step in pooled)


def forecast_month(workspace: Workspace, model: str | None, month: str | date | None, drivers: int) -> MonthForecast:
    """Builds the features and the fits of that month's year, where they are stale, and nothing else."""
    names = candidates(workspace.specs, model)
    needed = with_members(workspace.specs, names)
    # The last test year ends the backtest. It is no reason to forecast a month that is long past.
    workspace.settings = changed(workspace.settings, "split", last_test_year=None)
    build_features(workspace)
    day = choose_month(FEATURES.panel(workspace), list(FEATURES.splits(workspace)), month)
    _update(workspace, needed, [day.year])
    results = fresh_results(workspace, [day.year])
    with workspace.observer.task("Ranking the stocks"):
        return rank_month({name: results.fit(name, day.year) for name in names}, model is not None, day, drivers)


def results_to_trade(workspace: Workspace, model: str | None) -> StoredResults:
    """With the strategies, up to the newest month. They learn from every test year, so all must be fitted."""
    needed = with_members(workspace.specs, [*candidates(workspace.specs, model), *workspace.settings.portfolios.models])
    workspace.settings = changed(workspace.settings, "split", last_test_year=None)
    build_features(workspace)
    years = list(FEATURES.splits(workspace))
    # Models that have some years must have all, or they would cut the others' short.
    needed = with_members(workspace.specs, [*needed, *fresh_results(workspace).models])
    _update(workspace, needed, years, [strategies := ANALYSES[STRATEGIES.name]])
    return analysed_results(workspace, [EVALUATION.ensure(workspace), strategies.ensure(workspace)])


def add_estimator(
    workspace: Workspace,
    name: str,
    estimator: Any,
    grid: Mapping[str, Sequence[Any]] | None,
    ensembles: bool,
    explain: bool,
    max_gigabytes: float,
) -> None:
    """Every year is fitted afresh: nothing shows that an estimator's code is what it was last time."""
    from premia_study.regressors import answers, check_regressor, check_size

    text = settings_with(workspace, name, OwnOptions(own="estimator", ensembles=ensembles))
    check_regressor(name, estimator, grid)
    build_features(workspace)
    test_years = [FEATURES.test_year(workspace, year) for year in FEATURES.splits(workspace)]
    check_size(test_years[-1], max_gigabytes)
    kept, parts, years = OwnModel.of(workspace, name), [], {}
    try:
        for done, year in enumerate(test_years):
            workspace.observer.reach(done, len(test_years))
            with workspace.observer.task(f"Fitting {name} for {year.year}"):
                record, forecasts, recorded = answers(name, estimator, grid, year, explain)
            parts.append(forecasts)
            digest = kept.keep_answers(recorded) if recorded else ""
            years[year.year] = EstimatorYear(key=estimator_key(year), fit=record, answers=digest)
        summary = OwnRecord(given_as="estimator", horizon=test_years[0].panel.horizon, years=years)
        keep_model(workspace, name, pl.concat(parts), summary, text)
    finally:
        kept.drop_unnamed_answers()


def add_table(
    workspace: Workspace, name: str, table: "ForecastTable", ensembles: bool, fill_missing: bool
) -> pl.DataFrame:
    """Returns the accounting of the table's rows."""
    text = settings_with(workspace, name, OwnOptions(own="file", ensembles=ensembles, fill_missing=fill_missing))
    build_features(workspace)
    panel, check_leak = FEATURES.panel(workspace), workspace.settings.features.leak_threshold < 1
    accounting = check_forecast_file(table, panel, list(FEATURES.splits(workspace)), fill_missing, check_leak)
    keep_model(
        workspace, name, table.rows.sort("month", "stock"), OwnRecord(given_as="file", horizon=panel.horizon), text
    )
    OwnModel.of(workspace, name).drop_unnamed_answers()
    return accounting


def _stale_forecasts(
    workspace: Workspace, models: Sequence[str], years: Sequence[int]
) -> list[tuple[ForecastStep, int]]:
    steps = forecast_steps(workspace.lineup)
    return [(steps[model], year) for model in models for year in years if not steps[model].fresh(workspace, year)]


def _update(workspace: Workspace, models: Sequence[str], years: Sequence[int], later: Sequence[Step] = ()) -> None:
    for _ in updating(workspace, models, years, later):
        pass


def _build(workspace: Workspace, step: Step, year: Year) -> tuple[Step, Year]:
    with insisting_on_interrupts():
        step.ensure(workspace, year)
    return step, year
