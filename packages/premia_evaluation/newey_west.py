"""The standard error of the mean of an autocorrelated series."""

import math

from premia_schemas.arrays import Doubles


def newey_west_lags(periods: int) -> int:
    return math.floor(4 * math.pow(periods / 100, 2 / 9))


def newey_west_standard_error(series: Doubles, horizon: int) -> float:
    """√((γ₀ + 2 Σ (1 − j/(L+1)) γⱼ) / T), with no small-sample correction."""
    # Returns over several months overlap their neighbours.
    lags = max(newey_west_lags(len(series)), horizon - 1)
    centred = series - series.mean()
    total = (centred**2).sum()
    for lag in range(1, lags + 1):
        total += 2 * (1 - lag / (lags + 1)) * (centred[lag:] * centred[:-lag]).sum()
    # Bartlett weights rule out a negative total, but rounding does not.
    return math.sqrt(max(total, 0)) / len(series)
