"""The compiled steps of `mix`'s boosting. Indices are unsigned, which spares the check for negative ones.

A row's gradient and weight are fixed-point numbers in one integer, so that a histogram takes one addition a value.
"""

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from premia_models.compiled import kernel, summing_kernel
from premia_schemas.arrays import Doubles, Floats, Integers

Bytes = NDArray[np.uint8]
Indices = NDArray[np.uint32]

BINS, NO_SPLIT = 64, 255
_WEIGHT_BITS, _WEIGHT_UNITS, _GRADIENT_UNITS = 29, 256, 4096
_BLOCK = 8192


@summing_kernel
def gradients(
    characteristics: Floats,
    inverses: Doubles,
    starts: Integers,
    months: Integers,
    target: Floats,
    forecasts: Floats,
    weights: Floats,
) -> tuple[Indices, Integers]:
    """These months' rows, and their weighted errors as `FactorNoise.filtered` leaves them, packed with the weights.

    `characteristics` has a row for each, and `inverses` are the noise's.
    """
    width, sizes = len(characteristics), starts[months + 1] - starts[months]
    rows, packed = np.empty(sizes.sum(), np.uint32), np.empty(sizes.sum(), np.int64)
    exposures, done = np.empty(width + 1), 0
    for month in months:
        start, end = starts[month], starts[month + 1]
        errors, weight = target[start:end] - forecasts[start:end], weights[start:end]
        weighted = errors * weight
        for j in range(width):
            values, total = characteristics[j, start:end], np.float32(0)
            for i in range(end - start):
                total += values[i] * weighted[i]
            exposures[j] = total
        exposures[width] = weighted.sum()
        for j in range(width + 1):
            common = 0.0
            for k in range(width + 1):
                common += inverses[month, j, k] * exposures[k]
            move = np.float32(common)
            if j == width:
                errors -= move
            else:
                values = characteristics[j, start:end]
                for i in range(end - start):
                    errors[i] -= move * values[i]
        month_rows, month_packed = rows[done : done + end - start], packed[done : done + end - start]
        for i in range(end - start):
            gradient = np.int64(np.rint(errors[i] * weight[i] * np.float32(_GRADIENT_UNITS)))
            month_rows[i] = start + i
            month_packed[i] = (gradient << _WEIGHT_BITS) + np.int64(np.ceil(weight[i] * np.float32(_WEIGHT_UNITS)))
        done += end - start
    return rows, packed


@kernel
def _unpacked(packed: int) -> tuple[float, float]:
    return (packed >> _WEIGHT_BITS) / _GRADIENT_UNITS, (packed & (2**_WEIGHT_BITS - 1)) / _WEIGHT_UNITS


@kernel
def _count(codes_by_row: Bytes, rows: Indices, packed: Integers, inputs: Indices, sums: Integers) -> None:
    """Makes `sums` the rows' cumulative histogram of each input."""
    sums[:] = 0
    for k in range(len(rows)):
        codes, value = codes_by_row[rows[k]], packed[k]
        for j in range(len(inputs)):
            sums[j, codes[inputs[j]]] += value
    for j in range(len(inputs)):
        for cut in range(1, BINS):
            sums[j, cut] += sums[j, cut - 1]


@kernel
def _partition(codes: Bytes, cut: int, rows: Indices, packed: Integers, spare_rows: Indices, spare: Integers) -> int:
    """Moves the rows that go left to the front, in order and with no branch, and returns how many they are."""
    left, right = uint64(0), uint64(0)
    for k in range(len(rows)):
        row, value = rows[k], packed[k]
        goes_right = uint64(codes[row] > cut)
        rows[left], packed[left], spare_rows[right], spare[right] = row, value, row, value
        left, right = left + uint64(1) - goes_right, right + goes_right
    later_rows, later = rows[left:], packed[left:]
    for k in range(len(later)):
        later_rows[k], later[k] = spare_rows[k], spare[k]
    return len(rows) - len(later)


@kernel
def grow(
    codes_by_row: Bytes,
    codes: Bytes,
    rows: Indices,
    packed: Integers,
    inputs: Indices,
    cuts: Integers,
    least_leaf: float,
    penalty: float,
) -> tuple[Integers, Bytes, Doubles, Doubles]:
    """One heap: each inner node's input and last bin on the left, and every node's sums of gradients and weights.

    A node takes the cut, among `cuts[node, input]`, with the largest Σ gradient² / (weight + penalty) over its sides.
    """
    inner = len(cuts)
    split, chosen = np.zeros(inner, np.int64), np.full(inner, NO_SPLIT, np.uint8)
    totals, bounds = np.zeros(2 * inner + 1, np.int64), np.zeros((2 * inner + 1, 2), np.int64)
    sums = np.empty((inner, len(inputs), BINS), np.int64)
    spare_rows, spare = np.empty_like(rows), np.empty_like(packed)
    _count(codes_by_row, rows, packed, inputs, sums[0])
    totals[0], bounds[0, 1] = sums[0, 0, -1], len(rows)
    for node in range(inner):
        left, right, best = 2 * node + 1, 2 * node + 2, -1.0
        totals[left] = totals[node]
        if _unpacked(totals[node])[1] < 2 * least_leaf:
            continue
        for j in range(len(inputs)):
            for cut in cuts[node, j]:
                (g_left, w_left), (g_right, w_right) = (
                    _unpacked(sums[node, j, cut]),
                    _unpacked(totals[node] - sums[node, j, cut]),
                )
                gain = g_left**2 / (w_left + penalty) + g_right**2 / (w_right + penalty)
                if gain > best and min(w_left, w_right) >= least_leaf:
                    best, split[node], chosen[node], totals[left] = gain, inputs[j], cut, sums[node, j, cut]
        totals[right] = totals[node] - totals[left]
        if left < inner:
            start, end = bounds[node]
            middle = start + _partition(
                codes[split[node]], chosen[node], rows[start:end], packed[start:end], spare_rows, spare
            )
            bounds[left], bounds[right] = (start, middle), (middle, end)
            # The larger side's histogram is what the smaller one leaves of their parent's.
            small, large = (left, right) if middle - start < end - middle else (right, left)
            start, end = bounds[small]
            _count(codes_by_row, rows[start:end], packed[start:end], inputs, sums[small])
            np.subtract(sums[node], sums[small], sums[large])
    gradient_sums, weight_sums = np.empty(len(totals)), np.empty(len(totals))
    for node in range(len(totals)):
        gradient_sums[node], weight_sums[node] = _unpacked(totals[node])
    return split, chosen, gradient_sums, weight_sums


@kernel
def add_leaves(codes: Bytes, split: Integers, cut: Bytes, value: Floats, forecasts: Floats) -> None:
    """A node at a time over a block of rows, which compiles to vector instructions where a walk would not."""
    places = np.empty(_BLOCK, np.uint8)
    for start in range(0, len(forecasts), _BLOCK):
        block = forecasts[start : start + _BLOCK]
        places[:] = 0
        for node in range(len(split)):
            column, last = codes[split[node], start : start + _BLOCK], cut[node]
            here, left, right = np.uint8(node), np.uint8(2 * node + 1), np.uint8(2 * node + 2)
            for i in range(len(block)):
                child = right if column[i] > last else left
                places[i] = child if places[i] == here else places[i]
        for i in range(len(block)):
            block[i] += value[places[i]]
