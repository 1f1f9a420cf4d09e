"""Compiled re-evaluation of trees with one variable altered. Indices are unsigned, as in the trees' own kernels."""

import numpy as np
from numba import uint32
from numpy.typing import NDArray

from premia_models.compiled import kernel
from premia_schemas.arrays import Floats

Indices = NDArray[np.uint32]

_BLOCK = 128


@kernel
def add_tree_shifts(
    columns: Floats,
    states: Floats,
    nodes: Indices,
    threshold: Floats,
    value: Floats,
    depth: int,
    shifts: Floats,
) -> None:
    """Adds how each row's forecast moves when each variable in turn is altered. All rows are of one month.

    `columns` is rows × columns × 2 and `states` is elements × 2: as they are, then altered. A node splits on a
    column times an element. `nodes[tree, node]` holds those two; their variables; and for each, as bits, the
    levels above that split on the same variable.

    A row leaves its path at the first node where the altered variable turns it the other way. Only those
    detours are walked, level by level and with no branch that depends on the data.
    """
    at, turned = np.empty(_BLOCK, np.uint32), np.empty((_BLOCK, 2), np.uint32)
    detour_row, detour_variable, detour_at = np.empty((3, 2 * depth * _BLOCK + 1), np.uint32)
    for start in range(0, len(columns), _BLOCK):
        block = columns[start : start + _BLOCK]
        for tree in range(len(nodes)):
            about, cuts, worth, detours = nodes[tree], threshold[tree], value[tree], uint32(0)
            at[:], turned[:] = 0, 0
            for level in range(depth):
                for k in range(detours):
                    node, variable = detour_at[k], detour_variable[k]
                    column = block[detour_row[k], about[node, 0], uint32(about[node, 2] == variable)]
                    element = states[about[node, 1], uint32(about[node, 3] == variable)]
                    detour_at[k] = 2 * node + 1 + (column * element >= cuts[node])
                for i in range(len(block)):
                    node = at[i]
                    cut, place, macro = cuts[node], about[node, 0], about[node, 1]
                    right = block[i, place, 0] * states[macro, 0] >= cut
                    at[i] = 2 * node + 1 + right
                    for side in range(2):
                        differs = (block[i, place, 1 - side] * states[macro, side] >= cut) != right
                        leaves = uint32(differs & (turned[i, side] & about[node, 4 + side] == 0))
                        detour_row[detours], detour_variable[detours] = i, about[node, 2 + side]
                        detour_at[detours] = 2 * node + 2 - right
                        turned[i, side] |= leaves << level
                        detours = uint32(detours + leaves)
            for k in range(detours):
                row = detour_row[k]
                shifts[uint32(start + row), detour_variable[k]] += worth[detour_at[k]] - worth[at[row]]
