"""Shifts of forests and boosted trees."""

import numpy as np
from numpy.typing import NDArray

from premia_features.design import Design
from premia_features.threads import in_threads
from premia_models.trees.forecaster import Trees
from premia_schemas.arrays import Floats

_BLOCK_ROWS = 1024


def tree_shifts(trees: Trees, design: Design, other: Design, shifts: Floats) -> None:
    from premia_explain.importance.tree_kernel import add_tree_shifts

    nodes, value, width = _describe_nodes(trees, design), trees.value.astype(np.float32), design.panel.width
    states, dummies = np.stack([design.state, other.state], axis=2), np.arange(len(design.industries))

    def shift(blocks: list[tuple[int, slice]]) -> None:
        for month, rows in blocks:
            columns = np.empty((rows.stop - rows.start, width + len(dummies), 2), np.float32)
            for side, source in enumerate((design, other)):
                columns[:, :width, side] = source.panel.characteristics[rows]
                columns[:, width:, side] = source.dummy[rows, None] == dummies
            own = np.zeros((len(columns), len(shifts)), np.float32)
            add_tree_shifts(columns, states[month], nodes, trees.threshold, value, trees.depth, own)
            shifts[:, rows] = own.T

    in_threads(shift, design.tasks(_BLOCK_ROWS))


def _describe_nodes(trees: Trees, design: Design) -> NDArray[np.uint32]:
    """As `add_tree_shifts` takes them."""
    width, is_dummy = design.panel.width, trees.feature >= design.interactions
    column = np.where(is_dummy, width + trees.feature - design.interactions, trees.feature % width)
    element = np.where(is_dummy, 0, trees.feature // width)
    industry = width + design.state.shape[1] - 1
    # The state's first element is always 1, and belongs to no variable.
    variables = np.stack([np.where(is_dummy, industry, column), np.where(element, width + element - 1, industry + 1)])
    same_above = np.zeros_like(variables)
    for level in range(trees.depth - 1):
        below = np.arange(2 ** (level + 1) - 1, trees.feature.shape[1])
        ancestors = ((below + 1) >> (np.log2(below + 1).astype(int) - level)) - 1
        same_above[..., below] |= (variables[..., below] == variables[..., ancestors]) << level
    return np.stack([column, element, *variables, *same_above], axis=2).astype(np.uint32)
