"""Checks, on every run, that no feature knows about the month it is meant to forecast."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from premia_features.scaling import scaled_ranks
from premia_schemas.arrays import Floats
from premia_schemas.errors import InputError, LeakError

_OWN, _OWN_SIZE, _PREVIOUS, _PREVIOUS_SIZE, _TARGET = range(5)
_VOLATILITY = ("retvol", "idiovol", "maxret", "baspread")
_ENOUGH_STOCKS = 30
# A panel that never has that many is still checked, with the noise that this brings allowed for.
_FEWEST_STOCKS = 5
_STANDARD_ERRORS = 4
_SAME_THING = 0.95
_ALIGNED = 0.5


def month_correlations(ranks: Floats, missing: NDArray[np.bool_], returns: NDArray[np.float64]) -> NDArray[np.float64]:
    """For one month, [correlation, stocks] × features × [return, |return|, last return, |last return|, target].

    `returns` has three rows: the month's, last month's, and the target, which may span more months.
    """
    own, previous, target = returns
    outcomes = np.stack([own, np.abs(own), previous, np.abs(previous), target]).astype(np.float32)
    y, has_y = scaled_ranks(outcomes).T, (~np.isnan(outcomes)).T.astype(np.float32)
    # Missing values rank 0, so these sums run over the stocks that have both.
    stocks, sum_y, sum_yy = np.hsplit((~missing).astype(np.float32) @ np.hstack([has_y, y, y * y]), 3)
    sum_x, sum_xy = np.hsplit(ranks @ np.hstack([has_y, y]), 2)
    spread_x = stocks * (np.square(ranks) @ has_y) - sum_x**2
    spread_y = stocks * sum_yy - sum_y**2
    defined = (spread_x > 1e-5 * stocks**2) & (spread_y > 1e-5 * stocks**2)
    correlation = (stocks * sum_xy - sum_x * sum_y) / np.sqrt(np.where(defined, spread_x * spread_y, np.inf))
    return np.stack([correlation, np.where(defined, stocks, 0)]).astype(np.float64)


def check_leaks(
    correlations: NDArray[np.float64], months: pl.Series, features: Sequence[str], threshold: float
) -> pl.DataFrame:
    """Raises on a leak. Otherwise gives each feature's mean rank correlation with its own month's return.

    `correlations` stacks `month_correlations` for each of `months`.
    """
    lines, leaks = [], []
    for feature, (monthly, stocks) in zip(features, correlations.transpose(2, 1, 3, 0), strict=True):
        mean, beyond_noise, counted = _average(monthly[_OWN], stocks[_OWN])
        lines.append((feature, counted, mean if counted else None))
        same = (np.abs(monthly[_OWN]) > max(_SAME_THING, threshold)) & (stocks[_OWN] >= _ENOUGH_STOCKS)
        ahead, ahead_beyond_noise, _ = _average(monthly[_TARGET], stocks[_TARGET])
        if abs(mean) > threshold and beyond_noise:
            leaks.append(f"{feature} has a rank correlation of {mean:.2f} with its own month's return")
        # An honest feature's correlation with a year's return can be about three times that with a month's.
        elif abs(ahead) > 3 * threshold and ahead_beyond_noise:
            leaks.append(f"{feature} has a rank correlation of {ahead:.2f} with the return that it is to forecast")
        elif same.any():
            leaks.append(f"{feature} ranks stocks as their own returns do in {months[int(same.argmax())]:%Y-%m}")
        elif feature in _VOLATILITY:
            both = np.minimum(stocks[_OWN_SIZE], stocks[_PREVIOUS_SIZE])
            lead, beyond_noise, _ = _average(monthly[_OWN_SIZE] - monthly[_PREVIOUS_SIZE], both)
            if lead > threshold / 3 and beyond_noise:
                leaks.append(f"{feature} tracks the size of its own month's return better than last month's")
    if leaks and threshold < 1:
        raise _leak_error(leaks, threshold)
    schema = {"feature": pl.String, "months": pl.Int64, "rank_correlation": pl.Float64}
    return pl.DataFrame(lines, schema, orient="row")


def check_changes(correlations: Sequence[NDArray[np.float64]], features: Sequence[str], threshold: float) -> None:
    """Raises if a feature, or the market cap, moves with its own month's return. Takes `change_correlations`."""
    if not correlations:
        return
    leaks = []
    for name, (monthly, stocks) in zip((*features, "the market cap"), np.stack(correlations)[..., _OWN].T, strict=True):
        mean, beyond_noise, _ = _average(monthly, stocks)
        if abs(mean) > 2 * threshold and beyond_noise:
            leaks.append(f"the monthly change in {name} has a rank correlation of {mean:.2f} with that month's return")
    if leaks:
        raise _leak_error(leaks, threshold)


def check_alignment(correlations: NDArray[np.float64], features: Sequence[str]) -> None:
    """In datashare, mom1m is the return of the month before. If it is not, the files are out of step."""
    if "mom1m" not in features:
        return
    monthly, stocks = correlations[:, :, features.index("mom1m"), _PREVIOUS].T
    mean, _, counted = _average(monthly, stocks)
    if counted and mean < _ALIGNED:
        raise InputError(
            f"The characteristics and the returns are out of step: mom1m should be the previous month's return, "
            f"but their rank correlation is {mean:.2f}. Use datashare's dates as published; they are already lagged."
        )


def _leak_error(leaks: Sequence[str], threshold: float) -> LeakError:
    return LeakError(
        f"Look-ahead leak: {'; '.join(leaks)}. Each row's features must be known by the end of the month before its "
        "return. Lag them, or say how the file is dated in its [[inputs]] entry. If a feature really is that "
        f"strong, raise features.leak_threshold from {threshold}."
    )


def _average(monthly: NDArray[np.float64], stocks: NDArray[np.float64]) -> tuple[float, bool, int]:
    """The mean over months, whether it is beyond sampling noise, and how many months it rests on."""
    counted = stocks >= (_ENOUGH_STOCKS if stocks.max() >= _ENOUGH_STOCKS else _FEWEST_STOCKS)
    if not counted.any():
        return 0.0, False, 0
    values = monthly[counted]
    standard_error = max(values.std() / len(values) ** 0.5, stocks[counted].sum() ** -0.5)
    return float(values.mean()), bool(abs(values.mean()) > _STANDARD_ERRORS * standard_error), len(values)
