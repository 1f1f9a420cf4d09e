"""Boosting in which each tree sees a random share of the months, and a few random cuts of each input."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from premia_features.threads import in_threads
from premia_models.mix.tree_kernels import BINS, NO_SPLIT, add_leaves, gradients, grow
from premia_models.mix.window import Forecasts, Window
from premia_models.trees.forecaster import Trees
from premia_schemas.arrays import Doubles, Floats, Integers

_SHARE_OF_MONTHS = 0.4
_MOST_ROWS_A_TREE = 150_000
_LEAST_LEAF, _LEAF_PENALTY = 30.0, 30.0

Heap = tuple[NDArray[Any], ...]
"""One tree, as the fields of `Trees`."""


@dataclass(frozen=True)
class Growth:
    depth: int
    cuts: int
    """Tried for each input at each node."""
    trees: int
    """For each fold."""
    rate: float
    chances: Doubles
    """With which each input is offered to a tree."""


class Boosting:
    """Bins a window's inputs once, for any number of boosters."""

    def __init__(self, window: Window) -> None:
        self._window, self._inverses, design = window, window.noise.inverses, window.design
        even = np.linspace(-1, 1, BINS + 1)[1:-1]
        # Narrow in the tails, where small groups of stocks earn very different returns.
        levels = (1 + 0.9 * np.sin(even * np.pi / 2) + 0.1 * even) / 2
        self._edges = np.quantile(window.sample, levels, axis=0, method="nearest").T.astype(np.float32)
        self._codes = np.empty((len(window.predictors), len(design)), np.uint8)
        for codes, edges, values in zip(self._codes, self._edges, window.input_columns(), strict=True):
            codes[:] = edges.searchsorted(values, "right")
        self._codes_by_row = self._codes.T.copy()
        self._target = design.target.astype(np.float32)
        self._weights = design.panel.weighted(np.ones(len(design))).astype(np.float32)

    def fit(self, growth: Growth, random: np.random.Generator) -> tuple[Trees, Forecasts]:
        """The mean of one booster for each fold."""
        window = self._window
        months = [np.flatnonzero(window.outside(fold)) for fold in window.folds]
        boosted = in_threads(lambda job: self._boost(growth, *job), zip(months, random.spawn(len(months)), strict=True))
        heaps, forecasts = zip(*boosted, strict=True)
        feature, threshold, value, cover = map(np.stack, zip(*(heap for some in heaps for heap in some), strict=True))
        held_out = np.concatenate(
            [made[window.rows_of(fold)] for made, fold in zip(forecasts, window.folds, strict=True)]
        )
        return Trees(feature, threshold, value / len(months), cover), Forecasts(held_out, np.mean(forecasts, axis=0))

    def _boost(self, growth: Growth, months: Integers, random: np.random.Generator) -> tuple[list[Heap], Floats]:
        share = min(_SHARE_OF_MONTHS, _MOST_ROWS_A_TREE / np.diff(self._window.design.panel.starts)[months].sum())
        count, chances = max(1, round(share * len(months))), growth.chances / growth.chances.sum()
        # Dealt from shuffled packs, so that every month is used equally often.
        dealt = np.concatenate([random.permutation(months) for _ in range(growth.trees * count // len(months) + 1)])
        forecasts, heaps = np.zeros(len(self._target), np.float32), []
        for hand in dealt[: growth.trees * count].reshape(growth.trees, count):
            inputs = np.unique(random.choice(len(chances), 2 * len(chances), p=chances))
            cuts = random.integers(BINS - 1, size=(2**growth.depth - 1, len(inputs), growth.cuts))
            heaps.append(self.add_tree(forecasts, np.sort(hand), inputs, cuts, growth.rate))
        return heaps, forecasts

    def add_tree(self, forecasts: Floats, months: Integers, inputs: Integers, cuts: Integers, rate: float) -> Heap:
        """Fits a tree to these months' filtered errors, and adds it to all rows' `forecasts`."""
        panel = self._window.design.panel
        rows, packed = gradients(
            panel.characteristics.T, self._inverses, panel.starts, months, self._target, forecasts, self._weights
        )
        split, cut, sums, cover = grow(
            self._codes_by_row, self._codes, rows, packed, inputs.astype(np.uint32), cuts, _LEAST_LEAF, _LEAF_PENALTY
        )
        value = rate * sums / (cover + _LEAF_PENALTY)
        add_leaves(self._codes, split, cut, value.astype(np.float32), forecasts)
        threshold = np.where(cut == NO_SPLIT, np.float32(np.inf), self._edges[split, cut.clip(max=BINS - 2)])
        return self._window.predictors[split], threshold, value, cover
