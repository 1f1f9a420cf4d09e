"""What is fresh, stale or missing, and why. The store decides; Dagster is not involved."""

from dataclasses import dataclass
from typing import Literal

from premia.folder.workspace import Workspace
from premia.steps.features import FEATURES
from premia.steps.forecasts import FitStep, ForecastStep, forecast_steps
from premia.steps.keys import changes
from premia.steps.results import POOLED, REPORT, YEARLY_ANALYSES
from premia.steps.step import Step, Year
from premia_schemas.records import FitRecord
from premia_schemas.result_tables import CONSTANT_MODEL
from premia_study.building import PANEL_YEARS

_CHANGES_NAMED = 3


@dataclass(frozen=True)
class Task:
    step: Step
    year: Year
    state: Literal["fresh", "stale", "missing", "waiting"]
    reason: str = ""


def plan(workspace: Workspace) -> list[Task]:
    """One task for each asset and test year, in the order of running. It builds nothing."""
    features = _examine(FEATURES, workspace, None)
    forecasts = forecast_steps(workspace.lineup).values()
    if features.state != "fresh":
        # Which fits survive depends on which years' values change, and only the rebuild can tell.
        later = (*forecasts, *YEARLY_ANALYSES.values(), *POOLED)
        return [
            features,
            *(Task(step, None, "waiting", "the features must be built first") for step in later),
        ]
    years = FEATURES.splits(workspace)
    models = [_examine(step, workspace, year) for step in forecasts for year in years]
    unfinished = {task.year for task in models if task.state != "fresh"}

    def after_the_models(step: Step, year: Year) -> Task:
        if year in unfinished or (year is None and unfinished):
            return Task(step, year, "waiting", "not every forecast is up to date")
        return _examine(step, workspace, year)

    yearly = [after_the_models(step, year) for step in YEARLY_ANALYSES.values() for year in years]
    return [features, *models, *yearly, *(after_the_models(step, None) for step in POOLED)]


def _examine(step: Step, workspace: Workspace, year: Year) -> Task:
    if step.fresh(workspace, year):
        why = FitRecord(**step.fit.ensure(workspace, year).record).left_out if isinstance(step, ForecastStep) else ""
        return Task(step, year, "fresh", f"left out: {why}" if why else "")
    for need in step.needs:
        if (cause := _examine(need, workspace, year)).state != "fresh":
            return cause if need.asset == step.asset else Task(step, year, "waiting", f"{need.asset} is not up to date")
    if workspace.store.find(step.address(workspace, year)):
        return Task(step, year, "stale", f"{workspace.report_path.name} is missing, edited or from another run")
    if workspace.store.folder(step.address(workspace, year)).exists():
        return Task(step, year, "stale", "a file was damaged, edited or deleted")
    versions = workspace.store.versions(step.name, step.partition(year))
    if not versions:
        return Task(step, year, "missing", "not built yet")
    changed = changes(versions[0].key, step.key(workspace, year), workspace.settings)
    more = f" and {len(changed) - _CHANGES_NAMED} more" if len(changed) > _CHANGES_NAMED else ""
    return Task(step, year, "stale", f"changed: {', '.join(changed[:_CHANGES_NAMED])}{more}")


def has_stale_forecasts(workspace: Workspace) -> bool:
    """Whether forecasts that were once made are out of date. Those that were never asked for do not count."""
    return any(task.state == "stale" for task in plan(workspace) if isinstance(task.step, ForecastStep | FitStep))


def years_run(workspace: Workspace) -> list[int]:
    """The test years in which any model has been run, which always takes the constant with it."""
    constant = forecast_steps(workspace.lineup)[CONSTANT_MODEL]
    return [year for year in FEATURES.splits(workspace) if workspace.store.versions(constant.name, str(year))]


def clean(workspace: Workspace) -> tuple[int, int]:
    """Keeps what is fresh, the last good results, and the newest of anything that has no fresh version.

    Returns the number of artefacts removed, and their bytes.
    """
    store = workspace.store
    steps = [(step, task.year) for task in plan(workspace) for step in (task.step, *task.step.needs)]
    by_partition = (step.fresh(workspace, year) for step, year in steps if year or not step.by_year)
    needed = [artefact.address for artefact in by_partition if artefact]
    replaced = {(address.name, address.partition) for address in needed}
    for name, partition in store.partitions():
        wanted = name == REPORT.name or (name != PANEL_YEARS and (name, partition) not in replaced)
        if wanted:
            # The newest counts even if damaged: its sound parts will be used again when it is rebuilt.
            newest = (*store.versions(name, partition)[:1], store.latest(name, partition))
            needed += [artefact.address for artefact in newest if artefact]
    return store.remove_all_but(needed)
