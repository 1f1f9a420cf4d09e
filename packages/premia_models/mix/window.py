"""What every learner of `mix` is fitted on: steadied returns, a few dozen inputs, and folds of months."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from premia_features.design import Design
from premia_features.past import typical_size
from premia_models.losses.factor_noise import FactorNoise
from premia_models.screened.screen import screen_scores
from premia_models.volatility import month_medians, relative_volatility
from premia_schemas.arrays import Doubles, Floats, Integers, Mask

# In the stock's own expected deviations. It is there for bad ticks: tighter clipping cuts into real, skewed returns.
_CLIP = 14
_DEVIATIONS_IN_A_STANDARD_ONE = 1.4
_MOST_MACRO_PRODUCTS = 8
# Filtered in full, the learners would hardly see a linear premium, or how it comes and goes.
_SHARE_OF_FACTOR_VARIANCE = 0.1
_FOLDS = 4
# Most scores are luck where signals are weak, while a strength is known well.
_STRENGTH_IN_SCREEN, _NO_STRENGTH = 4, 0.1
# A characteristic is tried in full if it is as strong as the twelfth strongest.
_STRONG, _LEAST_PROMISE = 12, 0.1
_SAMPLE_ROWS = 20_000


@dataclass(frozen=True)
class Window:
    unit: float
    """The return that a target of 1 stands for."""
    wide: FactorNoise | None
    """Of the target, with every characteristic, if some are not among `columns`."""
    columns: Integers
    """The characteristics and past signals that trees and units see."""
    narrow: FactorNoise
    """Of the target, with only those."""
    predictors: Integers
    """Their inputs, as places in `design`: each of `columns`, and a few products with macro variables."""
    scores: Doubles
    """Each input's score in the screen, or zero if that is less."""
    promise: Doubles
    """How often to try each input, up to 1. Premiums go with risk, so one that shows neither is seldom tried."""

    @classmethod
    def of(cls, design: Design, most_characteristics: int, with_past: bool) -> Self:
        unit, steady = _steadied(design)
        width = design.panel.width
        wide, columns = None, np.arange(width)
        if width > most_characteristics:
            wide = FactorNoise.of(steady)
            merit = screen_scores(wide)[0] + _STRENGTH_IN_SCREEN * np.log(wide.strengths + _NO_STRENGTH)
            columns = np.sort(np.argsort(-merit, kind="stable")[:most_characteristics])
        past = design.panel.past if with_past else np.empty((0, 0), np.float32)
        columns = np.append(columns, width + np.flatnonzero(np.einsum("ij,ij->j", past, past)))
        # The trees read a characteristic at a time.
        narrow = FactorNoise.of(steady.narrowed(columns, "F", past))
        scores = _scores(narrow)
        products = len(columns) + np.argsort(-scores[len(columns) :], kind="stable")[:_MOST_MACRO_PRODUCTS]
        predictors = np.append(np.arange(len(columns)), products[scores[products] > 0])
        strengths, promise = narrow.strengths[columns < width], np.ones(len(scores))
        promise[: len(strengths)] = strengths / (np.sort(strengths)[-_STRONG:][0] + _NO_STRENGTH)
        promise = np.where(scores > 0, 1, promise.clip(_LEAST_PROMISE, 1))
        return cls(unit, wide, columns, narrow, predictors, scores[predictors], promise[predictors])

    @property
    def design(self) -> Design:
        return self.narrow.design

    @cached_property
    def noise(self) -> FactorNoise:
        """As the learners filter it."""
        return self.noise_times(_SHARE_OF_FACTOR_VARIANCE)

    def noise_times(self, factor: float) -> FactorNoise:
        """With the characteristics' variances times `factor`. The market's move is always taken out in full."""
        return replace(self.narrow, variances=np.append(factor * self.narrow.variances[:-1], 1e3))

    @cached_property
    def folds(self) -> list[range]:
        """Runs of months, with about as many rows each."""
        starts = self.design.panel.starts
        numbers = _FOLDS * (starts[:-1] + starts[1:]) // (2 * starts[-1])
        return [range(*ends) for ends in pairwise([*np.unique(numbers, return_index=True)[1], len(numbers)])]

    def outside(self, fold: range) -> Mask:
        """The months that a fold's learners are fitted on. A lone fold has no others."""
        return ~np.isin(np.arange(len(self.design.state)), fold) | (len(self.folds) == 1)

    def rows_of(self, months: range) -> slice:
        return slice(*self.design.panel.starts[[months.start, months.stop]])

    def inputs(self, month: int, rows: slice) -> Floats:
        """Of some of the month's rows, one line for each of `predictors`."""
        elements, columns = np.divmod(self.predictors, self.design.panel.width)
        inputs: Floats = self.design.panel.characteristics[rows].T[columns] * self.design.state[month, elements, None]
        return inputs

    @cached_property
    def sample(self) -> Floats:
        """The inputs of evenly spaced rows, one column each."""
        every, months = -(-len(self.design) // _SAMPLE_ROWS), enumerate(pairwise(self.design.panel.starts))
        return np.concatenate([self.inputs(month, slice(*bounds, every)).T for month, bounds in months])


@dataclass(frozen=True)
class Forecasts:
    """A learner's, for the rows of its window."""

    held_out: Floats
    """Each from the fit that did not see the row's fold."""
    averaged: Floats
    """From the mean of all the folds' fits, which is the model."""


def _scores(noise: FactorNoise) -> Doubles:
    """Of each characteristic, and then of their products with the macro variables."""
    alone, products = screen_scores(noise)
    # The characteristics that pass are few, so luck gives less among their products.
    passed = alone > 0
    products[:, passed] += 2 * np.log(len(passed) / max(1, passed.sum()))
    return np.append(alone, products).clip(min=0)


def _steadied(design: Design) -> tuple[float, Design]:
    """Returns clipped, demeaned and in units of their usual size, with turbulent months weighted down."""
    panel = design.panel
    centred = panel.returns - panel.by_row(month_medians(panel))
    spreads = np.array([typical_size(centred[start:end]) for start, end in pairwise(panel.starts)])
    usual = float(spreads.mean()) or 1.0
    spread = panel.by_row(spreads.clip(min=usual / 4))
    limit, unit = _CLIP * spread * relative_volatility(panel), _DEVIATIONS_IN_A_STANDARD_ONE * usual
    target = np.clip(centred, -limit, limit) / unit
    return unit, replace(design, panel=panel.with_target(target, panel.weighted(1 / spread)), demeaned=True)
