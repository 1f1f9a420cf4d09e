"""Explains one stock's forecast for one month."""

from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

import polars as pl

from premia.folder.workspace import Workspace
from premia.periods import as_month
from premia.steps.explaining.rows import find_stocks, month_rows, row_drivers, stored_sum
from premia.steps.features import FEATURES
from premia.steps.forecasts import forecast_steps
from premia_schemas.errors import SettingsError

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


def stock_explanation(workspace: Workspace, model: str, stock: str | int, month: str | date) -> StockExplanation:
    model, month = model.strip().lower(), as_month(month)
    if (total := stored_sum(workspace, model, month)) is None:
        from premia_schemas.explanation_tables import WHY_UNEXPLAINED

        raise SettingsError(f"{model} cannot be explained: {WHY_UNEXPLAINED}.")
    panel, keys = month_rows(workspace, month)
    (row,), index = find_stocks([str(stock)], keys["stock"], month), FEATURES.store(workspace).index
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
