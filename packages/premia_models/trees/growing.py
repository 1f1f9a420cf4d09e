"""The histogram tree grower. A tree is a heap: node k's children are 2k + 1 and 2k + 2."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from premia_models.trees.bins import BINS, Bins, Codes, aligned
from premia_models.trees.forecaster import Trees
from premia_models.trees.histograms import Indices, Sample, Unsigned, add_rows, columns_of
from premia_schemas.arrays import Doubles, Integers
from premia_schemas.compiled import inner_kernel, kernel

Reals = NDArray[np.floating]

NO_SPLIT = 255
EVERY_CUT = np.arange(BINS - 1).reshape(1, 1, -1)
BLOCK_ROWS = 2048


class Tree(NamedTuple):
    split: Integers
    """Each inner node's input."""
    cut: Codes
    """Its last bin on the left, or `NO_SPLIT`."""
    value: Doubles
    cover: Doubles


def as_trees(bins: Bins, trees: Sequence[Tree]) -> Trees:
    """With thresholds on the design's predictors, in place of bins."""
    split, cut, value, cover = map(np.stack, zip(*trees, strict=True))
    threshold = np.where(cut == NO_SPLIT, np.float32(np.inf), bins.edges[split, cut.clip(max=BINS - 2)])
    return Trees(bins.predictors[split], threshold, value, cover)


