"""One asset for each model, partitioned by test year."""

from typing import Any

import dagster as dg

from premia.assets.resources import as_failure
from premia.folder.workspace import Workspace
from premia.periods import describe_years
from premia.steps.features import FEATURES
from premia.steps.forecasts.yearly import Forecast


def model_asset(step: Forecast, partitions: dg.TimeWindowPartitionsDefinition) -> dg.AssetsDefinition:
    @dg.asset(
        name=step.asset,
        description=f"{step.description} A year without data is passed over, so it is safe to choose them all.",
        deps=[need.asset for need in step.fit.needs],
        group_name="models",
        partitions_def=partitions,
        # A run for each partition would spend seconds starting up, and load the same rows again.
        backfill_policy=dg.BackfillPolicy.single_run(),
        # Quick models first: a mistake then shows in seconds, not after hours.
        op_tags={"dagster/priority": -round(step.fit.relative_effort)},
        required_resource_keys={"workspace"},
    )
    def forecasts(context: dg.AssetExecutionContext) -> None:
        with as_failure():
            _send_to_cluster(context)
            for key in context.partition_keys:
                context.add_asset_metadata(_forecast(step, context.resources.workspace, int(key)), partition_key=key)

    return forecasts


def _send_to_cluster(context: dg.AssetExecutionContext) -> None:
    """The run's first model sends every model's fits, so that no worker waits for an asset to end."""
    workspace: Workspace = context.resources.workspace
    if workspace.compute.cluster:
        from premia.scale_out.client import fit_on_cluster

        FEATURES.ensure(workspace)
        selected = [key.to_user_string() for key in context.job_def.asset_layer.selected_asset_keys]
        models = [model for model in workspace.settings.models if model in selected]
        fit_on_cluster(workspace, models, [int(key) for key in context.partition_keys])


def _forecast(step: Forecast, workspace: Workspace, year: int) -> dict[str, Any]:
    if year not in (years := FEATURES.splits(workspace)):
        return {"note": f"Nothing was fitted: the data covers the test years {describe_years(years)} only."}
    forecasts, fit = step.ensure(workspace, year), step.fit.ensure(workspace, year)
    r2 = forecasts.facts["r2"]
    return {
        **({} if r2 is None else {"r2_percent": round(r2, 4)}),
        "dagster/partition_row_count": forecasts.facts["rows"],
        "validation_mse": fit.facts["validation_mse"],
        "fit_seconds": round(fit.facts["seconds"], 3),
        "settings": dg.MetadataValue.json(fit.facts["settings"]),
        "fingerprint": fit.address.fingerprint,
        "simulated": FEATURES.ensure(workspace).facts["simulated"],
    }
