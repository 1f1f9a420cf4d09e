"""A study's Dagster definitions."""

import warnings

import dagster as dg

from premia.assets.automation import automation
from premia.assets.features import feature_assets
from premia.assets.resources import GraphShape, workspace_resource
from premia.assets.results import model_asset, pooled_asset, yearly_asset
from premia.folder.workspace import Workspace
from premia.steps.forecasts import forecast_steps
from premia.steps.results import POOLED, YEARLY_ANALYSES


def study_assets(shape: GraphShape) -> list[dg.AssetsDefinition]:
    partitions = shape.partitions()
    # Dagster marks backfill policies as beta, which is nothing for a user to act on.
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        models = [model_asset(step, partitions) for step in forecast_steps(shape.models).values()]
        yearly = [yearly_asset(step, shape.models, partitions) for step in YEARLY_ANALYSES.values()]
    return [feature_assets, *models, *yearly, *(pooled_asset(step, shape.models) for step in POOLED)]


def study_definitions(workspace: Workspace) -> dg.Definitions:
    shape = GraphShape.of(workspace.settings)
    graph = dg.Definitions(
        assets=study_assets(shape),
        resources={"workspace": workspace_resource(workspace.folder)},
        # One process for the whole run: the models share the rows in memory, and each uses every core.
        executor=dg.in_process_executor,
    )
    return dg.Definitions.merge(graph, automation(workspace.folder, shape))
