"""Compiled loops that grow a tree. A tree is stored as a heap: node k's children are 2k + 1 and 2k + 2.

Indices are cast to unsigned so that numba leaves out its test for negative ones.
"""

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from premia_models.compiled import kernel
from premia_schemas.arrays import Doubles, Floats, Integers

Codes = NDArray[np.uint8]

BINS = 256
# One integer carries a row's bootstrap count in its low bits and count × return above them, so a
# histogram needs a single exact addition for each row.
COUNT_BITS = 26
_COUNT_MASK = (1 << COUNT_BITS) - 1


@kernel
def bin_predictor(values: Floats, starts: Integers, state: Floats, edges: Floats, codes: Codes) -> None:
    """codes[i] = how many of the BINS - 1 sorted `edges` are at or below values[i] × its month's state."""
    for month in range(len(state)):
        for row in range(uint64(starts[month]), uint64(starts[month + 1])):
            value = values[row] * state[month]
            code, step = 0, BINS // 2
            for _ in range(8):
                code += step * (value >= edges[uint64(code + step - 1)])
                step //= 2
            codes[row] = code


@kernel
def _histograms(codes: Codes, features: Integers, rows: NDArray[np.uint32], packed: Integers) -> Integers:
    sums = np.zeros((len(features), BINS), np.int64)
    together = len(features) - len(features) % 4
    # Four features a pass share the loads of the row and its weight, and hide each other's latency.
    for k in range(0, together, 4):
        a, b, c, d = (
            codes[features[k]],
            codes[features[k + 1]],
            codes[features[k + 2]],
            codes[features[k + 3]],
        )
        sums_a, sums_b, sums_c, sums_d = sums[k], sums[k + 1], sums[k + 2], sums[k + 3]
        for i in range(len(rows)):
            row, weight = rows[i], packed[i]
            sums_a[a[row]] += weight
            sums_b[b[row]] += weight
            sums_c[c[row]] += weight
            sums_d[d[row]] += weight
    for k in range(together, len(features)):
        a, sums_a = codes[features[k]], sums[k]
        for i in range(len(rows)):
            sums_a[a[rows[i]]] += packed[i]
    return sums


@kernel
def _best_split(sums: Integers, total: int) -> tuple[int, int, int]:
    """(histogram, last bin on the left, packed sum on the left); histogram -1 if nothing lowers the error."""
    best_score = float(total >> COUNT_BITS) ** 2 / (total & _COUNT_MASK)
    best = (-1, 0, 0)
    for k in range(len(sums)):
        left = 0
        for code in range(BINS - 1):
            left += sums[k, code]
            right = total - left
            if sums[k, code] != 0 and right & _COUNT_MASK:
                score = float(left >> COUNT_BITS) ** 2 / (left & _COUNT_MASK)
                score += float(right >> COUNT_BITS) ** 2 / (right & _COUNT_MASK)
                if score > best_score:
                    best_score, best = score, (k, code, left)
    return best


@kernel
def grow_tree(
    codes: Codes, target: Integers, counts: Integers, candidates: Integers
) -> tuple[Integers, Integers, Doubles, Doubles]:
    """A regression tree on the rows drawn `counts` times, trying `candidates[k]` at inner node k.

    Returns each inner node's feature (-1 for none) and last bin on the left, and every node's mean and rows.
    """
    inner = len(candidates)
    feature, last_left = np.full(inner, -1), np.zeros(inner, np.int64)
    first, end = np.zeros(2 * inner + 1, np.int64), np.zeros(2 * inner + 1, np.int64)
    totals = np.zeros(2 * inner + 1, np.int64)
    rows, packed = np.empty(len(target), np.uint32), np.empty(len(target), np.int64)
    drawn = 0
    for row in range(len(target)):
        rows[drawn], packed[drawn] = row, counts[row] * ((target[row] << COUNT_BITS) + 1)
        drawn += counts[row] > 0
    end[0], totals[0] = drawn, packed[:drawn].sum()
    right_rows, right_packed = np.empty_like(rows[:drawn]), np.empty_like(packed[:drawn])

    for node in range(inner):
        left, right = 2 * node + 1, 2 * node + 2
        totals[left] = totals[node]
        if end[node] - first[node] < 2:
            continue
        node_rows, node_packed = rows[first[node] : end[node]], packed[first[node] : end[node]]
        k, code, total = _best_split(_histograms(codes, candidates[node], node_rows, node_packed), totals[node])
        if k < 0:
            continue
        feature[node], last_left[node] = candidates[node, k], code
        totals[left], totals[right] = total, totals[node] - total
        if left >= inner:
            continue
        # A stable partition with no branches keeps the rows in memory order.
        column, lefts, rights = codes[feature[node]], 0, 0
        for i in range(len(node_rows)):
            moved, weight = node_rows[i], node_packed[i]
            node_rows[uint64(lefts)], node_packed[uint64(lefts)] = moved, weight
            right_rows[uint64(rights)], right_packed[uint64(rights)] = moved, weight
            lefts += column[moved] <= code
            rights = i + 1 - lefts
        for i in range(rights):
            node_rows[uint64(lefts + i)], node_packed[uint64(lefts + i)] = right_rows[i], right_packed[i]
        first[left], end[left] = first[node], first[node] + lefts
        first[right], end[right] = end[left], end[node]
    cover = (totals & _COUNT_MASK).astype(np.float64)
    return feature, last_left, (totals >> COUNT_BITS) / np.maximum(cover, 1), cover
