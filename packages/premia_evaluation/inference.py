"""Standard errors and tests on monthly series. A month's stocks are not independent, so months are the sample."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from premia_evaluation.r2 import MonthlySums
from premia_features.threads import one_blas_thread
from premia_schemas.arrays import Doubles

LEVEL = 0.05
"""The significance level of every test that decides something."""
NO_VARIATION_TOLERANCE = 1e-9


def newey_west_lags(periods: int, horizon: int = 1) -> int:
    """Returns over several months overlap their neighbours, so there are at least horizon − 1."""
    return max(math.floor(4 * math.pow(periods / 100, 2 / 9)), horizon - 1)


def newey_west_standard_error(series: Doubles, horizon: int) -> float:
    """√((γ₀ + 2 Σ (1 − j/(L+1)) γⱼ) / T), with no small-sample correction at a horizon of one month.

    With overlap that alone rejects a true null about one time in five. It is then widened, so that a t beyond 1.96
    still means p < 0.05 (Imbens and Kolesár 2016).
    """
    lags, centred = newey_west_lags(len(series), horizon), series - series.mean()
    total = (centred**2).sum()
    for lag in range(1, lags + 1):
        total += 2 * (1 - lag / (lags + 1)) * (centred[lag:] * centred[:-lag]).sum()
    # Bartlett weights rule out a negative total, but rounding does not.
    return widening(len(series), horizon) * math.sqrt(max(total, 0)) / len(series)


def widening(months: int, horizon: int) -> float:
    """What the plain Newey-West standard error is multiplied by."""
    if horizon == 1 or months == 1:
        return 1.0
    # Imported where it is used, since every command loads this module and SciPy takes a while.
    from scipy.special import ndtri, stdtrit

    share, freedom = _small_sample(months, horizon)
    return float(stdtrit(freedom, LEVEL / 2) / ndtri(LEVEL / 2)) / math.sqrt(share)


@lru_cache(maxsize=1024)
def _small_sample(months: int, horizon: int) -> tuple[float, float]:
    """The share of the true variance that Newey-West's estimate recovers on average, and its degrees of freedom.

    The estimate is a quadratic form in the series. Both follow from its first two moments, if the series is a moving
    sum of `horizon` independent shocks (Bell and McCaffrey 2002).
    """
    apart = np.abs(np.subtract.outer(np.arange(months), np.arange(months)))
    weights = np.maximum(1 - apart / (newey_west_lags(months, horizon) + 1), 0)
    weights -= weights.mean(axis=0)
    weights -= weights.mean(axis=1, keepdims=True)
    overlap = np.maximum(1 - apart / horizon, 0)
    with one_blas_thread():
        form = weights if horizon == 1 else weights @ overlap
    return float(form.trace() / overlap.sum()), float(form.trace() ** 2 / (form * form.T).sum())


def upper_tail(t: float, months: int, horizon: int) -> float:
    """The chance of a Newey-West t above this one when the true mean is zero. It allows for a short sample."""
    from scipy.special import stdtr

    share, freedom = _small_sample(months, horizon)
    return float(stdtr(freedom, -t * widening(months, horizon) * math.sqrt(share)))


class MeanTest(NamedTuple):
    mean: float | None
    t: float | None
    p: float | None
    """Two-sided."""


def mean_test(series: Doubles, horizon: int = 1) -> MeanTest:
    """Whether a monthly series has a mean of zero. Months that are NaN are left out."""
    if not len(series := series[~np.isnan(series)]):
        return MeanTest(None, None, None)
    mean, error = float(series.mean()), newey_west_standard_error(series, horizon)
    if error <= NO_VARIATION_TOLERANCE * abs(mean):
        return MeanTest(mean, None, None)
    return MeanTest(mean, mean / error, 2 * upper_tail(abs(mean / error), len(series), horizon))


# The statistic has no scale, so without this it would call a float32 copy of a forecast better or worse.
SAME_LOSS_TOLERANCE = 1e-6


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
    return mean_test(difference, horizon).t


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """The k-th smallest of m is multiplied by m − k + 1, and never falls below the one before it."""
    ascending = sorted((p, position) for position, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    floor = 0.0
    for rank, (p, position) in enumerate(ascending):
        adjusted[position] = floor = max(floor, min(1.0, p * (len(ascending) - rank)))
    return adjusted
