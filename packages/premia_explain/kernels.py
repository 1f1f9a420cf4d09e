"""Compiled loops of the fast paths. Trees are heaps: node k's children are 2k + 1 and 2k + 2."""

from typing import Any

import numpy as np
from numba import uint64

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
                after[row] = _relu(before[row] + weight * gap[row])


@inner_kernel
def add_unit_shifts(layer: Floats, weights: Floats, outputs: Floats, gaps: Floats, shifts: Floats) -> None:
    """shifts[c] += outputs · (relu(layer + weights[c] ⊗ gaps[c]) − relu(layer)), skipping the weights that are zero."""
    for unit in range(len(layer)):
        before, output = layer[unit], outputs[unit]
        for changed in range(len(gaps)):
            weight, gap, shift = weights[changed, unit], gaps[changed], shifts[changed]
            for row in range(len(gap) if weight else 0):
                shift[row] += output * (_relu(before[row] + weight * gap[row]) - _relu(before[row]))


@kernel
def add_unit_shap(
    origin: Floats, weights: Floats, outputs: Floats, gaps: Floats, orders: Integers, sums: Doubles
) -> None:
    """For one hidden layer, whose sums begin at `origin`: adds what each predictor's step gains, in each order and in
    its reverse. The forecast is a sum over units, so each unit takes only the steps of the predictors that it reads."""
    rows = gaps.shape[1]
    forth, back, gains = np.empty(rows, np.float32), np.empty(rows, np.float32), np.zeros(gaps.shape, np.float32)
    for order in orders:
        for unit in range(len(origin)):
            read, output = order[weights[unit][order] != 0], outputs[unit]
            for row in range(rows):
                forth[row] = back[row] = origin[unit, row]
            for predictor in read:
                weight, gap = weights[unit, predictor], gaps[predictor]
                for row in range(rows):
                    back[row] += weight * gap[row]
            for predictor in read:
                weight, gap, gain = weights[unit, predictor], gaps[predictor], gains[predictor]
                for row in range(rows):
                    before, move = _relu(forth[row]) - _relu(back[row]), weight * gap[row]
                    forth[row], back[row] = forth[row] + move, back[row] - move
                    gain[row] += output * (_relu(forth[row]) - _relu(back[row]) - before)
        for predictor in order:
            for row in range(rows):
                sums[predictor, row] += gains[predictor, row]
                gains[predictor, row] = 0


@inner_kernel
def _relu(value: np.float32) -> np.float32:
    return value if value > 0 else np.float32(0)


@inner_kernel
def add_tree_shifts(
    columns: Floats, state: Floats, steps: Integers, cuts: Floats, leaves: Floats, worths: Floats, shifts: Floats
) -> None:
    """Adds how a block of one month's forecasts move when each variable in turn is altered. Its rows are the last axis.

    A step works out what a node is worth to every row, from its children's worths. It names lines of `worths` for
    the node and its children, or -1 where those are `leaves`; a column and an element of the state to split on; and, at
    the first node on a path that splits on the altered variable, that variable and the node's usual line.

    Line 0 is the usual root. No two of a tree's leaves are equal, so a row reaches the nodes that are worth what it is.
    """
    rows = columns.shape[1]
    for step in range(len(steps)):
        node, left, right = uint64(steps[step, 0]), steps[step, 1], steps[step, 2]
        column, multiplier, cut = columns[uint64(steps[step, 3])], state[uint64(steps[step, 4])], cuts[step]
        if left < 0:
            low, high = leaves[step, 0], leaves[step, 1]
            for i in range(rows):
                worths[node, i] = high if column[i] * multiplier >= cut else low
        else:
            for i in range(rows):
                low, high = worths[uint64(left), i], worths[uint64(right), i]
                worths[node, i] = high if column[i] * multiplier >= cut else low
        if steps[step, 5] >= 0:
            shift, usual = shifts[steps[step, 5]], worths[steps[step, 6]]
            for i in range(rows):
                move = worths[node, i] - usual[i]
                shift[i] += move if usual[i] == worths[0, i] else np.float32(0)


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
