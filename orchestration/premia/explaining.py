"""Explains chosen forecasts on demand, from the stored fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from premia.steps.ensembles import forecast_steps
from premia.steps.features import FEATURES
from premia.steps.yearly import Forecast, WeightedSum
from premia.workspace import Workspace
from premia.years import describe_years
from premia_explain.contributions import BASE, INDUSTRY, by_characteristic, characteristic_names
from premia_explain.shap_values import shap_values
from premia_schemas.errors import SettingsError, StoreError
from premia_schemas.explanation_tables import WHY_UNEXPLAINED
from premia_schemas.registry import CHARACTERISTICS

if TYPE_CHECKING:
    import shap


@dataclass(frozen=True)
class StockExplanation:
    model: str
    stock: str
    month: date
    base: float
    forecast: float
    excess_return: float | None
    drivers: pl.DataFrame
    """name, meaning, value (as scaled; for industry, its code) and contribution, in the features' order."""
    simulated: bool


def month_contributions(
    workspace: Workspace, model: str, month: date, stocks: Sequence[str] | None = None
) -> pl.DataFrame | None:
    """stock, Base, each feature and any Industry, which add up to the forecast. None if it cannot be explained.

    One row for each of `stocks`, in their order, or else for every stock of the month.
    """
    fit = _fresh_step(workspace, model, month).fit
    total = fit.weighted_sum(workspace, fit.ensure(workspace, month.year), month.year)
    return None if total is None else sum_contributions(workspace, total, month, stocks)


def sum_contributions(
    workspace: Workspace, total: WeightedSum, month: date, stocks: Sequence[str] | None
) -> pl.DataFrame:
    features, settings = FEATURES.store(workspace), workspace.settings
    keys = features.table("panel", [month.year], ["stock", "month"])
    months = keys["month"].dt.month().unique(maintain_order=True).to_list()
    if month.month not in months:
        raise SettingsError(f"The study has no rows in {month:%Y-%m}.")
    place = months.index(month.month)
    panel = features.to_forecast(month.year).window(place, place + 1)
    present = keys["stock"].filter(keys["month"].dt.month() == month.month)
    rows = np.arange(len(present)) if stocks is None else _find(stocks, present, month)
    columns = {BASE: np.full(len(rows), total.constant)} | dict.fromkeys(features.features, np.zeros(len(rows)))
    for weight, fitted in total.terms.values():
        design = fitted.design(panel)
        own = shap_values(fitted.forecaster, design, rows, settings.explain.orderings, settings.seed)
        named = zip(characteristic_names(design), by_characteristic(own.values, design).T, strict=True)
        for name, values in [(BASE, own.base + fitted.encoding.offset), *named]:
            columns[name] = columns.get(name, 0) + weight * values
    return pl.DataFrame({"stock": present.gather(rows), **columns})


def stock_explanation(workspace: Workspace, model: str, stock: str | int, month: str | date) -> StockExplanation:
    model, month = model.strip().lower(), _as_month(month)
    contributions = month_contributions(workspace, model, month, [str(stock)])
    if contributions is None:
        raise SettingsError(f"{model} cannot be explained: {WHY_UNEXPLAINED}.")
    stock, base, *values = contributions.row(0)
    features, names = FEATURES.store(workspace), contributions.columns[2:]
    is_it = (pl.col("stock") == stock) & (pl.col("month").dt.month() == month.month)
    row = features.table("panel", [month.year]).filter(is_it).rename({"industry": INDUSTRY}).row(0, named=True)
    drivers = pl.DataFrame(
        {
            "name": names,
            "meaning": [CHARACTERISTICS[name].meaning if name in CHARACTERISTICS else "" for name in names],
            "value": pl.Series([row[name] for name in names], dtype=pl.Float64),
            "contribution": values,
        }
    )
    forecasts = _fresh_step(workspace, model, month).ensure(workspace, month.year).table("forecasts")
    forecast, simulated = forecasts.filter(is_it)["forecast"].item(), features.index.facts["simulated"]
    return StockExplanation(model, str(stock), row["month"], base, forecast, row["excess_return"], drivers, simulated)


def explain_stock(workspace: Workspace, model: str, stock: str | int, month: str | date) -> "shap.Explanation":
    explained = stock_explanation(workspace, model, stock, month)
    import shap

    return shap.Explanation(
        explained.drivers["contribution"].to_numpy(writable=True),
        base_values=explained.base,
        data=explained.drivers["value"].to_numpy(writable=True),
        feature_names=explained.drivers["name"].to_list(),
    )


def _as_month(month: str | date) -> date:
    if isinstance(month, date):
        return month
    for spelling in ("%Y-%m", "%Y-%m-%d", "%Y%m", "%Y/%m"):
        try:
            return datetime.strptime(str(month).strip(), spelling).date()
        except ValueError:
            continue
    raise SettingsError(f"{month!r} is not a month. Write it like 2015-06.")


def _fresh_step(workspace: Workspace, model: str, month: date) -> Forecast:
    steps = forecast_steps(workspace.settings.models)
    if model not in steps:
        raise SettingsError(f"The study has no model {model!r}. Choose from {', '.join(steps)}.")
    if FEATURES.fresh(workspace) and month.year not in (years := FEATURES.splits(workspace)):
        raise SettingsError(f"{month:%Y-%m} has no forecasts: the test years are {describe_years(years)}.")
    if steps[model].fresh(workspace, month.year):
        return steps[model]
    raise StoreError(f"{model} has no up-to-date forecasts for {month.year}. `premia run` makes them.")


def _find(stocks: Sequence[str], present: pl.Series, month: date) -> np.ndarray:
    # As between input files, a ticker is the same stock in any letter case.
    places = {stock.lower(): place for place, stock in enumerate(present)}
    for stock in stocks:
        if stock.strip().lower() not in places:
            examples = ", ".join(present.head(3))
            raise SettingsError(f"There is no stock {stock!r} in {month:%Y-%m}. Its stocks include {examples}.")
    return np.array([places[stock.strip().lower()] for stock in stocks], np.int64)
