"""One asset for each model, partitioned by test year."""

from typing import Any

import dagster as dg

from premia.assets.resources import as_failure
from premia.steps.features import FEATURES
from premia.steps.yearly import Forecast
from premia.workspace import Workspace
from premia.years import describe_years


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
            for key in context.partition_keys:
                context.add_asset_metadata(_forecast(step, context.resources.workspace, int(key)), partition_key=key)

    return forecasts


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
