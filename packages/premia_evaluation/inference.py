"""Standard errors and tests on monthly series. A month's stocks are not independent, so months are the sample."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from premia_evaluation.r2 import MonthlySums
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


# The statistic has no scale, so without this it would call a float32 copy of a forecast better or worse.
SAME_LOSS_TOLERANCE = 1e-6
NO_VARIATION_TOLERANCE = 1e-9


class PairTest(NamedTuple):
    statistic: float | None
    p: float | None
    p_holm: float | None


def compare_pairs(sums: MonthlySums, pairs: Iterable[tuple[str, str]], horizon: int) -> list[PairTest]:
    """Two-sided tests, adjusted as one family. Positive means that the pair's second is more accurate."""
    statistics = [diebold_mariano(sums.mean_squared_errors(a), sums.mean_squared_errors(b), horizon) for a, b in pairs]
    p_values = [None if value is None else math.erfc(abs(value) / math.sqrt(2)) for value in statistics]
    return list(map(PairTest, statistics, p_values, holm(p_values)))


def diebold_mariano(loss_a: Doubles, loss_b: Doubles, horizon: int) -> float | None:
    """None when the difference never varies, as with a single month: there is then no standard error."""
    difference = loss_a - loss_b
    if (np.abs(difference) <= SAME_LOSS_TOLERANCE * np.maximum(loss_a, loss_b)).all():
        return 0.0
    mean, error = float(difference.mean()), newey_west_standard_error(difference, horizon)
    return mean / error if error > NO_VARIATION_TOLERANCE * abs(mean) else None


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """The k-th smallest of m is multiplied by m − k + 1, and never falls below the one before it."""
    ascending = sorted((p, position) for position, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    floor = 0.0
    for rank, (p, position) in enumerate(ascending):
        adjusted[position] = floor = max(floor, min(1.0, p * (len(ascending) - rank)))
    return adjusted
