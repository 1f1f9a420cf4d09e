"""The raw inputs, the features and the macro state: one step, so that they are stored together or not at all."""

from collections.abc import Iterator
from typing import Any

import dagster as dg
import polars as pl

from premia.assets.resources import as_failure
from premia.folder.workspace import Workspace
from premia.steps.features import FEATURES
from premia.steps.results import REPORT
from premia_schemas.errors import InputError, LeakError, PremiaError, SettingsError
from premia_study.panel import Panel

_RAW = {
    "raw_characteristics": "Characteristics as read from datashare or another panel.",
    "raw_returns": "CRSP's monthly returns, delistings included.",
    "raw_prices": "Daily or monthly prices, from which characteristics are computed.",
    "raw_macro": "Goyal's monthly predictors.",
    "raw_factors": "French's factors and risk-free rate.",
}
_MACRO_STATE = "macro_state"
ASSETS = (*_RAW, _MACRO_STATE, FEATURES.asset)

_VALID, _NO_LEAK = "inputs_are_valid", "no_look_ahead"
_CHECKS = {
    _VALID: "Every input is readable and meets its schema, the files agree, and they hold enough years.",
    _NO_LEAK: "No feature tracks the return of the month that it is meant to forecast. While the inputs are "
    "invalid this cannot be checked, and it shows as failed.",
}


@dg.multi_asset(
    name="build_features",
    specs=[
        *(dg.AssetSpec(name, description=text, group_name="inputs", kinds={"polars"}) for name, text in _RAW.items()),
        dg.AssetSpec(
            _MACRO_STATE,
            deps=["raw_macro", "raw_factors"],
            description="The macro variables and the risk-free rate, as known at the start of each month.",
            group_name="feature_store",
            kinds={"parquet"},
        ),
        dg.AssetSpec(
            FEATURES.asset,
            deps=["raw_characteristics", "raw_returns", "raw_prices", _MACRO_STATE],
            description=FEATURES.description,
            group_name="feature_store",
            kinds={"parquet"},
        ),
    ],
    check_specs=[
        dg.AssetCheckSpec(name, asset=FEATURES.asset, description=text, blocking=True) for name, text in _CHECKS.items()
    ],
    required_resource_keys={"workspace"},
    can_subset=True,
)
def feature_assets(
    context: dg.AssetExecutionContext,
) -> Iterator[dg.MaterializeResult[Any] | dg.AssetCheckResult]:
    workspace: Workspace = context.resources.workspace
    checks = {key.name for key in context.selected_asset_check_keys}

    def verdict(check: str, passed: bool, **metadata: Any) -> Iterator[dg.AssetCheckResult]:
        if check in checks:
            cause = metadata.get("cause")
            yield dg.AssetCheckResult(
                asset_key=FEATURES.asset,
                check_name=check,
                passed=passed,
                metadata=metadata,
                description=cause,
            )

    with as_failure():
        try:
            panel = FEATURES.panel(workspace)
            FEATURES.splits(workspace)
        except PremiaError as error:
            REPORT.mark_out_of_date(workspace, error)
            if isinstance(error, InputError | SettingsError):
                yield from verdict(_VALID, False, cause=str(error))
            elif isinstance(error, LeakError):
                # Dagster shows a check that has no verdict as failed.
                yield from verdict(_VALID, True)
                yield from verdict(_NO_LEAK, False, cause=str(error))
            raise
    version = dg.DataVersion(FEATURES.address(workspace, None).fingerprint)
    for asset in ASSETS:
        if dg.AssetKey(asset) in context.selected_asset_keys:
            yield dg.MaterializeResult(asset_key=asset, metadata=_metadata(asset, panel), data_version=version)
    yield from verdict(_VALID, True, inputs=table_metadata(panel.tables["inputs"]))
    yield from verdict(_NO_LEAK, True, correlations=table_metadata(panel.tables["leak_check"]))


def has_failed_check(instance: dg.DagsterInstance) -> bool:
    """It goes on showing until the next run, even once the file at fault has been taken away."""
    records = map(instance.get_latest_asset_check_evaluation_record, feature_assets.check_keys)
    return any(record and record.status.value == "FAILED" for record in records)


def _metadata(asset: str, panel: Panel) -> dict[str, Any]:
    if asset in _RAW:
        span = panel.record.spans.get(asset)
        return span.model_dump() if span else {"note": "This study has no such input."}
    if asset == _MACRO_STATE:
        return {"variables": ", ".join(panel.macro_variables) or "none"}
    return {
        "dagster/row_count": len(panel),
        "years": f"{min(panel.years)}-{max(panel.years)}",
        "characteristics": len(panel.features),
        "predictors": len(panel.features) * (1 + len(panel.macro_variables)),
        "simulated": panel.record.simulated,
        "accounting": table_metadata(panel.tables["accounting"]),
        "notes": "\n".join(panel.notes) or "none",
    }


def table_metadata(table: pl.DataFrame) -> dg.TableMetadataValue:
    """A table, not Markdown, so that a user's file or column name stays text."""
    schema = dg.TableSchema([dg.TableColumn(name, str(kind)) for name, kind in table.schema.items()])
    return dg.MetadataValue.table([dg.TableRecord(row) for row in table.iter_rows(named=True)], schema)
