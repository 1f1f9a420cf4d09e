"""Materializes assets in this process, for `premia run`. The runs show in the study's UI like any other."""

from collections.abc import Sequence

import dagster as dg
from sqlalchemy.exc import DatabaseError

from premia.assets.automation import range_tags
from premia.assets.graph import study_assets
from premia.assets.home import dagster_home
from premia.assets.models import yearly_partitions
from premia.steps.step import Step
from premia.workspace import Workspace
from premia_schemas.errors import PremiaError, StoreError


def materialize(workspace: Workspace, steps: Sequence[Step], years: Sequence[int]) -> None:
    """`years` is an unbroken run of test years, or empty when no step is by year."""
    assets = study_assets(
        workspace.settings, yearly_partitions(workspace.settings.split, max(years, default=0))
    )
    wanted = {dg.AssetKey(step.asset) for step in steps}
    try:
        with dg.DagsterInstance.from_config(str(dagster_home(workspace))) as instance:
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
    except DatabaseError as error:
        raise StoreError(
            f"Dagster could not record the run: {error.orig}. Finished fits are kept. If the disk is not full, delete "
            f"{workspace.private_folder / 'dagster'}, which holds only the history of runs."
        ) from error
