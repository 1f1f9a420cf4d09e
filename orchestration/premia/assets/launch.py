"""Materializes assets in this process, for `premia run`. The runs show in the study's UI like any other."""

import warnings
from collections.abc import Sequence

import dagster as dg

from premia.assets.graph import study_assets
from premia.assets.instance import dagster_instance
from premia.assets.shape import GraphShape, range_tags
from premia.folder.workspace import Workspace
from premia.interrupts import restoring_sigterm
from premia.steps.step import Step
from premia_schemas.errors import PremiaError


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
