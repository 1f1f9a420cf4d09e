"""A study's Dagster definitions."""

import warnings

import dagster as dg

from premia.assets.automation import automation
from premia.assets.features import feature_assets
from premia.assets.models import model_asset, yearly_partitions
from premia.assets.resources import workspace_resource
from premia.assets.results import evaluation_asset, report_asset
from premia.steps.models import forecast_step
from premia.workspace import Workspace
from premia_schemas.settings import Settings


def study_assets(
    settings: Settings, partitions: dg.TimeWindowPartitionsDefinition
) -> list[dg.AssetsDefinition]:
    # Dagster marks backfill policies as beta, which is nothing for a user to act on.
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        models = [model_asset(forecast_step(model), partitions) for model in settings.models]
    return [feature_assets, *models, evaluation_asset(settings.models), report_asset]


def study_definitions(workspace: Workspace) -> dg.Definitions:
    partitions = yearly_partitions(workspace.settings.split)
    graph = dg.Definitions(
        assets=study_assets(workspace.settings, partitions),
        resources={"workspace": workspace_resource(workspace.folder)},
        # One process for the whole run: the models share the rows in memory, and each uses every core.
        executor=dg.in_process_executor,
    )
    return dg.Definitions.merge(graph, automation(workspace.folder, partitions))