@kernel
def grow_tree(
    bins: Bins,
    sample: Sample,
    root: Integers,
    depth: int,
    inputs: Integers,
    cuts: Integers,
    least_leaf: float,
    penalty: float,
) -> Tree:
    """Node n tries `cuts[n, k]` on `inputs[n, k]`; an axis of length 1 serves all. It takes the cut with the largest
    Σ (sum of weighted errors)² / (weight + penalty) over its sides, of those that leave each a weight of `least_leaf`.

    `root` is the sample's `histograms` of `inputs[0]`. A node's value is its sum of weighted errors / (weight +
    penalty), and its cover is its weight.
    """
    inner, periods, mask = 2**depth - 1, len(bins.table), (1 << sample.weight_bits) - 1
    split, cut, totals = np.zeros(inner, np.int64), np.zeros(inner, np.uint8), np.zeros(2 * inner + 1, np.int64)
    # Where each node's rows of each period lie in the sample.
    bounds, firsts = np.empty((periods, inner, 2), np.int64), np.searchsorted(sample.rows, bins.starts)
    longest = 0
    for period in range(periods):
        bounds[period, 0, 0], bounds[period, 0, 1] = firsts[period], firsts[period + 1]
        longest = max(longest, firsts[period + 1] - firsts[period])
    spare = np.empty(longest, np.uint32), np.empty(longest, np.int64)
    tally, sums = np.zeros(len(bins.by_column) * BINS, np.int64), root.reshape(1, -1, BINS)

    for level in range(depth):
        first, count = 2**level - 1, 2**level
        above, sums = sums, np.zeros((count, inputs.shape[1], BINS), np.int64) if level else sums
        # With the same inputs at every node, the larger child's sums are what the smaller leaves of their parent's.
        larger = np.zeros(count, np.bool_)
        for left in range(0, count - 1 if len(inputs) == 1 else 0, 2):
            larger[left + (totals[first + left] & mask < totals[first + left + 1] & mask)] = True
        columns = [columns_of(bins, inputs[(first + k) % len(inputs)]) for k in range(count)]
        # A period at a time, so that its rows stay in the cache.
        for period in range(periods if level else 0):
            for k in range(count):
                node, parent = first + k, (first + k - 1) // 2
                if node % 2:
                    start, end = bounds[period, parent, 0], bounds[period, parent, 1]
                    middle = _partition(bins, period, split[parent], cut[parent], sample, start, end, spare)
                    bounds[period, node, 0], bounds[period, node, 1] = start, middle
                    bounds[period, node + 1, 0], bounds[period, node + 1, 1] = middle, end
                start, end = bounds[period, node, 0], bounds[period, node, 1]
                if start < end and not larger[k]:
                    rows, packed = sample.rows[start:], sample.packed[start:end]
                    add_rows(bins, period, rows, packed, inputs[node % len(inputs)], columns[k], tally, sums[k])
        for k in range(count):
            if larger[k]:
                np.subtract(above[k // 2], sums[k ^ 1], sums[k])
        for k in range(count):
            node = first + k
            totals[node] = sums[k, 0].sum()
            best, cut[node], left = _best_cut(sums[k], cuts[node % len(cuts)], sample.weight_bits, least_leaf, penalty)
            split[node] = 0 if cut[node] == NO_SPLIT else inputs[node % len(inputs), best]
            totals[2 * node + 1], totals[2 * node + 2] = left, totals[node] - left

    value, cover = np.empty(len(totals)), np.empty(len(totals))
    for node in range(len(totals)):
        cover[node] = totals[node] & mask
        value[node] = (totals[node] >> sample.weight_bits) * sample.unit / max(cover[node] + penalty, 1)
    return Tree(split, cut, value, cover)


@kernel
def _best_cut(
    sums: Integers, cuts: Integers, weight_bits: int, least_leaf: float, penalty: float
) -> tuple[int, int, int]:
    """Which histogram, its last bin on the left, and the packed sum there."""
    total, mask, lefts = sums[0].sum(), (1 << weight_bits) - 1, np.empty(BINS, np.int64)
    best, best_gain = (0, NO_SPLIT, total), -1.0
    for k in range(len(sums) if total & mask >= 2 * least_leaf else 0):
        left = 0
        for code in range(BINS):
            left += sums[k, code]
            lefts[code] = left
        for cut in cuts[k % len(cuts)]:
            left, right = lefts[cut], total - lefts[cut]
            gain = float(left >> weight_bits) ** 2 / ((left & mask) + penalty)
            gain += float(right >> weight_bits) ** 2 / ((right & mask) + penalty)
            if gain > best_gain and min(left & mask, right & mask) >= least_leaf:
                best, best_gain = (k, cut, left), gain
    return best


@inner_kernel
def _partition(
    bins: Bins, period: int, split: int, cut: int, sample: Sample, start: int, end: int, spare: tuple[Indices, Integers]
) -> int:
    """Moves the rows that go left to the front, in order and with no branch, and returns where the others begin."""
    codes, table, (spare_rows, spare_packed) = bins.by_column[bins.column[split]], bins.table[period, split], spare
    rows, packed, left, right = sample.rows[start:end], sample.packed[start:end], uint64(0), uint64(0)
    for i in range(len(rows)):
        row, value = rows[i], packed[i]
        goes_right = uint64(table[codes[row]] > cut)
        rows[left], packed[left], spare_rows[right], spare_packed[right] = row, value, row, value
        left, right = left + uint64(1) - goes_right, right + goes_right
    later_rows, later = rows[left:], packed[left:]
    for i in range(len(later)):
        later_rows[i], later[i] = spare_rows[i], spare_packed[i]
    return end - len(later)


def room_for_places(depth: int) -> Unsigned:
    """For `add_trees`: a block's rows' nodes, in as few bytes as will hold them."""
    return aligned(1, BLOCK_ROWS, np.min_scalar_type(2 ** (depth + 1) - 2)).ravel()


@inner_kernel
def add_trees(
    bins: Bins, start: int, end: int, split: Integers, cut: Codes, value: Reals, sums: Reals, places: Unsigned
) -> None:
    """Adds each tree's leaves, one tree a row, to these training rows' `sums`.

    It takes a node at a time over a block of rows, which compiles to vector instructions where a walk would not.
    """
    period, place = 0, places.dtype.type
    while start < end:
        while bins.starts[period + 1] <= start:
            period += 1
        stop = min(start + len(places), end, bins.starts[period + 1])
        block = sums[start:stop]
        for tree in range(len(split)):
            places[:] = 0
            for node in range(split.shape[1]):
                k, last = split[tree, node], cut[tree, node]
                codes, table = bins.by_column[bins.column[k], start:], bins.table[period, k]
                # The column's bins that go right are always neighbours.
                first, many = np.uint8(BINS), np.uint8(0)
                for code in range(BINS):
                    first = min(first, np.uint8(code) if table[code] > last else np.uint8(BINS))
                    many = np.uint8(many + (table[code] > last))
                here, left, right = place(node), place(2 * node + 1), place(2 * node + 2)
                for i in range(len(block)):
                    child = right if np.uint8(codes[i] - first) < many else left
                    places[i] = child if places[i] == here else places[i]
            worth = value[tree]
            for i in range(len(block)):
                block[i] += worth[places[i]]
        start = stop
