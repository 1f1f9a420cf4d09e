"""The compiled walk down a sum of trees."""

import numpy as np
from numpy.typing import NDArray

from premia_models.compiled import kernel
from premia_schemas.arrays import Doubles, Floats, Integers

_BLOCK = 256


@kernel
def sum_trees(
    characteristics: Floats,
    dummy: NDArray[np.uint8],
    starts: Integers,
    state: Floats,
    feature: Integers,
    threshold: Floats,
    value: Doubles,
    depth: int,
    sums: Doubles,
) -> None:
    """Adds every tree's value to `sums`, whose rows are the deepest levels in order, ending at `depth`.

    A row goes right when its predictor is at or above the threshold. Predictors are made as needed.
    """
    width = characteristics.shape[1]
    interactions = width * state.shape[1]
    columns, states = (feature % width).astype(np.uint32), (feature // width).astype(np.uint32)
    nodes = np.empty(_BLOCK, np.uint32)
    for month in range(len(state)):
        for start in range(starts[month], starts[month + 1], _BLOCK):
            block = characteristics[start : min(start + _BLOCK, starts[month + 1])]
            for tree in range(len(feature)):
                column, macro, cut, worth = columns[tree], states[tree], threshold[tree], value[tree]
                multipliers, split = state[month], feature[tree]
                nodes[:] = 0
                # Level by level, so that the rows' look-ups overlap instead of waiting on each other.
                for level in range(depth):
                    for i in range(len(block)):
                        node = nodes[i]
                        if split[node] < interactions:
                            predictor = block[i, column[node]] * multipliers[macro[node]]
                        else:
                            predictor = np.float32(dummy[start + i] == split[node] - interactions)
                        nodes[i] = 2 * node + 1 + (predictor >= cut[node])
                    if depth - level <= len(sums):
                        level_sums = sums[len(sums) - depth + level, start:]
                        for i in range(len(block)):
                            level_sums[i] += worth[nodes[i]]
