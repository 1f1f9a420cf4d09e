"""The raw inputs, the features and the macro state: one step, so that they are stored together or not at all."""

from collections.abc import Iterator
from typing import Any

import dagster as dg
import polars as pl

from premia.assets.resources import as_failure
from premia.folder.report_notice import marking_the_report
from premia.folder.workspace import Workspace
from premia.steps.features import FEATURES
from premia_schemas.errors import InputError, LeakError, SettingsError
from premia_store.features import FeatureStore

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

    with as_failure(), marking_the_report(workspace):
        try:
            features = FEATURES.store(workspace)
            FEATURES.splits(workspace)
        except (InputError, SettingsError) as error:
            yield from verdict(_VALID, False, cause=str(error))
            raise
        except LeakError as error:
            # Dagster shows a check that has no verdict as failed.
            yield from verdict(_VALID, True)
            yield from verdict(_NO_LEAK, False, cause=str(error))
            raise
    version = dg.DataVersion(features.index.address.fingerprint)
    for asset in ASSETS:
        if dg.AssetKey(asset) in context.selected_asset_keys:
            yield dg.MaterializeResult(asset_key=asset, metadata=_metadata(asset, features), data_version=version)
    yield from verdict(_VALID, True, inputs=table_metadata(features.index.table("inputs")))
    yield from verdict(_NO_LEAK, True, correlations=table_metadata(features.index.table("leak_check")))


def has_failed_check(instance: dg.DagsterInstance) -> bool:
    """It goes on showing until the next run, even once the file at fault has been taken away."""
    records = map(instance.get_latest_asset_check_evaluation_record, feature_assets.check_keys)
    return any(record and record.status.value == "FAILED" for record in records)


def _metadata(asset: str, features: FeatureStore) -> dict[str, Any]:
    facts = features.index.facts
    if asset in _RAW:
        return dict(facts["raw"].get(asset, {"note": "This study has no such input."}))
    if asset == _MACRO_STATE:
        return {"variables": ", ".join(features.macro_variables) or "none: the study has no Goyal file"}
    return {
        "dagster/row_count": sum(year.rows for year in features.years.values()),
        "years": f"{min(features.years)}-{max(features.years)}",
        "characteristics": len(features.features),
        "predictors": len(features.features) * (1 + len(features.macro_variables)),
        "simulated": facts["simulated"],
        "accounting": table_metadata(features.index.table("accounting")),
        "notes": "\n".join([*facts["notes"], *facts["caveats"]]) or "none",
    }


def table_metadata(table: pl.DataFrame) -> dg.TableMetadataValue:
    """A table, not Markdown, so that a user's file or column name stays text."""
    schema = dg.TableSchema([dg.TableColumn(name, str(kind)) for name, kind in table.schema.items()])
    return dg.MetadataValue.table([dg.TableRecord(row) for row in table.iter_rows(named=True)], schema)
