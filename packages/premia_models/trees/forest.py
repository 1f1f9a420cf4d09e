"""The random forest."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt

from premia_features.design import Design
from premia_features.threads import in_threads
from premia_models.contract import Model, Range, Tuned
from premia_models.device import on_gpu
from premia_models.trees.bins import bin_predictors
from premia_models.trees.forecaster import Depth, Trees
from premia_models.trees.gpu_forest import gpu_forest_grower
from premia_models.tuning.stopping import Checkpoint, least_error
from premia_schemas.errors import FitError
from premia_schemas.section import Section

if TYPE_CHECKING:
    from optuna import Trial


class ForestOptions(Section):
    trees: PositiveInt = 100
    """Trees in the forest."""
    depth: Range[Depth] = (1, 6)
    """Every depth in this range is tried."""
    features_per_split: tuple[PositiveInt, ...] = Field((3, 5, 10, 20, 50), min_length=1)
    """Each of these is tried: how many predictors are drawn at a split."""
    search: Literal["grid", "tpe"] = "grid"
    """With "tpe", only `trials` of those settings are sampled, each with a number of trees up to `trees`."""
    trials: PositiveInt = 20
    """Settings tried by that search."""


def forest_grower(training: Design, seed: int) -> Callable[[int, int, int], Trees]:
    """Bins the training rows once, for a function from (trees, depth, features per split) to a forest."""
    from premia_models.trees.growing_kernels import COUNT_BITS, grow_tree

    weights = training.panel.weights
    if on_gpu() and weights is None:
        return gpu_forest_grower(training, seed)
    if len(training) >> COUNT_BITS:
        raise FitError(f"the forest takes at most {2**COUNT_BITS - 1:,} training rows")
    edges, codes = bin_predictors(training, np.random.default_rng(seed))
    mean, chances = training.target_mean, None if weights is None else weights / weights.sum()
    centred = training.target - mean

    def grow_one(number: int, depth: int, features_per_split: int) -> tuple[NDArray[Any], ...]:
        random = np.random.default_rng([seed, number])
        if chances is None:
            counts = np.bincount(random.integers(len(training), size=len(training)), minlength=len(training))
        else:
            counts = random.multinomial(len(training), chances)
        shuffled = random.random((2**depth - 1, training.predictors)).argsort(axis=1)
        # The finest fixed-point unit at which no sum over this sample can overflow.
        unit = max(float(np.abs(centred) @ counts), 1e-12) / 2 ** (62 - COUNT_BITS)
        target = np.rint(centred / unit).astype(np.int64)
        feature, last_left, value, cover = grow_tree(codes, target, counts, shuffled[:, :features_per_split].copy())
        threshold = np.where(feature < 0, np.float32(np.inf), edges[feature, last_left])
        return feature.clip(min=0), threshold, mean + value * unit, cover

    def grow(trees: int, depth: int, features_per_split: int) -> Trees:
        grown = in_threads(lambda number: grow_one(number, depth, features_per_split), range(trees))
        feature, threshold, value, cover = (np.stack(part) for part in zip(*grown, strict=True))
        return Trees(feature, threshold, value / trees, cover)

    return grow


def _fit(training: Design, validation: Design, options: ForestOptions, seed: int) -> Tuned:
    grow = forest_grower(training, seed)
    shallowest, deepest = options.depth
    counts = sorted({min(count, training.predictors) for count in options.features_per_split})
    if options.search == "tpe":
        return _searched(cache(lambda drawn: grow(options.trees, deepest, drawn)), counts, validation, options, seed)

    def candidates() -> Iterator[Checkpoint[Trees]]:
        for drawn in counts:
            # The top of a deep tree is the shallow tree, so one forest serves every depth.
            forest = grow(options.trees, deepest, drawn)
            for depth, forecasts in enumerate(forest.predict_depths(validation, shallowest), shallowest):
                settings = {"depth": depth, "features_per_split": drawn}
                yield Checkpoint(validation.mean_squared_error(forecasts), forest.cut(depth), settings)

    best = least_error(candidates())
    return Tuned(best.state, best.settings)


def _searched(
    forest: Callable[[int], Trees], counts: list[int], validation: Design, options: ForestOptions, seed: int
) -> Tuned:
    """A smaller forest is the first trees of the largest, so each count of features grows only one."""
    from premia_models.tuning.search import search

    def tried(trial: "Trial") -> Iterator[Checkpoint[Trees]]:
        depth, drawn = (
            trial.suggest_int("depth", *options.depth),
            counts[trial.suggest_int("drawn", 0, len(counts) - 1)],
        )
        trees, whole = trial.suggest_int("trees", max(1, options.trees // 10), options.trees), forest(drawn).cut(depth)
        value = whole.value[:trees] * (options.trees / trees)
        first = Trees(whole.feature[:trees], whole.threshold[:trees], value, whole.cover[:trees])
        settings = {"depth": depth, "features_per_split": drawn, "trees": trees}
        yield Checkpoint(validation.mean_squared_error(first.predict(validation)), first, settings)

    best = search(tried, options.trials, patience=1, first_pruning=2, seed=seed)
    return Tuned(best.state, best.settings)


def _refit(window: Design, settings: dict[str, Any], options: ForestOptions, seed: int) -> Trees:
    trees = settings.get("trees", options.trees)
    return forest_grower(window, seed)(trees, settings["depth"], settings["features_per_split"])


RF = Model(
    name="rf",
    description="A bootstrap forest, with predictors drawn at each split.",
    options=ForestOptions,
    fit=_fit,
    refit=_refit,
    load=Trees.from_bytes,
    version=2,
    effort=40,
    bytes_a_value=1.2,
)
