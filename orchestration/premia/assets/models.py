"""One asset for each model, partitioned by test year."""

from datetime import date
from typing import Any

import dagster as dg

from premia.assets.resources import as_failure
from premia.steps.features import FEATURES
from premia.steps.models import Forecast
from premia.workspace import Workspace
from premia_schemas.settings import SplitSettings


def yearly_partitions(split: SplitSettings, reach: int = 0) -> dg.TimeWindowPartitionsDefinition:
    """Open-ended unless a last test year is set, so that a new calendar year needs no reload.

    `reach` is a year that must be among them even if it is still to come, as in simulated data.
    """
    return dg.TimeWindowPartitionsDefinition(
        start=str(split.first_test_year),
        end=str(split.last_test_year + 1) if split.last_test_year else None,
        fmt="%Y",
        cron_schedule="0 0 1 1 *",
        end_offset=1 + max(0, reach - date.today().year),
    )


def model_asset(step: Forecast, partitions: dg.TimeWindowPartitionsDefinition) -> dg.AssetsDefinition:
    @dg.asset(
        name=step.asset,
        description=step.description,
        deps=[need.asset for need in step.fit.needs],
        group_name="models",
        partitions_def=partitions,
        # A run for each partition would spend seconds starting up, and load the same rows again.
        backfill_policy=dg.BackfillPolicy.single_run(),
        # Quick models first: a mistake then shows in seconds, not after hours.
        op_tags={"dagster/priority": -round(step.fit.model.effort)},
        required_resource_keys={"workspace"},
    )
    def forecasts(context: dg.AssetExecutionContext) -> None:
        with as_failure():
            for key in context.partition_keys:
                context.add_asset_metadata(
                    _forecast(step, context.resources.workspace, int(key)), partition_key=key
                )

    return forecasts


def _forecast(step: Forecast, workspace: Workspace, year: int) -> dict[str, Any]:
    if year not in FEATURES.splits(workspace):
        return {"note": "The study has no data for this year, so nothing was fitted."}
    forecasts, fit = step.ensure(workspace, year), step.fit.ensure(workspace, year)
    r2 = forecasts.facts["r2"]
    return {
        **({} if r2 is None else {"r2_percent": r2}),
        "dagster/partition_row_count": forecasts.facts["rows"],
        "validation_mse": fit.facts["validation_mse"],
        "fit_seconds": fit.facts["seconds"],
        "settings": dg.MetadataValue.json(fit.facts["settings"]),
        "fingerprint": fit.address.fingerprint,
        "simulated": FEATURES.ensure(workspace).facts["simulated"],
    }
