"""Explains chosen forecasts on demand, from the stored fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from premia.steps.explained_years import explainable
from premia.steps.features import FEATURES
from premia.steps.forecasts import forecast_steps
from premia.steps.yearly import WeightedSum
from premia.workspace import Workspace
from premia.years import describe_years
from premia_explain.contributions import BASE, Contributions
from premia_explain.shap_values import shap_of_sums
from premia_features.design import NO_INDUSTRY, Panel
from premia_schemas.errors import SettingsError, StoreError

if TYPE_CHECKING:
    import shap


@dataclass(frozen=True)
class StockExplanation:
    model: str
    stock: str
    month: date
    forecast: float
    excess_return: float | None
    drivers: pl.DataFrame
    """As `row_drivers` gives them."""
    meanings: dict[str, str]
    simulated: bool


def month_contributions(
    workspace: Workspace, model: str, month: date, stocks: Sequence[str] | None = None
) -> pl.DataFrame | None:
    """stock, Base, each feature and any Industry, which add up to the forecast. None if it cannot be explained.

    One row for each of `stocks`, in their order, or else for every stock of the month.
    """
    if (total := _weighted_sum(workspace, model, month)) is None:
        return None
    panel, keys = _month_rows(workspace, month)
    rows = range(len(keys)) if stocks is None else _find(stocks, keys["stock"], month)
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


def stock_explanation(workspace: Workspace, model: str, stock: str | int, month: str | date) -> StockExplanation:
    model, month = model.strip().lower(), as_month(month)
    if (total := _weighted_sum(workspace, model, month)) is None:
        from premia_schemas.explanation_tables import WHY_UNEXPLAINED

        raise SettingsError(f"{model} cannot be explained: {WHY_UNEXPLAINED}.")
    panel, keys = _month_rows(workspace, month)
    (row,), index = _find([str(stock)], keys["stock"], month), FEATURES.store(workspace).index
    (drivers,), (stock, month, excess_return) = row_drivers(workspace, total, panel, [row]), keys.row(row)
    stored = forecast_steps(workspace.settings.models)[model].ensure(workspace, month.year).table("forecasts")
    forecast = stored.filter(stock=stock, month=month)["forecast"].item()
    meanings = dict(index.table("features", ["feature", "meaning"]).rows())
    return StockExplanation(
        model, str(stock), month, forecast, excess_return, drivers, meanings, index.facts["simulated"]
    )


def explain_stock(workspace: Workspace, model: str, stock: str | int, month: str | date) -> "shap.Explanation":
    explained = stock_explanation(workspace, model, stock, month)
    import shap

    return shap.Explanation(
        explained.drivers["contribution"].to_numpy(writable=True),
        base_values=explained.drivers["base"][0],
        data=explained.drivers["value"].to_numpy(writable=True),
        feature_names=explained.drivers["name"].to_list(),
    )


def as_month(month: str | date) -> date:
    if isinstance(month, date):
        return month
    for spelling in ("%Y-%m", "%Y-%m-%d", "%Y%m", "%Y/%m"):
        try:
            return datetime.strptime(str(month).strip(), spelling).date()
        except ValueError:
            continue
    raise SettingsError(f"{month!r} is not a month. Write it like 2015-06.")


def _weighted_sum(workspace: Workspace, model: str, month: date) -> WeightedSum | None:
    steps = forecast_steps(workspace.settings.models)
    if model not in steps:
        raise SettingsError(f"The study has no model {model!r}. Choose from {', '.join(steps)}.")
    if FEATURES.fresh(workspace) and month.year not in (years := FEATURES.splits(workspace)):
        raise SettingsError(f"{month:%Y-%m} has no forecasts: the test years are {describe_years(years)}.")
    if not steps[model].fresh(workspace, month.year):
        raise StoreError(f"{model} has no up-to-date forecasts for {month.year}. `premia run` makes them.")
    return explainable(workspace, [model], month.year).get(model)


def _month_rows(workspace: Workspace, month: date) -> tuple[Panel, pl.DataFrame]:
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


def _find(stocks: Sequence[str], present: pl.Series, month: date) -> list[int]:
    # As between input files, a ticker is the same stock in any letter case.
    places = {stock.lower(): place for place, stock in enumerate(present)}
    for stock in stocks:
        if stock.strip().lower() not in places:
            examples = ", ".join(present.head(3))
            raise SettingsError(f"There is no stock {stock!r} in {month:%Y-%m}. Its stocks include {examples}.")
    return [places[stock.strip().lower()] for stock in stocks]
