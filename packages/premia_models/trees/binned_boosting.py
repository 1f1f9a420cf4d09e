"""Boosting with no penalties, on the histogram grower."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from premia_features.design import Design
from premia_models.contract import Influence, Tuned
from premia_models.device import on_gpu
from premia_models.trees.bins import bin_design
from premia_models.trees.forecaster import Trees
from premia_models.trees.growing import EVERY_CUT, Tree, add_trees, as_trees, grow_tree, room_for_places, sample_of
from premia_models.tuning.stopping import Checkpoint
from premia_schemas.arrays import Doubles

if TYPE_CHECKING:
    from premia_models.trees.boosting import XGBoosting

# Folding a month's histograms costs as much as counting about this many rows of the dense design.
_FACTORED_FROM = 100
_WEIGHT_BITS = 30


def plain_boosting(training: Design, seed: int, influence: Influence | None) -> "BinnedBoosting | XGBoosting":
    """Only XGBoost can use a GPU."""
    if not on_gpu():
        return BinnedBoosting(training, seed, influence)
    from premia_models.trees.boosting import XGBoosting

    return XGBoosting(training, seed, influence)


class BinnedBoosting:
    """Grows boosters on one training window, each in the thread that asks for it.

    Its methods are `XGBoosting`'s. Of the settings, it knows `depth`, `eta` and `min_child_weight`.
    """

    def __init__(self, training: Design, seed: int, influence: Influence | None = None) -> None:
        self._bins = bin_design(training, np.random.default_rng(seed), _FACTORED_FROM)
        self._target, self._mean, self._influence = training.target, training.target_mean, influence
        self._unit = 1 if training.panel.weights is None else 2**_WEIGHT_BITS // (len(training) + 1) - 1
        self._weights = np.ceil(self._unit * training.panel.weighted(np.ones(len(training)))).astype(np.uint32)

    def _grow(self, settings: dict[str, Any], trees: int) -> Iterator[Tree]:
        bins, depth, least_leaf = self._bins, settings["depth"], settings.get("min_child_weight", 1) * self._unit
        errors, inputs, places = self._target - self._mean, np.arange(len(bins.column))[None], room_for_places(depth)
        for _ in range(trees):
            sample = sample_of(self._influence(errors) if self._influence else errors, self._weights)
            split, cut, means, cover = grow_tree(bins, sample, depth, inputs, EVERY_CUT, float(least_leaf), 0.0)
            add_trees(bins, 0, len(errors), split[None], cut[None], -settings["eta"] * means[None], errors, places)
            yield Tree(split, cut, settings["eta"] * means, cover / self._unit)

    def grown(self, settings: dict[str, Any], trees: int) -> Trees:
        return as_trees(self._bins, list(self._grow(settings, trees))).plus(self._mean)

    def rounds(
        self,
        settings: dict[str, Any],
        most: int,
        validation: Design,
        loss: Callable[[Doubles], float] | None = None,
    ) -> Iterator[Checkpoint[Any]]:
        """A checkpoint after each tree. All share one growing list; `trees` says how much is theirs."""
        forecasts, grown = np.full(len(validation), self._mean), []
        for tree in self._grow(settings, most):
            grown.append(tree)
            as_trees(self._bins, [tree]).add_to(forecasts[None], validation, 0, len(validation.state))
            error = (loss or validation.mean_squared_error)(forecasts)
            yield Checkpoint(error, grown, {**settings, "trees": len(grown)})

    def tuned(self, best: Checkpoint[Any]) -> Tuned:
        return Tuned(as_trees(self._bins, best.state[: best.settings["trees"]]).plus(self._mean), best.settings)
