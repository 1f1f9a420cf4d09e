"""Says which fit made a month's forecasts, and how new the data behind them is."""

from datetime import date

import numpy as np
import polars as pl

from premia.folder.workspace import Workspace
from premia.steps.features import FEATURES
from premia_models.splits import Split
from premia_store.artefact import Artefact
from premia_store.features import FeatureStore


def describe_sources(workspace: Workspace, fit: Artefact, split: Split, month: date) -> dict[str, str]:
    if fit.facts.get("own") == "file":
        return {"Made from": "your file. premia cannot tell what data lies behind it"}
    settings, features = workspace.settings, FEATURES.store(workspace)
    raw, training, validation = features.index.facts["raw"], split.training_years, split.validation_years
    tuned = "Tuned, then refitted, on" if settings.fitting.refit else "Tuned on"
    sources = {
        "Fit": f"{fit.address.fingerprint[:12]}, for {split.test_year}, made {fit.created_at[:10]}",
        "Trained on": f"{training[0]} to {training[-1]}",
        tuned: f"{validation[0]} to {_last_fitted(features, split)}",
        "Characteristics": f"as known at the end of {_months_before(month, 1)}",
    }
    if features.macro_variables:
        first = _first_with_its_state(features, month)
        carried = ", carried forward" if first < month else ""
        sources["Macro state"] = f"from {_months_before(first, settings.features.macro_lag)}{carried}"
    ends = (f"{name.removeprefix('raw_')} {summary['to']}" for name, summary in raw.items())
    return sources | {"The inputs end": ", ".join(ends)}


def _last_fitted(features: FeatureStore, split: Split) -> str:
    """The last validation year, or its last month with a target if those end early."""
    years = split.validation_years
    months = features.table("panel", years, ["month", "excess_return"]).drop_nulls()["month"].unique().sort()
    last: date = months[sum(known.scored_months for known in features.known(years, split.test_year)) - 1]
    return str(last.year) if last.month == 12 else f"{last:%Y-%m}"


def _first_with_its_state(features: FeatureStore, month: date) -> date:
    """The month itself, unless the macro data ended before it and its last state was carried forward."""
    macro = features.table("macro").filter(pl.col("month") <= month)
    run = pl.struct(features.macro_variables).rle_id()
    first: date = macro.filter(run == run.max())["month"][0]
    return first


def _months_before(month: date, count: int) -> str:
    return str(np.datetime64(month, "M") - np.timedelta64(count, "M"))
