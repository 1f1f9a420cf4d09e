"""The random forest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field, PositiveInt

from premia_features.design import Design
from premia_features.threads import in_threads
from premia_models.contract import Model, Range, Tuned
from premia_models.device import on_gpu
from premia_models.trees.forecaster import Depth, Trees
from premia_models.trees.gpu_forest import gpu_forest_grower
from premia_models.tuning.stopping import Checkpoint, least_error
from premia_schemas.section import Section

if TYPE_CHECKING:
    from optuna import Trial

# A node reads its inputs' tables in every month, however few rows it has there.
_FACTORED_FROM = 1000


class ForestOptions(Section):
    trees: PositiveInt = 100
    """Trees in the forest."""
    depth: Range[Depth] = (1, 6)
    """Every depth in this range is tried."""
    features_per_split: tuple[PositiveInt, ...] = Field((3, 5, 10, 20, 50), min_length=1)
    """Each of these is tried: how many predictors are drawn at a split."""
    pilot_trees: PositiveInt = 50
    """A forest of more than twice this many trees chooses among three or more of those on its first trees alone."""
    search: Literal["grid", "tpe"] = "grid"
    """With "tpe", only `trials` of those settings are sampled, each with a number of trees up to `trees`."""
    trials: PositiveInt = 20
    """Settings tried by that search."""


def forest_grower(training: Design, seed: int) -> Callable[[int, int, Sequence[int]], list[Trees]]:
    """Bins the training rows once, for a function from (trees, depth, counts of features a split) to a forest for each
    count. The forests share their bootstrap samples, and no tree is grown twice."""
    from premia_models.trees.bins import bin_design
    from premia_models.trees.growing import EVERY_CUT, Tree, as_trees, grow_tree
    from premia_models.trees.histograms import bootstrap_repeats, histograms, sample_of

    weights = training.panel.weights
    if on_gpu() and weights is None:
        return gpu_forest_grower(training, seed)
    bins = bin_design(training, np.random.default_rng(seed), _FACTORED_FROM)
    target, mean = training.target, training.target_mean
    chances = None if weights is None else weights / weights.sum()
    grown: dict[tuple[int, int, int], Tree] = {}

    def grow_each(number: int, depth: int, counts: Sequence[int]) -> list[Tree]:
        if wanted := [count for count in counts if (number, depth, count) not in grown]:
            random, rows = np.random.default_rng([seed, number]), len(training)
            if chances is None:
                repeats = bootstrap_repeats(random.integers(rows, size=rows, dtype=np.uint32))
            else:
                repeats = random.multinomial(rows, chances)
            shuffled = random.random((2**depth - 1, training.predictors)).argsort(axis=1)
            sample = sample_of(target, repeats, mean)
            root = histograms(bins, sample, shuffled[0, : max(wanted)])
            for count in wanted:
                own = sample._replace(rows=sample.rows.copy(), packed=sample.packed.copy()) if wanted[1:] else sample
                inputs = shuffled[:, :count].copy()
                grown[number, depth, count] = grow_tree(bins, own, root[:count], depth, inputs, EVERY_CUT, 1.0, 0.0)
        return [grown[number, depth, count] for count in counts]

    def grow(trees: int, depth: int, counts: Sequence[int]) -> list[Trees]:
        by_number = in_threads(lambda number: grow_each(number, depth, counts), range(trees))
        forests = (as_trees(bins, forest) for forest in zip(*by_number, strict=True))
        return [replace(forest, value=(mean + forest.value) / trees) for forest in forests]

    return grow


def _fit(training: Design, validation: Design, options: ForestOptions, seed: int) -> Tuned:
    shallowest, deepest = options.depth
    counts = sorted({min(count, training.predictors) for count in options.features_per_split})
    # The top of a deep tree is the shallow tree, so one forest serves every depth.
    grow = forest_grower(training, seed)
    if options.search == "tpe":
        return _searched(grow(options.trees, deepest, counts), counts, validation, options, seed)

    def candidates(trees: int, counts: list[int]) -> Iterator[Checkpoint[Trees]]:
        for drawn, forest in zip(counts, grow(trees, deepest, counts), strict=True):
            for depth, forecasts in enumerate(forest.predict_depths(validation, shallowest), shallowest):
                settings = {"depth": depth, "features_per_split": drawn}
                yield Checkpoint(validation.mean_squared_error(forecasts), forest.cut(depth), settings)

    # With fewer trees or counts than this, a pilot would save little or nothing.
    if options.trees > 2 * options.pilot_trees and len(counts) > 2:
        counts = [least_error(candidates(options.pilot_trees, counts)).settings["features_per_split"]]
    best = least_error(candidates(options.trees, counts))
    return Tuned(best.state, best.settings)


def _searched(forests: list[Trees], counts: list[int], validation: Design, options: ForestOptions, seed: int) -> Tuned:
    """A smaller forest is the first trees of the largest, so each count of features grows only one."""
    from premia_models.tuning.search import search

    def tried(trial: "Trial") -> Iterator[Checkpoint[Trees]]:
        depth, place = trial.suggest_int("depth", *options.depth), trial.suggest_int("drawn", 0, len(counts) - 1)
        trees, whole = trial.suggest_int("trees", max(1, options.trees // 10), options.trees), forests[place].cut(depth)
        value = whole.value[:trees] * (options.trees / trees)
        first = Trees(whole.feature[:trees], whole.threshold[:trees], value, whole.cover[:trees])
        settings = {"depth": depth, "features_per_split": counts[place], "trees": trees}
        yield Checkpoint(validation.mean_squared_error(first.predict(validation)), first, settings)

    best = search(tried, options.trials, patience=1, first_pruning=2, seed=seed)
    return Tuned(best.state, best.settings)


def _refit(window: Design, settings: dict[str, Any], options: ForestOptions, seed: int) -> Trees:
    trees = settings.get("trees", options.trees)
    return forest_grower(window, seed)(trees, settings["depth"], [settings["features_per_split"]])[0]


RF = Model(
    name="rf",
    description="A bootstrap forest, with predictors drawn at each split.",
    options=ForestOptions,
    fit=_fit,
    refit=_refit,
    load=Trees.from_bytes,
    version=3,
    effort=20,
    bytes_a_value=0.4,
)
