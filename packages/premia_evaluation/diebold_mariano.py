"""Is one forecast more accurate than another? Tested on months, as a month's stocks are not independent."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from premia_evaluation.monthly_sums import MonthlySums
from premia_evaluation.newey_west import newey_west_standard_error
from premia_schemas.arrays import Doubles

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
