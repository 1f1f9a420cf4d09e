"""Gives each row its costs as known when its month began, and finds the days of that month."""

import numpy as np
import polars as pl

from premia_features.prices.trading import DAILY_RETURNS, LONGEST_MONTH
from premia_features.rows.lookup import Lookup
from premia_schemas.inputs import COST_COLUMNS

_DAYS_POSITION = "DaysPosition"


def with_trading(rows: pl.DataFrame, trading: pl.DataFrame | None) -> tuple[pl.DataFrame, pl.Series | None]:
    """The rows, and the daily returns that they now point into. Costs that the user gave stand."""
    rows = rows.drop(name for name in COST_COLUMNS.values() if name in rows and not rows[name].count())
    if trading is None:
        return rows, None
    found = Lookup(trading, rows)
    costs = found.take((name for name in COST_COLUMNS.values() if name not in rows), months_before=1)
    rows = rows.with_columns(costs.get_columns())
    if DAILY_RETURNS not in trading:
        return rows, None
    no_days = pl.Series(DAILY_RETURNS, np.full((1, LONGEST_MONTH), np.nan, np.float32))
    positions = found.positions().fill_null(len(trading))
    return rows.with_columns(positions.alias(_DAYS_POSITION)), pl.concat([trading[DAILY_RETURNS], no_days]).rechunk()


def trading_columns(rows: pl.DataFrame, daily_returns: pl.Series | None) -> list[pl.Series]:
    """For some of the rows that `with_trading` gave, under the names that portfolios know."""
    costs = [rows[column].alias(name) for name, column in COST_COLUMNS.items() if column in rows]
    return costs if daily_returns is None else [*costs, daily_returns.gather(rows[_DAYS_POSITION])]
