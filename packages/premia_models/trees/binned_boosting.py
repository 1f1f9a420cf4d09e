"""Boosting with no penalties, on the histogram grower."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from premia_features.design import Design
from premia_models.contract import Influence
from premia_models.device import on_gpu
from premia_models.trees.bins import BINS, bin_design
from premia_models.trees.forecaster import Trees
from premia_models.trees.growing import EVERY_CUT, Tree, add_trees, as_trees, grow_tree, room_for_places
from premia_models.trees.histograms import changes, histograms, sample_of
from premia_models.trees.rounds import Booster

# Folding a month's histograms costs as much as counting about this many rows of the dense design.
_FACTORED_FROM = 100
_WEIGHT_BITS = 30


def plain_boosting(training: Design, seed: int, influence: Influence | None) -> Booster[Any]:
    """Only XGBoost can use a GPU."""
    if not on_gpu():
        return BinnedBoosting(training, seed, influence)
    from premia_models.trees.boosting import XGBoosting

    return XGBoosting(training, seed, influence)


class BinnedBoosting(Booster[list[Tree]]):
    """Of XGBoost's settings, it knows `depth`, `eta` and `min_child_weight`."""

    def __init__(self, training: Design, seed: int, influence: Influence | None = None) -> None:
        super().__init__(training, influence)
        self._bins = bin_design(training, np.random.default_rng(seed), _FACTORED_FROM)
        self._unit = 1 if training.panel.weights is None else 2**_WEIGHT_BITS // (len(training) + 1) - 1
        self._weights = np.ceil(self._unit * training.panel.weighted(np.ones(len(training)))).astype(np.uint32)

    def grow(self, settings: dict[str, Any], trees: int) -> Iterator[list[Tree]]:
        """A constant taken off every error moves no split. `level` is one that follows each tree's largest leaf, so
        that leaf's rows stay as they were, and the root's histograms are updated from the other rows alone."""
        bins, depth, least_leaf = self._bins, settings["depth"], float(settings.get("min_child_weight", 1) * self._unit)
        errors, inputs, places = self._target - self._mean, np.arange(len(bins.column)), room_for_places(depth)
        counted, root = np.zeros(np.count_nonzero(self._weights), np.int64), np.zeros((len(inputs), BINS), np.int64)
        leaves, level, grown = slice(2**depth - 1, None), 0.0, []
        for _ in range(trees):
            sample = sample_of(self._influence(errors) if self._influence else errors, self._weights, level)
            root += histograms(bins, changes(sample, counted), inputs)
            split, cut, means, cover = grow_tree(bins, sample, root, depth, inputs[None], EVERY_CUT, least_leaf, 0.0)
            steps = settings["eta"] * (level + means)
            add_trees(bins, 0, len(errors), split[None], cut[None], -steps[None], errors, places)
            level -= steps[leaves][cover[leaves].argmax()]
            grown.append(Tree(split, cut, steps, cover / self._unit))
            yield grown

    def _tree(self, grown: list[Tree], number: int) -> Trees:
        return as_trees(self._bins, [grown[number]])

    def _first(self, grown: list[Tree], trees: int) -> Trees:
        return as_trees(self._bins, grown[:trees]).plus(self._mean)
