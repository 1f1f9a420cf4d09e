"""Compiled TreeSHAP, for trees stored as heaps: node k's children are 2k + 1 and 2k + 2."""

import numpy as np

from premia_models.compiled import kernel
from premia_schemas.arrays import Doubles, Floats, Integers


@kernel
def _add_leaf(
    leaf: int, turns: int, slots: Integers, value: Doubles, cover: Doubles, rule: Doubles, room: Doubles, phi: Doubles
) -> None:
    """Adds a leaf's share of the SHAP values, by level, for rows that would take these turns on its path.

    With z_i the share of training rows that feature i lets through to the leaf, and o_i 1 if it lets the row
    through, φ_i = value × (o_i − z_i) ∫₀¹ Π_(k≠i) (z_k + t (o_k − z_k)) dt, which Gauss's `rule` gets exactly.
    """
    depth, shares, passes = len(phi), room[0], room[1]
    for level in range(depth):
        shares[level] = passes[level] = 1.0
    node = leaf
    for level in range(depth - 1, -1, -1):
        parent = (node - 1) // 2
        shares[slots[level]] *= cover[node] / cover[parent]
        if (turns >> (depth - 1 - level)) & 1 == node & 1:
            passes[slots[level]] = 0.0
        node = parent
    for point in range(rule.shape[1]):
        t, product = rule[0, point], rule[1, point] * value[leaf]
        for level in range(depth):
            product *= shares[level] + t * (passes[level] - shares[level])
        for level in range(depth):
            gap = passes[level] - shares[level]
            phi[level] += product * gap / (shares[level] + t * gap)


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
    2^depth such patterns, so each is worked out when first met, and looked up afterwards.
    """
    rows, inner = predictors.shape[1], feature.shape[1]
    turns = np.zeros((depth + 1, rows), np.uint16)
    table, known = np.empty((inner + 1, depth)), np.empty(inner + 1, np.bool_)
    path, slots, room = np.empty(depth, np.int64), np.empty(depth, np.int64), np.empty((2, depth))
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
            patterns = turns[depth]
            for pattern in range(len(known)):
                known[pattern] = False
            for i in range(rows):
                if not known[patterns[i]]:
                    known[patterns[i]], phi = True, table[patterns[i]]
                    for level in range(depth):
                        phi[level] = 0.0
                    for leaf in range(2 * last + 1, 2 * last + 3):
                        if reached[leaf] > 0:
                            _add_leaf(leaf, np.int64(patterns[i]), slots, worth, reached, rule, room, phi)
            for level in range(depth):
                own = sums[split[path[level]]]
                for i in range(rows):
                    own[i] += table[patterns[i], level]
