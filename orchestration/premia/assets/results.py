"""The pooled evaluation and the report."""

from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg

from premia.assets.features import table_metadata
from premia.assets.resources import as_failure
from premia.folder.workspace import Workspace
from premia.steps.evaluation import EVALUATION
from premia.steps.features import FEATURES
from premia.steps.report import REPORT
from premia_schemas.result_tables import CONSTANT_MODEL, SUSPICIOUS_LEAD

_PLAUSIBLE = dg.AssetCheckSpec(
    "r2_is_plausible",
    asset=EVALUATION.asset,
    description=f"A real monthly R² more than {SUSPICIOUS_LEAD:g} points above the constant's points to a leak.",
)


def evaluation_asset(models: Sequence[str]) -> dg.AssetsDefinition:
    @dg.asset(
        name=EVALUATION.asset,
        description=EVALUATION.description,
        deps=[step.asset for step in (*EVALUATION.needs, *EVALUATION.draws_on(models))],
        group_name="results",
        check_specs=[_PLAUSIBLE],
        required_resource_keys={"workspace"},
    )
    def evaluation(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[Any]]:
        workspace: Workspace = context.resources.workspace
        with as_failure():
            artefact, simulated = EVALUATION.ensure(workspace), FEATURES.ensure(workspace).facts["simulated"]
        table = artefact.table("r2").remove(horizon="compounded")
        r2 = dict(table.filter(group="all", horizon="monthly").select("model", "r2").drop_nulls().iter_rows())
        lead = max(r2.values(), default=0.0) - r2.get(CONSTANT_MODEL, 0.0)
        check = dg.AssetCheckResult(
            passed=simulated or lead <= SUSPICIOUS_LEAD,
            severity=dg.AssetCheckSeverity.WARN,
            metadata={"best_lead_over_mean": lead, "simulated": simulated},
        )
        left_out = " ".join(artefact.facts["left_out"]) or "nothing"
        yield dg.MaterializeResult(
            metadata={"r2_percent": table_metadata(table), "simulated": simulated, "left_out": left_out},
            check_results=[check],
            data_version=dg.DataVersion(artefact.address.fingerprint),
        )

    return evaluation


@dg.asset(
    name=REPORT.asset,
    description=REPORT.description,
    deps=[step.asset for step in REPORT.needs],
    group_name="results",
    kinds={"html"},
    required_resource_keys={"workspace"},
)
def report_asset(context: dg.AssetExecutionContext) -> dg.MaterializeResult[Any]:
    workspace: Workspace = context.resources.workspace
    with as_failure():
        artefact = REPORT.ensure(workspace)
    return dg.MaterializeResult(
        metadata={"path": dg.MetadataValue.path(workspace.report_path)},
        data_version=dg.DataVersion(artefact.address.fingerprint),
    )
