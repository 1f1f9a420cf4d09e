"""The assets between the models and the report."""

from collections.abc import Sequence
from typing import Any, cast

import dagster as dg

from premia.assets.resources import as_failure
from premia.folder.workspace import Workspace
from premia.steps.analyses.analysis import Analysis
from premia.steps.features import FEATURES
from premia.steps.step import Step


def _common(step: Step, models: Sequence[str]) -> dict[str, Any]:
    return {
        "name": step.asset,
        "description": step.description,
        "deps": [earlier.asset for earlier in (*step.needs, *step.draws_on(models))],
        "group_name": "results",
        "required_resource_keys": {"workspace"},
    }


def yearly_asset(
    step: Step, models: Sequence[str], partitions: dg.TimeWindowPartitionsDefinition
) -> dg.AssetsDefinition:
    @dg.asset(**_common(step, models), partitions_def=partitions, backfill_policy=dg.BackfillPolicy.single_run())
    def by_year(context: dg.AssetExecutionContext) -> None:
        workspace: Workspace = context.resources.workspace
        with as_failure():
            for year in sorted(set(map(int, context.partition_keys)) & set(FEATURES.splits(workspace))):
                step.ensure(workspace, year)

    return cast(dg.AssetsDefinition, by_year)


def analysis_asset(step: Analysis, models: Sequence[str]) -> dg.AssetsDefinition:
    @dg.asset(**_common(step, models))
    def pooled(context: dg.AssetExecutionContext) -> dg.MaterializeResult[Any]:
        with as_failure():
            artefact = step.ensure(context.resources.workspace)
        metadata = {"tables": ", ".join(name for name in step.tables if name in artefact.table_names) or "none"}
        return dg.MaterializeResult(
            metadata=metadata | ({"absent": artefact.facts["absent"]} if artefact.facts.get("absent") else {}),
            data_version=dg.DataVersion(artefact.address.fingerprint),
        )

    return cast(dg.AssetsDefinition, pooled)
