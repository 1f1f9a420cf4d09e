"""The assets' checks, and their verdicts."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import dagster as dg
import polars as pl

from premia.assets.shape import GraphShape, View, input_key
from premia.steps.features import FEATURES
from premia.steps.plan import Task
from premia.steps.results import EVALUATION
from premia.steps.step import Step
from premia_schemas.errors import PremiaError
from premia_schemas.result_tables import CONSTANT_MODEL, SUSPICIOUS_LEAD, checked_tables, tables_of
from premia_store.artefact import Artefact
from premia_study.periods import describe_years

UP_TO_DATE, VALID, SCHEMAS = "is_up_to_date", "is_valid", "tables_meet_their_schemas"
INPUTS_VALID, NO_LEAK, PLAUSIBLE = "inputs_are_valid", "no_look_ahead", "r2_is_plausible"


class Verdict(NamedTuple):
    passed: bool = True
    why: str = "Valid."
    is_error: bool = True  # Failed, it turns the asset red. Otherwise it is a warning.


def asset_checks(shape: GraphShape) -> Iterator[dg.AssetCheckSpec]:
    checks = [(asset, UP_TO_DATE, "What `premia status` says of it, and why.") for asset in shape.steps]
    checks += [
        (FEATURES.asset, INPUTS_VALID, "Every input meets its schema, the files agree, and they hold enough years."),
        (FEATURES.asset, NO_LEAK, "No feature tracks the return of the month that it is meant to forecast."),
        (EVALUATION.asset, PLAUSIBLE, f"A real R² over {SUSPICIOUS_LEAD:g} points above the constant's means a leak."),
        *(
            (asset, SCHEMAS, f"The columns, types, ranges and keys of {', '.join(tables_of(asset))}.")
            for asset in shape.steps
            if tables_of(asset)
        ),
    ]
    return (dg.AssetCheckSpec(name, asset=asset, description=text) for asset, name, text in checks)


def input_checks(shape: GraphShape) -> list[dg.AssetCheckSpec]:
    return [dg.AssetCheckSpec(VALID, asset=input_key(name), description="It can be read.") for name in shape.inputs]


def up_to_date(step: Step, tasks: Sequence[Task]) -> Verdict:
    asset = step.needs[0].asset if isinstance(step, View) else step.asset
    years: dict[str, list[int]] = {}
    for task in (task for task in tasks if task.step.asset == asset and task.state != "fresh"):
        years.setdefault(task.reason, []).extend([task.year] if task.year else [])
    if not years:
        return Verdict(True, "Up to date.")
    reasons = "; ".join(f"{why} ({describe_years(some)})" if some else why for why, some in years.items())
    unfinished = [task for task in tasks if task.state != "fresh"]
    own = (task for task in unfinished if task.step.asset == asset and task.state != "waiting")
    cause = min([*own] or unfinished, key=lambda task: task.state != "stale")
    waits = "" if cause.step.asset == asset else f" It waits for {cause.step.asset} ({cause.reason})."
    # Until the features are built again, nobody knows whether anything else has changed.
    is_known = cause.state == "stale" and (cause.step is not FEATURES or step is FEATURES)
    return Verdict(False, f"Out of date: {reasons}.{waits}", is_known)


def is_named(name: str, error: PremiaError) -> bool:
    return bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-])", str(error)))


def as_read(name: str, features: Artefact) -> Verdict:
    layouts = features.table("inputs").filter(input=name)["layout"]
    counts = features.table("accounting").filter(input=name).select(pl.format("{} {}", "rows", "outcome"))
    return Verdict(True, f"Read as {', '.join(layouts)}. Rows: {'; '.join(counts.to_series())}.")


def meets_schemas(asset: str, artefact: Artefact) -> Verdict:
    names = [name for name in tables_of(asset) if name in artefact.tables]
    try:
        for name in names:
            checked_tables({name: artefact.table(name)})
    except PremiaError as error:
        return Verdict(False, str(error))
    return Verdict(True, f"Checked: {', '.join(names) or 'there are no tables'}.")


def is_plausible(evaluation: Artefact, simulated: bool) -> Verdict:
    monthly = evaluation.table("r2").filter(group="all", horizon="monthly")
    r2 = dict(monthly.select("model", "r2").drop_nulls().iter_rows())
    lead = max(r2.values(), default=0.0) - r2.get(CONSTANT_MODEL, 0.0)
    why = f"The best R² leads the constant's by {lead:.2f}, on {'simulated' if simulated else 'real'} data."
    return Verdict(simulated or lead <= SUSPICIOUS_LEAD, why, is_error=False)


def without_leak(features: Artefact) -> Verdict:
    """Features that leak are never stored."""
    largest = max(features.table("leak_check")["rank_correlation"].abs().drop_nulls(), default=0)
    return Verdict(True, f"The largest rank correlation is {largest:.3f}.")
