"""A study's Dagster definitions, and running its assets in this process, so that the runs show in its UI."""

import warnings
from collections.abc import Sequence

import dagster as dg

from premia.assets.automation import automation
from premia.assets.features import feature_assets
from premia.assets.instance import dagster_instance
from premia.assets.resources import GraphShape, range_tags, workspace_resource
from premia.assets.results import model_asset, pooled_asset, yearly_asset
from premia.folder.workspace import Workspace
from premia.interrupts import restoring_sigterm
from premia.steps.forecasts import forecast_steps
from premia.steps.results import POOLED, YEARLY_ANALYSES
from premia.steps.step import Step
from premia_schemas.errors import PremiaError


def study_assets(shape: GraphShape, reach: int = 0) -> list[dg.AssetsDefinition]:
    partitions = shape.partitions(reach)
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


def materialize(workspace: Workspace, steps: Sequence[Step], years: Sequence[int]) -> None:
    """`years` is an unbroken run of test years, or empty when no step is by year."""
    assets = study_assets(GraphShape.of(workspace.settings), reach=max(years, default=0))
    workspace.may_leave_models_out = True
    wanted = {dg.AssetKey(step.asset) for step in steps}
    try:
        with restoring_sigterm(), dagster_instance(workspace) as instance, warnings.catch_warnings():
            # Harmless, and given whenever an event loop is running already, as in a notebook.
            warnings.filterwarnings("ignore", "coroutine 'BaseEventLoop.shutdown_asyncgens'")
            # Looking for handlers that we never configure, Dagster would close all of the caller's own.
            instance.get_yaml_python_handlers = list  # type: ignore[method-assign]
            dg.materialize(
                assets,
                selection=[asset for asset in assets if asset.keys & wanted],
                instance=instance,
                resources={"workspace": workspace, "io_manager": dg.mem_io_manager},
                tags=range_tags(years[0], years[-1]) if years else None,
                run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            )
    except dg.Failure as failure:
        if isinstance(failure.__cause__, PremiaError):
            raise failure.__cause__ from failure.__cause__.__cause__
        raise
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
