"""The assets after the features: each model by test year, the analyses and the report."""

from collections.abc import Iterator
from typing import Any, cast

import dagster as dg
import polars as pl

from premia.assets.features import table_metadata
from premia.assets.resources import as_failure
from premia.folder.workspace import Lineup, Workspace
from premia.steps.features import FEATURES
from premia.steps.forecasts import ForecastStep
from premia.steps.plan import refresh_forecasts
from premia.steps.results import EVALUATION, REPORT, AnalysisStep
from premia.steps.step import Step
from premia_schemas.records import AnalysisRecord, EvaluationRecord, FitRecord, ForecastRecord
from premia_schemas.result_tables import CONSTANT_MODEL, SUSPICIOUS_LEAD, tables_of
from premia_store.artefact import Artefact
from premia_study.periods import describe_years


def model_asset(step: ForecastStep, partitions: dg.TimeWindowPartitionsDefinition) -> dg.AssetsDefinition:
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
    if workspace.settings.compute.cluster:
        from premia.scale_out.client import fit_on_cluster

        FEATURES.ensure(workspace)
        selected = [key.to_user_string() for key in context.job_def.asset_layer.selected_asset_keys]
        models = [model for model in workspace.settings.models if model in selected]
        fit_on_cluster(workspace, models, [int(key) for key in context.partition_keys])


def _forecast(step: ForecastStep, workspace: Workspace, year: int) -> dict[str, Any]:
    if year not in (years := FEATURES.splits(workspace)):
        return {"note": f"Nothing was fitted: the data covers the test years {describe_years(years)} only."}
    forecasts, stored = ForecastRecord(**step.ensure(workspace, year).record), step.fit.ensure(workspace, year)
    fit = FitRecord(**stored.record)
    return {
        **({} if forecasts.r2 is None else {"r2_percent": round(forecasts.r2, 4)}),
        "dagster/partition_row_count": forecasts.rows,
        "validation_mse": fit.validation_mse,
        "fit_seconds": round(fit.seconds, 3),
        "settings": dg.MetadataValue.json(fit.settings),
        "fingerprint": stored.address.fingerprint,
        "simulated": FEATURES.panel(workspace).record.simulated,
    }


def _ensure(step: Step, workspace: Workspace, year: int | None = None) -> Artefact:
    """Only `premia run` can be told to leave models out. In the UI, one that is stale is refitted first."""
    with as_failure():
        refresh_forecasts(workspace, year)
        return step.ensure(workspace, year)


def _common(step: Step, models: Lineup) -> dict[str, Any]:
    return {
        "name": step.asset,
        "description": step.description,
        "deps": [earlier.asset for earlier in (*step.needs, *step.draws_on(models))],
        "group_name": "results",
        "required_resource_keys": {"workspace"},
    }


def yearly_asset(step: Step, models: Lineup, partitions: dg.TimeWindowPartitionsDefinition) -> dg.AssetsDefinition:
    @dg.asset(**_common(step, models), partitions_def=partitions, backfill_policy=dg.BackfillPolicy.single_run())
    def by_year(context: dg.AssetExecutionContext) -> None:
        workspace: Workspace = context.resources.workspace
        with as_failure():
            years = sorted(set(map(int, context.partition_keys)) & set(FEATURES.splits(workspace)))
        for year in years:
            _ensure(step, workspace, year)

    return cast(dg.AssetsDefinition, by_year)


def pooled_asset(step: Step, models: Lineup) -> dg.AssetsDefinition:
    """An analysis, or the report."""

    @dg.asset(**_common(step, models), check_specs=[_PLAUSIBLE] if step is EVALUATION else None)
    def pooled(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[Any]]:
        workspace: Workspace = context.resources.workspace
        artefact, checks = _ensure(step, workspace), []
        metadata: dict[str, Any] = {"path": dg.MetadataValue.path(workspace.report_path)} if step is REPORT else {}
        if isinstance(step, AnalysisStep):
            metadata["tables"] = ", ".join(name for name in tables_of(step.name) if name in artefact.tables) or "none"
            if why := AnalysisRecord(**artefact.record).why_no_tables:
                metadata["why_no_tables"] = why
        if step is EVALUATION:
            simulated, r2 = FEATURES.panel(workspace).record.simulated, artefact.table("r2")
            left_out = " ".join(EvaluationRecord(**artefact.record).left_out) or "nothing"
            metadata |= {"r2_percent": table_metadata(r2), "simulated": simulated, "left_out": left_out}
            checks.append(_plausibility(r2, simulated))
        version = dg.DataVersion(artefact.address.fingerprint)
        yield dg.MaterializeResult(metadata=metadata, check_results=checks, data_version=version)

    return cast(dg.AssetsDefinition, pooled)


_PLAUSIBLE = dg.AssetCheckSpec(
    "r2_is_plausible",
    asset=EVALUATION.asset,
    description=f"A real monthly R² more than {SUSPICIOUS_LEAD:g} points above the constant's points to a leak.",
)


def _plausibility(table: pl.DataFrame, simulated: bool) -> dg.AssetCheckResult:
    r2 = dict(table.filter(group="all", horizon="monthly").select("model", "r2").drop_nulls().iter_rows())
    lead = max(r2.values(), default=0.0) - r2.get(CONSTANT_MODEL, 0.0)
    return dg.AssetCheckResult(
        passed=simulated or lead <= SUSPICIOUS_LEAD,
        severity=dg.AssetCheckSeverity.WARN,
        metadata={"best_lead_over_mean": lead, "simulated": simulated},
    )
