"""Sums of rows' errors and weights, by input and bin.

A row's weighted error and its weight are fixed-point numbers in one integer, the weight in the low bits. So a histogram
takes one addition a value, and its sums are exact in any order. Indices are unsigned where it matters, which spares
numba's test for negative ones.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from premia_models.trees.bins import BINS, Bins, Codes
from premia_schemas.arrays import Doubles, Integers
from premia_schemas.compiled import inner_kernel, kernel, prefetch, summing_kernel

Indices = NDArray[np.uint32]
Unsigned = NDArray[np.unsignedinteger]

_ROWS_AHEAD = 32
# For fewer columns, or under a tenth of all, reading whole rows would waste most of what is read.
_FEWEST_COLUMNS_BY_ROW = 12


class Sample(NamedTuple):
    """The rows that a tree is grown on, in rising order. Growing shuffles them."""

    rows: Indices
    packed: Integers
    weight_bits: int
    unit: float
    """What 1 stands for in the high bits."""


@kernel
def bootstrap_repeats(draws: Indices) -> Codes:
    """How often each row is among as many even draws. A byte each is ample, and stays in the cache."""
    repeats = np.zeros(len(draws), np.uint8)
    for row in draws:
        repeats[row] += 1
    return repeats


@summing_kernel
def sample_of(errors: Doubles, weights: Unsigned, less: float) -> Sample:
    """The rows that have a weight, with `less` taken off their errors. The unit is the least power of two at which no
    sum can overflow, so it seldom changes from one round of boosting to the next."""
    size, weight, kept, weight_bits = 1e-100, 0, 0, 1
    for row in range(len(errors)):
        size += abs(errors[row] - less) * weights[row]
        weight += int(weights[row])
        kept += weights[row] > 0
    while weight >> weight_bits:
        weight_bits += 1
    scale = 2.0 ** (62 - weight_bits - np.ceil(np.log2(size)))
    rows, packed = np.empty(len(errors), np.uint32), np.empty(len(errors), np.int64)
    for row in range(len(errors)):
        error = np.int64(np.rint((errors[row] - less) * weights[row] * scale))
        rows[row], packed[row] = row, (error << weight_bits) + np.int64(weights[row])
    if kept < len(errors):
        _drop_zeros(rows, packed)
    return Sample(rows[:kept], packed[:kept], weight_bits, 1 / scale)


@kernel
def changes(sample: Sample, counted: Integers) -> Sample:
    """What the sample's histograms have beyond those of `counted`, which then takes the sample's values."""
    rows, packed = np.empty_like(sample.rows), np.empty_like(counted)
    for i in range(len(counted)):
        rows[i], packed[i], counted[i] = sample.rows[i], sample.packed[i] - counted[i], sample.packed[i]
    kept = _drop_zeros(rows, packed)
    return Sample(rows[:kept], packed[:kept], sample.weight_bits, sample.unit)


@inner_kernel
def _drop_zeros(rows: Indices, packed: Integers) -> int:
    """Moves the others to the front, and returns how many they are."""
    kept: int = uint64(0)
    for i in range(len(rows)):
        value = packed[i]
        rows[kept], packed[kept] = rows[i], value
        kept += uint64(value != 0)
    return kept


@kernel
def histograms(bins: Bins, sample: Sample, inputs: Integers) -> Integers:
    """Inputs × bins."""
    firsts, columns = np.searchsorted(sample.rows, bins.starts), columns_of(bins, inputs)
    tally, sums = np.zeros(len(bins.by_column) * BINS, np.int64), np.zeros((len(inputs), BINS), np.int64)
    for period in range(len(bins.table)):
        start, end = firsts[period], firsts[period + 1]
        if start < end:
            add_rows(bins, period, sample.rows[start:], sample.packed[start:end], inputs, columns, tally, sums)
    return sums


@kernel
def columns_of(bins: Bins, inputs: Integers) -> Indices:
    """Each once, though several inputs may share it."""
    columns, seen, count = np.empty(len(inputs), np.uint32), np.zeros(len(bins.by_column), np.bool_), 0
    for k in inputs:
        if not seen[bins.column[k]]:
            columns[count], seen[bins.column[k]] = bins.column[k], True
            count += 1
    return columns[:count]


@inner_kernel
def add_rows(
    bins: Bins,
    period: int,
    rows: Indices,
    packed: Integers,
    inputs: Integers,
    columns: Indices,
    tally: Integers,
    sums: Integers,
) -> None:
    """Adds rows of one period to the inputs' histograms.

    `rows` goes on beyond `packed`, with those that may be wanted next. `tally` is room for the columns' histograms, end
    to end, and is left empty.
    """
    tables, by_row = bins.table[period], len(columns) >= max(_FEWEST_COLUMNS_BY_ROW, bins.by_row.shape[1] // 10)
    for k in range(len(inputs)):
        prefetch(tables, inputs[k] * BINS)
    # So few rows are quicker to look up in the tables than a histogram is.
    if len(packed) < BINS:
        codes = bins.by_row.T if by_row else bins.by_column
        for k in range(len(inputs)):
            table, column = tables[inputs[k]], codes[bins.column[inputs[k]]]
            for i in range(len(packed)):
                sums[k, table[column[rows[i]]]] += packed[i]
        return
    if by_row:
        _count_by_row(bins.by_row, rows, packed, columns, tally)
    else:
        _count_by_column(bins.by_column, rows, packed, columns, tally)
    # Two inputs a pass, since neighbouring bins often go to one place and would wait for each other.
    for j in range(0, len(inputs), 2):
        k = min(j + 1, len(inputs) - 1)
        first, second = tally[bins.column[inputs[j]] * BINS :], tally[bins.column[inputs[k]] * BINS :]
        first_table, second_table = tables[inputs[j]], tables[inputs[k]]
        for code in range(BINS):
            sums[j, first_table[code]] += first[code]
            if k > j:
                sums[k, second_table[code]] += second[code]
    for column in columns:
        for code in range(BINS):
            tally[_place(column, code)] = 0


@inner_kernel
def _place(column: int, code: int) -> int:
    place: int = uint64(column) * uint64(BINS) + uint64(code)
    return place


@inner_kernel
def _count_by_row(codes: Codes, rows: Indices, packed: Integers, columns: Indices, tally: Integers) -> None:
    width = uint64(codes.shape[1])
    for i in range(len(packed)):
        # A node's rows are scattered, and waiting for each would take five times as long as counting it.
        ahead = rows[uint64(min(i + _ROWS_AHEAD, len(rows) - 1))] * width
        prefetch(codes, ahead)
        prefetch(codes, ahead + width // uint64(2))
        prefetch(codes, ahead + width - uint64(1))
        row, value = codes[rows[i]], packed[i]
        for k in range(len(columns)):
            tally[_place(columns[k], row[columns[k]])] += value


@inner_kernel
def _count_by_column(codes: Codes, rows: Indices, packed: Integers, columns: Indices, tally: Integers) -> None:
    """Four columns a pass share the loads of the row and its value, and hide each other's latency."""
    for k in range(0, len(columns), 4):
        rest = len(columns) - k
        a, b, c, d = columns[k], columns[k + 1 % rest], columns[k + 2 % rest], columns[k + 3 % rest]
        for i in range(len(packed)):
            row, value = rows[i], packed[i]
            tally[_place(a, codes[a, row])] += value
            if rest > 1:
                tally[_place(b, codes[b, row])] += value
            if rest > 2:
                tally[_place(c, codes[c, row])] += value
            if rest > 3:
                tally[_place(d, codes[d, row])] += value
