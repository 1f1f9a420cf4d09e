"""The compiled walk down a sum of trees."""

import numpy as np
from numpy.typing import NDArray

from premia_schemas.arrays import Doubles, Floats, Integers
from premia_schemas.compiled import kernel

_BLOCK, _LANES = 256, 64
# A level with no more nodes is taken a node at a time, which compiles to vector instructions.
_FEW_NODES = 16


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
    # A dummy is a further column, times the state's first element, which is 1.
    columns, elements = np.empty(feature.shape, np.uint32), np.empty(feature.shape, np.uint32)
    used = np.zeros(width + 256, np.bool_)
    for tree, node in np.ndindex(feature.shape):
        predictor = feature[tree, node]
        is_dummy = predictor >= interactions
        element, column = (0, width + predictor - interactions) if is_dummy else divmod(predictor, width)
        elements[tree, node], columns[tree, node], used[column] = element, column, True
    wanted = np.flatnonzero(used)
    values, nodes = np.zeros((wanted[-1] + 1, _BLOCK), np.float32), np.empty(_BLOCK, np.uint32)

    for month in range(len(state)):
        multipliers = state[month]
        for start in range(starts[month], starts[month + 1], _BLOCK):
            size = min(_BLOCK, starts[month + 1] - start)
            padded, block, industries = -(-size // _LANES) * _LANES, characteristics[start:], dummy[start:]
            for column in wanted:
                if column < width:
                    for i in range(size):
                        values[np.uint64(column), i] = block[i, np.uint64(column)]
                else:
                    for i in range(size):
                        values[np.uint64(column), i] = industries[i] == column - width
            for tree in range(len(feature)):
                source, macro, cut, worth = columns[tree], elements[tree], threshold[tree], value[tree]
                nodes[:] = 0
                for level in range(depth):
                    if 2**level <= _FEW_NODES:
                        for node in range(2**level - 1, 2 ** (level + 1) - 1):
                            line, multiplier, least = values[source[node]], multipliers[macro[node]], cut[node]
                            here, left, right = np.uint32(node), np.uint32(2 * node + 1), np.uint32(2 * node + 2)
                            for i in range(padded):
                                child = right if line[i] * multiplier >= least else left
                                nodes[i] = child if nodes[i] == here else nodes[i]
                    else:
                        for i in range(size):
                            here = nodes[i]
                            nodes[i] = 2 * here + 1 + (values[source[here], i] * multipliers[macro[here]] >= cut[here])
                    if depth - level <= len(sums):
                        level_sums = sums[len(sums) - depth + level, start:]
                        for i in range(size):
                            level_sums[i] += worth[nodes[i]]
