"""Compiled loops of the fast paths. Trees are heaps: node k's children are 2k + 1 and 2k + 2."""

from typing import Any

import numpy as np
from numba import uint32
from numpy.typing import NDArray

from premia_schemas.arrays import Doubles, Floats, Integers
from premia_schemas.compiled import inner_kernel, kernel


@kernel
def move_and_rectify(layer: Floats, weights: Floats, gaps: Floats, moved: Floats) -> None:
    """moved[c] = relu(layer + weights[c] ⊗ gaps[c]), where `layer` is units × rows."""
    for changed in range(len(gaps)):
        gap = gaps[changed]
        for unit in range(len(layer)):
            weight, before, after = weights[changed, unit], layer[unit], moved[changed, unit]
            for row in range(len(gap)):
                value = before[row] + weight * gap[row]
                after[row] = value if value > 0 else np.float32(0)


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


@inner_kernel
def _add_leaf(
    leaf: int, slots: Integers, value: Doubles, cover: Doubles, rule: Doubles, room: Any, table: Doubles
) -> None:
    """Adds a leaf's share of the SHAP values, by level, for every pattern of turns that a row might take on its path.

    With z_i the share of training rows that feature i lets through to the leaf, and o_i 1 if it lets the row
    through, φ_i = value × (o_i − z_i) ∫₀¹ Π_(k≠i) (z_k + t (o_k − z_k)) dt, which Gauss's `rule` gets exactly.
    """
    (depth, patterns), (shares, turns, products) = table.shape, room
    for level in range(depth):
        shares[level], turns[level] = 1.0, 0
    node, own = leaf, leaf - (patterns - 1)
    for level in range(depth - 1, -1, -1):
        parent = (node - 1) // 2
        shares[slots[level]] *= cover[node] / cover[parent]
        turns[slots[level]] |= 1 << (depth - 1 - level)
        node = parent
    for point in range(rule.shape[1]):
        t = rule[0, point]
        products[:] = rule[1, point] * value[leaf]
        for level in range(depth):
            stopped, bits = shares[level] * (1 - t), turns[level]
            for pattern in range(patterns):
                products[pattern] *= stopped if (pattern ^ own) & bits else stopped + t
        for level in range(depth):
            stopped, passed, bits = -1 / (1 - t), (1 - shares[level]) / (shares[level] * (1 - t) + t), turns[level]
            for pattern in range(patterns):
                table[level, pattern] += products[pattern] * (stopped if (pattern ^ own) & bits else passed)


@kernel
def add_tree_shap(
    predictors: Floats,
    feature: Integers,
    threshold: Floats,
    value: Doubles,
    cover: Doubles,
    depth: int,
    rule: Doubles,
    sums: Doubles,
) -> None:
    """Path-dependent TreeSHAP. `predictors` and `sums` have a row for each predictor.

    What two sibling leaves add depends only on which way a row would turn at the nodes above them. There are
    2^depth such patterns, so all are worked out together, and the rows look theirs up.
    """
    rows, inner = predictors.shape[1], feature.shape[1]
    turns = np.zeros((depth + 1, rows), np.uint16)
    table, path, slots = np.empty((depth, inner + 1)), np.empty(depth, np.int64), np.empty(depth, np.int64)
    room = np.empty(depth), np.empty(depth, np.int64), np.empty(inner + 1)
    for tree in range(len(feature)):
        split, worth, reached = feature[tree], value[tree], cover[tree]
        for level in range(depth):
            path[level] = -1
        for last in range(inner // 2, inner):
            if reached[last] == 0:
                continue
            for level in range(depth):
                node = ((last + 1) >> (depth - 1 - level)) - 1
                if path[level] != node:
                    path[level], column, cut = node, predictors[split[node]], threshold[tree, node]
                    above, here = turns[level], turns[level + 1]
                    for i in range(rows):
                        here[i] = 2 * above[i] + (column[i] >= cut)
                # A feature that is split on twice is one player, in the slot of its first level.
                slots[level] = 0
                while split[path[slots[level]]] != split[node]:
                    slots[level] += 1
            table[:] = 0
            for leaf in range(2 * last + 1, 2 * last + 3):
                if reached[leaf] > 0:
                    _add_leaf(leaf, slots, worth, reached, rule, room, table)
            patterns = turns[depth]
            for level in range(depth):
                totals, phi = sums[split[path[level]]], table[level]
                for i in range(rows):
                    totals[i] += phi[patterns[i]]
