"""Regressions of each stock's weekly returns on the equal-weighted market's."""

from dataclasses import dataclass

import numpy as np

from premia_features.prices.groups import Groups, ends_run
from premia_features.prices.history import PriceHistory, month_of
from premia_features.prices.regression import nested_fits
from premia_features.prices.windows import LONGEST_LAG
from premia_schemas.arrays import Doubles

_LEAST_WEEKS = 52
_MARKET_LAGS = 4
_FIRST_SUNDAY = 3
"""4 January 1970. Weeks run from Monday to Sunday."""


@dataclass(frozen=True)
class MarketModel:
    beta: Doubles
    idiosyncratic_volatility: Doubles
    price_delay: Doubles


def fit_market_model(history: PriceHistory) -> MarketModel:
    week_of_row = (history.day - _FIRST_SUNDAY + 6) // 7
    week_ends = np.flatnonzero(ends_run(history.stock, week_of_row))
    week = week_of_row[week_ends]
    returns = history.screened_returns(week_ends, week, longest_step=1)

    position = week - week.min(initial=0) + _MARKET_LAGS
    market = Groups(position, int(position.max(initial=0)) + 1).mean(returns)
    market_lags = [market[position - lag] for lag in range(_MARKET_LAGS + 1)]

    # A week counts in the month of its Sunday, since other stocks may move the market until then.
    stock_month = history.by_month.of_row[week_ends]
    months_on = month_of(7 * week + _FIRST_SUNDAY) - history.month[stock_month]
    slots = history.windows.slot[stock_month] + months_on

    def window_total(values: Doubles) -> Doubles:
        return history.windows.total(slots, values, LONGEST_LAG, 2)

    (plain,) = nested_fits(returns, market_lags[:1], window_total, _LEAST_WEEKS)
    without_lags, *_, with_lags = nested_fits(returns, market_lags, window_total, _LEAST_WEEKS)
    explained = np.where(with_lags.adjusted_r2 != 0, with_lags.adjusted_r2, np.nan)
    return MarketModel(plain.last_slope, with_lags.residual_std, 1 - without_lags.adjusted_r2 / explained)
