"""cuML's forest, turned into the same stored trees as the CPU's."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from premia_features.design import Design
from premia_models.trees.forecaster import Trees
from premia_models.trees.heaps import Nodes, as_heaps

_BINS = 256


def gpu_forest_grower(training: Design, seed: int) -> Callable[[int, int, Sequence[int]], list[Trees]]:
    """cuML takes no blocks, so the GPU holds the whole design: four bytes for each row and predictor."""
    from cuml.ensemble import RandomForestRegressor

    from premia_models.trees.gpu_design import dense_on_gpu

    dense = dense_on_gpu(training, 0, len(training))

    def grow(trees: int, depth: int, features_per_split: int) -> Trees:
        # cuML's own defaults are no limit on depth, every predictor at each split, and 128 bins.
        forest = RandomForestRegressor(
            n_estimators=trees,
            max_depth=depth,
            # It takes the count as a float32 share and truncates, which can lose one. Half a predictor prevents it.
            max_features=min(1.0, (features_per_split + 0.5) / training.predictors),
            n_bins=min(_BINS, len(training)),
            random_state=seed,
        )
        return from_treelite(forest.fit(dense, training.target.astype(np.float32)).as_treelite(), depth)

    return lambda trees, depth, counts: [grow(trees, depth, count) for count in counts]


def from_treelite(forest: Any, depth: int) -> Trees:
    def nodes(number: int) -> Nodes:
        field = forest.get_tree_accessor(number).get_field
        left, right, cover = field("cleft"), field("cright"), field("data_count").astype(float)
        value = field("leaf_value").astype(float) / forest.num_tree
        # Only leaves have values there, and a forest cut short needs the others'. Children follow their parents.
        for node in np.flatnonzero(left >= 0)[::-1]:
            children = [left[node], right[node]]
            value[node] = np.average(value[children], weights=cover[children])
        # Those trees go left at the threshold, and ours go right.
        threshold = field("threshold").astype(np.float32)
        threshold = np.where(threshold > field("threshold"), threshold, np.nextafter(threshold, np.float32(np.inf)))
        return Nodes(left, right, field("split_index"), threshold, value, cover)

    return as_heaps([nodes(number) for number in range(forest.num_tree)], depth)
