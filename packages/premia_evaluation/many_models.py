"""Tests that allow for many models having been compared, and the test of a model against one nested in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np

from premia_evaluation.inference import mean_test, upper_tail
from premia_evaluation.r2 import can_resample, resampled_months
from premia_evaluation.scored_rows import ScoredRows, run_starts
from premia_schemas.arrays import Doubles


@dataclass(frozen=True)
class PairStatistics:
    """Every pair of models, in the order of `itertools.combinations`, on the scale of a standard normal."""

    models: int
    observed: Doubles
    """Positive when the pair's first has the higher mean."""
    draws: Doubles
    """Bootstrap draws by pairs: what chance alone would give."""

    @classmethod
    def of(cls, monthly: Sequence[Doubles], statistics: Sequence[float | None], horizon: int) -> Self | None:
        """From each model's series and each pair's Newey-West t. None with too few months, or a pair with no t.

        A bootstrap of few blocks understates a t's spread. So each t gives way to the normal value with the same
        p, and the draws say only how the pairs move together.
        """
        from scipy.special import ndtri

        months, known = len(monthly[0]), [t for t in statistics if t is not None]
        if not can_resample(months, horizon) or len(known) < len(statistics):
            return None
        drawn = resampled_months(months, horizon)
        means = np.column_stack([series[drawn].mean(axis=1) - series.mean() for series in monthly])
        first, second = np.triu_indices(len(monthly), 1)
        draws = means[:, first] - means[:, second]
        spread = np.sqrt((draws**2).mean(axis=0))
        observed = [-np.sign(t) * ndtri(upper_tail(abs(t), months, horizon)) if t else 0.0 for t in known]
        return cls(len(monthly), np.array(observed), draws / np.where(spread > 0, spread, 1))

    @cached_property
    def romano_wolf(self) -> list[float]:
        """Each pair's two-sided p, adjusted for all the pairs (Romano and Wolf 2005)."""
        return [float(p) for p in step_down(np.abs(self.observed), np.abs(self.draws))]

    @cached_property
    def confidence_set(self) -> list[float]:
        """Each model's p for having the lowest mean, by the range statistic (Hansen, Lunde and Nason 2011)."""
        first, second = np.triu_indices(self.models, 1)
        p, kept, highest = [1.0] * self.models, np.ones(self.models, bool), 0.0
        while kept.sum() > 1:
            pairs = np.flatnonzero(kept[first] & kept[second])
            widest = pairs[np.abs(self.observed[pairs]).argmax()]
            by_chance = np.abs(self.draws[:, pairs]).max(axis=1) >= abs(self.observed[widest])
            worst = first[widest] if self.observed[widest] > 0 else second[widest]
            p[worst] = highest = max(highest, float(by_chance.mean()))
            kept[worst] = False
        return p


def step_down(observed: Doubles, draws: Doubles) -> Doubles:
    """Each statistic meets the largest draw among itself and the smaller ones, and p never falls along the way."""
    ascending = np.argsort(observed, kind="stable")
    by_chance = (np.maximum.accumulate(draws[:, ascending], axis=1) >= observed[ascending]).mean(axis=0)
    p = np.empty(len(observed))
    p[ascending] = np.maximum.accumulate(by_chance[::-1])[::-1]
    return p


def pair_t_statistics(monthly: Sequence[Doubles], horizon: int = 1) -> list[float | None]:
    """Of the first series less the second, for every pair. Two that are the same have 0."""
    return [0.0 if np.array_equal(a, b) else mean_test(a - b, horizon).t for a, b in combinations(monthly, 2)]


def clark_west(rows: ScoredRows, smaller: str, larger: str, horizon: int) -> tuple[float | None, float | None]:
    """The t of the monthly mean of 2(r − a)(b − a), and its one-sided p (Clark and West 2007).

    A larger model with no skill loses to the one nested in it, by the noise of its extra estimates. This adds that
    noise back, so it asks whether b holds any information, and not whether b is the better forecast.
    """
    a, b, starts = rows.forecasts[smaller], rows.forecasts[larger], run_starts(rows.months)
    if np.allclose(a, b, rtol=1e-6, atol=0):
        return 0.0, 1.0
    gains = np.add.reduceat(2 * (rows.returns - a) * (b - a), starts) / np.diff(starts, append=len(a))
    t = mean_test(gains, horizon).t
    return t, None if t is None else upper_tail(t, len(gains), horizon)
