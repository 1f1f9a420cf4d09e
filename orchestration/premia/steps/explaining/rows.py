"""Explains chosen rows on demand, from the stored fits."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import polars as pl

from premia.folder.workspace import Workspace
from premia.periods import describe_years
from premia.steps.explaining.yearly import explainable
from premia.steps.features import FEATURES
from premia.steps.forecasts import forecast_steps
from premia_explain.names import BASE
from premia_explain.shap.contributions import Contributions
from premia_explain.shap.values import shap_of_sums
from premia_features.design import NO_INDUSTRY, Panel
from premia_models.fitted import WeightedSum
from premia_schemas.errors import SettingsError, StoreError


def month_contributions(
    workspace: Workspace, model: str, month: date, stocks: Sequence[str] | None = None
) -> pl.DataFrame | None:
    """stock, Base, each feature and any Industry, which add up to the forecast. None if it cannot be explained.

    One row for each of `stocks`, in their order, or else for every stock of the month.
    """
    if (total := stored_sum(workspace, model, month)) is None:
        return None
    panel, keys = month_rows(workspace, month)
    rows = range(len(keys)) if stocks is None else find_stocks(stocks, keys["stock"], month)
    own = _contributions(workspace, total, panel, rows)
    return pl.DataFrame({"stock": keys["stock"].gather(list(rows)), BASE: own.base, **own.by_characteristic()})


def row_drivers(workspace: Workspace, total: WeightedSum, panel: Panel, rows: Sequence[int]) -> list[pl.DataFrame]:
    """For each row: name, value (as scaled; for industry, its code), contribution, and its base throughout."""
    own, frames = _contributions(workspace, total, panel, rows), []
    named = own.by_characteristic()
    for row, base, contributions in zip(rows, own.base, np.column_stack(list(named.values())), strict=True):
        industry = None if panel.industry[row] == NO_INDUSTRY else float(panel.industry[row])
        values = [*panel.characteristics[row].tolist(), industry][: len(named)]
        frames.append(pl.DataFrame({"name": list(named), "value": values, "contribution": contributions, "base": base}))
    return frames


def stored_sum(workspace: Workspace, model: str, month: date) -> WeightedSum | None:
    steps = forecast_steps(workspace.settings.models)
    if model not in steps:
        raise SettingsError(f"The study has no model {model!r}. Choose from {', '.join(steps)}.")
    if FEATURES.fresh(workspace) and month.year not in (years := FEATURES.splits(workspace)):
        raise SettingsError(f"{month:%Y-%m} has no forecasts: the test years are {describe_years(years)}.")
    if not steps[model].fresh(workspace, month.year):
        raise StoreError(f"{model} has no up-to-date forecasts for {month.year}. `premia run` makes them.")
    return explainable(workspace, [model], month.year).get(model)


def month_rows(workspace: Workspace, month: date) -> tuple[Panel, pl.DataFrame]:
    features = FEATURES.store(workspace)
    keys = features.table("panel", [month.year], ["stock", "month", "excess_return"])
    months = keys["month"].dt.month().unique(maintain_order=True).to_list()
    if month.month not in months:
        raise SettingsError(f"The study has no rows in {month:%Y-%m}.")
    place = months.index(month.month)
    panel = features.to_forecast(month.year).window(place, place + 1)
    return panel, keys.filter(pl.col("month").dt.month() == month.month)


def _contributions(workspace: Workspace, total: WeightedSum, panel: Panel, rows: Sequence[int]) -> Contributions:
    settings = workspace.settings
    ((_, own),) = shap_of_sums({"": total}, panel, np.array(rows, np.int64), settings.explain.orderings, settings.seed)
    return own


def find_stocks(stocks: Sequence[str], present: pl.Series, month: date) -> list[int]:
    # As between input files, a ticker is the same stock in any letter case.
    places = {stock.lower(): place for place, stock in enumerate(present)}
    for stock in stocks:
        if stock.strip().lower() not in places:
            examples = ", ".join(present.head(3))
            raise SettingsError(f"There is no stock {stock!r} in {month:%Y-%m}. Its stocks include {examples}.")
    return [places[stock.strip().lower()] for stock in stocks]
