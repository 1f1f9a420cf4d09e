"""A circular block bootstrap over months: it keeps a month whole, and neighbouring months together."""

import math

import numpy as np

from premia_schemas.arrays import Doubles, Integers

DRAWS = 2000
SEED = 0
FEWEST_MONTHS = 12
"""With fewer, the resamples are too alike for their spread to mean anything."""


def resampled_months(months: int, horizon: int = 1) -> Integers:
    """DRAWS rows of month positions, in blocks of about months^(1/3), or a horizon. Always the same rows."""
    block = max(round(months ** (1 / 3)), horizon)
    starts = np.random.default_rng(SEED).integers(months, size=(DRAWS, math.ceil(months / block), 1))
    return ((starts + np.arange(block)) % months).reshape(DRAWS, -1)[:, :months]


def r2_interval(
    squared_errors: Doubles, yardstick: Doubles, horizon: int = 1
) -> tuple[float, float] | tuple[None, None]:
    """The 95% percentile interval of 100 (1 − Σ squared_errors / Σ yardstick), from monthly sums."""
    if len(yardstick) < max(FEWEST_MONTHS, 4 * horizon):
        return None, None
    draws = resampled_months(len(yardstick), horizon)
    totals = yardstick[draws].sum(axis=1)
    if not totals.all():
        return None, None
    low, high = np.quantile(100 * (1 - squared_errors[draws].sum(axis=1) / totals), [0.025, 0.975])
    return float(low), float(high)
