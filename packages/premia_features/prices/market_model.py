"""Regressions of each stock's weekly returns on the equal-weighted market's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from premia_features.prices.groups import LONGEST_LAG, Groups, positive
from premia_features.prices.history import History, Weeks
from premia_schemas.arrays import Doubles

_LEAST_WEEKS = 52
_MARKET_LAGS = 4
# A regressor with less than this share of its sum of squares left unexplained repeats the earlier ones.
_COLLINEAR = 1e-10


@dataclass(frozen=True)
class MarketModel:
    beta: Doubles
    idiosyncratic_volatility: Doubles
    price_delay: Doubles


def market_returns(parts: Sequence[Weeks]) -> Doubles:
    """The mean return in each of the market's weeks, after a blank for each lag."""
    number = np.concatenate([weeks.number for weeks in parts]) + _MARKET_LAGS
    return Groups(number, int(number.max(initial=0)) + 1).mean(np.concatenate([weeks.returns for weeks in parts]))


def fit_market_model(history: History, market: Doubles) -> MarketModel:
    weeks = history.weeks
    market_lags = [market[weeks.number + _MARKET_LAGS - lag] for lag in range(_MARKET_LAGS + 1)]

    def window_total(values: Doubles) -> Doubles:
        return history.windows.total(weeks.slot, values, LONGEST_LAG, 2)

    (plain,) = _nested_fits(weeks.returns, market_lags[:1], window_total, _LEAST_WEEKS)
    without_lags, *_, with_lags = _nested_fits(weeks.returns, market_lags, window_total, _LEAST_WEEKS)
    explained = np.where(with_lags.adjusted_r2 != 0, with_lags.adjusted_r2, np.nan)
    # A fault that came to light only after its week had entered the window cannot be taken out of it again.
    late = np.where(history.fault_delay > 1, history.fault_delay, np.nan)
    is_spoilt = history.windows.holds_known_fault(late, LONGEST_LAG, 2)
    results = (plain.last_slope, with_lags.residual_std, 1 - without_lags.adjusted_r2 / explained)
    return MarketModel(*(np.where(is_spoilt, np.nan, values) for values in results))


@dataclass(frozen=True)
class _Fit:
    """One entry a window, missing where the window has too few observations or collinear regressors."""

    observations: Doubles
    regressors: int
    last_slope: Doubles
    residual_squares: Doubles
    total_squares: Doubles

    @property
    def residual_std(self) -> Doubles:
        return np.sqrt(self.residual_squares / (self.observations - 1))

    @property
    def adjusted_r2(self) -> Doubles:
        unexplained = self.residual_squares / positive(self.total_squares)
        return 1 - unexplained * (self.observations - 1) / (self.observations - 1 - self.regressors)


def _nested_fits(
    target: Doubles, regressors: Sequence[Doubles], window_total: Callable[[Doubles], Doubles], least: int
) -> list[_Fit]:
    """Fits a constant and the first regressor, then the first two, and so on, all on the complete rows.

    This is Gaussian elimination on the matrix of cross products, each of whose entries is an array over
    windows. Partialling a regressor out leaves the residual sum of squares in the target's corner.
    """
    complete = ~np.isnan(sum(regressors, target))
    columns = [np.where(complete, values, 0.0) for values in (np.ones_like(target), *regressors, target)]
    last = len(columns) - 1
    products = {(i, j): window_total(columns[i] * columns[j]) for i in range(last + 1) for j in range(i, last + 1)}
    observations = np.where(products[0, 0] >= least, products[0, 0], np.nan)
    products[0, 0] = observations
    smallest_pivots = [_COLLINEAR * products[k, k] for k in range(last)]

    def partial_out(k: int) -> Doubles:
        pivot = np.where(products[k, k] > smallest_pivots[k], products[k, k], np.nan)
        for i, j in products:
            if i > k:
                products[i, j] = products[i, j] - products[k, i] / pivot * products[k, j]
        return products[k, last] / pivot

    partial_out(0)
    total_squares = products[last, last]
    fits = []
    for k in range(1, last):
        slope = partial_out(k)
        fits.append(_Fit(observations, k, slope, np.maximum(products[last, last], 0), total_squares))
    return fits
