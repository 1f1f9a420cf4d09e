"""What portfolios need beside monthly returns: the value traded, the spread, and each day's return."""

import numpy as np
import polars as pl

from premia_features.months import month_ends
from premia_features.prices.groups import positive
from premia_features.prices.history import History
from premia_schemas.arrays import Doubles
from premia_schemas.inputs import COST_COLUMNS

DAILY_RETURNS = "daily_returns"
LONGEST_MONTH = 31
_TRADING_DAYS = 21
_VOLUME_MONTHS, _SPREAD_MONTHS = 6, 12
_FEWEST_PAIRS_OF_DAYS = 20


def trading_table(history: History) -> pl.DataFrame:
    """stock, month, and whichever of the three the history allows, as they stood when that month ended."""
    table = pl.DataFrame({"stock": history.names, "month": month_ends(history.month)})
    costs = {}
    if {"close", "volume"} <= history.has:
        costs["traded_value"] = _traded_value(history)
    if history.close_over_mid is not None:
        costs["bid_ask_spread"] = _spread(history, history.close_over_mid)
    table = table.with_columns(pl.Series(COST_COLUMNS[name], cost, nan_to_null=True) for name, cost in costs.items())
    return table.with_columns(_by_day_of_month(history)) if "daily" in history.has else table


def _traded_value(history: History) -> Doubles:
    mean, _ = _trailing_mean(history, history.volume * history.column(history.close), _VOLUME_MONTHS)
    return positive(mean if "daily" in history.has else mean / _TRADING_DAYS)


def _spread(history: History, close_over_mid: Doubles) -> Doubles:
    """Abdi and Ranaldo (2017): a close at the bid lies below the midpoints of both its own day and the next."""
    # Through the return, so that a split between the two days changes nothing.
    over_next_mid = close_over_mid - np.log(positive(1 + history.daily_returns))
    products = np.roll(close_over_mid, 1) * over_next_mid
    products[np.diff(history.stock, prepend=-1) != 0] = np.nan
    mean, pairs = _trailing_mean(history, products, _SPREAD_MONTHS)
    return np.where(pairs >= _FEWEST_PAIRS_OF_DAYS, 2 * np.sqrt(mean.clip(0)), np.nan)


def _trailing_mean(history: History, values: Doubles, months: int) -> tuple[Doubles, Doubles]:
    """Over the rows of each stock's last months, with the number that have a value."""
    windows, by_month = history.windows, history.by_month
    total, count = (
        windows.total(windows.slot, monthly, months, 1)
        for monthly in (np.nan_to_num(by_month.sum(values)), by_month.count(values))
    )
    return total / positive(count), count


def _by_day_of_month(history: History) -> pl.Series:
    first_days = history.month.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
    places = history.by_month.of_row
    returns = np.full((len(history.month), LONGEST_MONTH), np.nan, np.float32)
    returns[places, history.day - first_days[places]] = history.daily_returns
    return pl.Series(DAILY_RETURNS, returns, pl.Array(pl.Float32, LONGEST_MONTH))
