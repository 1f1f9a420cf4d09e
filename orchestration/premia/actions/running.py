"""Brings a study up to date, by materializing the assets that `plan` finds stale."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from premia.folder.arrivals import wait_for_files
from premia.folder.report_notice import marking_the_report
from premia.folder.workspace import Workspace
from premia.periods import consecutive_runs, describe_years
from premia.steps.analyses import YEARLY_ANALYSES
from premia.steps.evaluation import EVALUATION, evaluated_results
from premia.steps.features import FEATURES
from premia.steps.forecasts import forecast_steps
from premia.steps.plan import POOLED, plan
from premia.steps.report import REPORT, accuracy_notes
from premia.steps.step import Step
from premia_models.registry import ENSEMBLES
from premia_schemas.errors import SettingsError
from premia_schemas.result_tables import CONSTANT_MODEL


@dataclass(frozen=True)
class RunSummary:
    fitted: list[tuple[str, int]]
    """The (model, test year) pairs that had to be fitted."""
    was_up_to_date: bool
    r2: pl.DataFrame
    notes: list[str]
    """What to bear in mind when reading `r2`."""
    simulated: bool


def bring_up_to_date(workspace: Workspace, models: Sequence[str] | None, years: Iterable[int] | None) -> RunSummary:
    chosen_models = choose_models(workspace, models)
    built_features = build_features(workspace)
    chosen_years = _choose_years(workspace, years)
    stale = [
        task
        for task in plan(workspace)
        if task.state != "fresh" and task.step.asset in chosen_models and task.year in chosen_years
    ]
    if not stale and REPORT.fresh(workspace):
        return _summary(workspace, [], was_up_to_date=not built_features)
    by_model = forecast_steps(workspace.settings.models)
    fits = [(by_model[task.step.asset].fit, task.year) for task in stale if task.year]
    fits = [(fit, year) for fit, year in fits if not fit.fresh(workspace, year)]
    workspace.observer.expect({fit.label(year): fit.effort(workspace, year) for fit, year in fits})
    steps: list[Step] = [by_model[model] for model in dict.fromkeys(task.step.asset for task in stale)]
    unexplained = (year for year in chosen_years for step in YEARLY_ANALYSES if not step.fresh(workspace, year))
    ranges = _ranges({*unexplained, *(task.year for task in stale if task.year)}, chosen_years)
    *earlier, last = ranges or [[]]
    steps += YEARLY_ANALYSES if ranges else ()
    for run in earlier:
        _materialize(workspace, steps, run)
    _materialize(workspace, [*steps, *POOLED], last)
    return _summary(workspace, [(fit.asset, year) for fit, year in fits], was_up_to_date=False)


def build_features(workspace: Workspace) -> bool:
    """Whether they had to be built."""
    wait_for_files(workspace.folder, workspace.observer)
    with marking_the_report(workspace):
        stale = FEATURES.fresh(workspace) is None
    if stale:
        _materialize(workspace, [FEATURES], [])
    return stale


def _summary(workspace: Workspace, fitted: list[tuple[str, int]], was_up_to_date: bool) -> RunSummary:
    evaluation = EVALUATION.ensure(workspace)
    results = evaluated_results(workspace, evaluation)
    notes, simulated = accuracy_notes(results, workspace.settings), results.features.index.facts["simulated"]
    return RunSummary(fitted, was_up_to_date, evaluation.table("r2"), notes, simulated)


def _materialize(workspace: Workspace, steps: Sequence[Step], years: Sequence[int]) -> None:
    # Imported here: with nothing stale, Dagster is never started.
    from premia.assets.launch import materialize

    materialize(workspace, steps, years)


def _ranges(wanted: set[int], chosen_years: list[int]) -> list[list[int]]:
    """A Dagster run takes one unbroken range of years. Fresh ones within it cost nothing."""
    return consecutive_runs(year for year in chosen_years if wanted and min(wanted) <= year <= max(wanted))


def choose_models(workspace: Workspace, models: Sequence[str] | None) -> Sequence[str]:
    available = workspace.settings.models
    models = [models] if isinstance(models, str) else models
    if unknown := [model for model in models or () if model not in available]:
        raise SettingsError(
            f"{unknown[0]!r} is not among this study's models ({', '.join(available)}). "
            "To add one, list it under models in study.toml."
        )
    if not models:
        return available
    needs_all = any(model in ENSEMBLES for model in models)
    return [
        model for model in available if model in (CONSTANT_MODEL, *models) or (needs_all and model not in ENSEMBLES)
    ]


def _choose_years(workspace: Workspace, years: Iterable[int] | None) -> list[int]:
    available = list(FEATURES.splits(workspace))
    chosen = available if years is None else sorted(map(int, {years} if isinstance(years, int) else set(years)))
    if not chosen or set(chosen) - set(available):
        raise SettingsError(
            f"This study's test years are {describe_years(available)}; choose among those, "
            f"not {describe_years(set(chosen) - set(available)) or 'none'}."
        )
    return chosen
