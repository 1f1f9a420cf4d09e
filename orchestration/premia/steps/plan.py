"""What is fresh, stale or missing, and why. The store decides; Dagster is not involved."""

from dataclasses import dataclass
from typing import Literal

from premia.folder.workspace import Workspace
from premia.steps.analyses import ANALYSES, YEARLY_ANALYSES
from premia.steps.evaluation import EVALUATION
from premia.steps.features import FEATURES
from premia.steps.forecasts import forecast_steps
from premia.steps.forecasts.yearly import Forecast
from premia.steps.report import REPORT
from premia.steps.step import Step, Year, changes

_CHANGES_NAMED = 3
POOLED = (EVALUATION, *ANALYSES, REPORT)


@dataclass(frozen=True)
class Task:
    step: Step
    year: Year
    state: Literal["fresh", "stale", "missing", "waiting"]
    reason: str = ""


def plan(workspace: Workspace) -> list[Task]:
    """One task for each asset and test year, in the order of running. It builds nothing."""
    features = _examine(FEATURES, workspace, None)
    forecasts = forecast_steps(workspace.settings.models).values()
    if features.state != "fresh":
        # Which fits survive depends on which years' values change, and only the rebuild can tell.
        later = (*forecasts, *YEARLY_ANALYSES, *POOLED)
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

    yearly = [after_the_models(step, year) for step in YEARLY_ANALYSES for year in years]
    return [features, *models, *yearly, *(after_the_models(step, None) for step in POOLED)]


def _examine(step: Step, workspace: Workspace, year: Year) -> Task:
    if artefact := step.fresh(workspace, year):
        absent = artefact.facts.get("absent") if isinstance(step, Forecast) else None
        return Task(step, year, "fresh", f"left out: {absent}" if absent else "")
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
    changed = changes(versions[0].basis, step.basis(workspace, year))
    more = f" and {len(changed) - _CHANGES_NAMED} more" if len(changed) > _CHANGES_NAMED else ""
    return Task(step, year, "stale", f"changed: {', '.join(changed[:_CHANGES_NAMED])}{more}")
