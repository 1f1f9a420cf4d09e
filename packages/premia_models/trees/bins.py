"""Where trees may split, and which side of those places each training row is on.

A product z = x·c needs no bytes of its own. Within a month x is one number, so a table can turn the bin of c into the
bin of z. It goes by the median of c's bin. So while a tree grows, the one bin of a month's stocks that a product's
threshold passes through is taken to one side whole.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from premia_features.design import Design
from premia_features.threads import in_threads
from premia_schemas.arrays import Floats, Integers
from premia_schemas.compiled import kernel

Codes = NDArray[np.uint8]

BINS = 64
CACHE_LINE = 64
_SAMPLE_ROWS = 20_000
_BLOCK_ROWS = 512


class Bins(NamedTuple):
    """In period t, row i's bin of input k is table[t, k, by_column[column[k], i]]."""

    predictors: Integers
    """Each input's place in the design."""
    edges: Floats
    """Each input's BINS − 1 thresholds. A value's bin is how many of them it reaches."""
    column: Integers
    table: Codes
    starts: Integers
    """Of the periods: the months, or one for all rows when the table is the same in every month."""
    by_column: Codes
    by_row: Codes
    """The same bytes, transposed."""


def sample_rows(training: Design, random: np.random.Generator) -> Integers:
    """Enough to place the thresholds by."""
    return np.sort(random.choice(len(training), min(len(training), _SAMPLE_ROWS), replace=False))


def bin_products(design: Design, predictors: Integers, edges: Floats) -> Bins:
    """Gives each of these products a column of its own."""
    table = _same_bins(1, len(predictors))
    columns = _columns(design, predictors, edges, [])
    return Bins(predictors, edges, np.arange(len(predictors)), table, np.array([0, len(design)]), *columns)


def bin_design(design: Design, random: np.random.Generator, factored_from: int) -> Bins:
    """Every predictor, at its quantiles in a sample. Products share their characteristic's column if the average month
    has `factored_from` stocks, which is where the caller's work on the tables begins to pay."""
    products, width = np.arange(design.interactions), design.panel.width
    rows = sample_rows(design, random)
    sample, states = design.panel.characteristics[rows].T.copy(), design.state[design.panel.months_of(rows)].T.copy()
    quantiles = np.arange(1, BINS) * len(rows) // BINS
    edges = np.full((design.predictors, BINS - 1), np.inf, np.float32)
    edges[products] = np.concatenate(in_threads(lambda element: np.sort(sample * element)[:, quantiles], states))
    edges[len(products) :, 0] = 1

    factored = len(products) > width and len(design) >= factored_from * len(design.state)
    starts, count = (design.panel.starts, width) if factored else (np.array([0, len(design)]), len(products))
    table = _same_bins(len(starts) - 1, design.predictors)
    if factored:
        middles = np.stack([_middles(np.sort(sample[j]), edges[j]) for j in range(width)], axis=1)
        in_threads(lambda t: _bin_rows(middles, 0, BINS, design.state[t], products, edges, table[t]), range(len(table)))

    # Industries share columns too. The last bin of each is for all the others.
    groups, places = np.divmod(np.arange(len(design.industries)), BINS - 1)
    table[:, len(products) :] = places[:, None] == np.arange(BINS)
    industries = [np.append(np.where(groups == g, places, BINS - 1), BINS - 1)[design.dummy] for g in np.unique(groups)]
    columns = _columns(design, products[:count], edges, industries)
    column = np.append(products % count, count + groups)
    return Bins(np.arange(design.predictors), edges, column, table, starts, *columns)


def aligned(lines: int, length: int, kind: DTypeLike) -> NDArray[Any]:
    """Zeros, in lines of at least this length that begin where cache lines do: vector loops are a third faster so."""
    size = length * np.dtype(kind).itemsize
    size += -size % CACHE_LINE
    room = np.zeros(lines * size + CACHE_LINE, np.uint8)
    return room[-room.ctypes.data % CACHE_LINE :][: lines * size].reshape(lines, size).view(kind)


def _same_bins(periods: int, inputs: int) -> Codes:
    """A table that changes nothing."""
    table = aligned(periods * inputs, BINS, "u1")
    table[:] = np.arange(BINS, dtype=np.uint8)
    return table.reshape(periods, inputs, BINS)


def _middles(ordered: Floats, edges: Floats) -> Floats:
    """The median of each bin."""
    bounds = np.concatenate([[0], ordered.searchsorted(edges), [len(ordered)]])
    middles: Floats = ordered[(bounds[:-1] + bounds[1:]) // 2]
    return middles


def _columns(design: Design, products: Integers, edges: Floats, others: list[Integers]) -> tuple[Codes, Codes]:
    """The bins of `products` and then the `others`, by column and by row."""
    width, characteristics = len(products) + len(others), design.panel.characteristics
    by_column, by_row = aligned(width, len(design), "u1"), np.empty((len(design), width), "u1")

    def fill(blocks: list[tuple[int, slice]]) -> None:
        for month, rows in blocks:
            _bin_rows(characteristics, rows.start, rows.stop, design.state[month], products, edges, by_column)
            by_row[rows] = by_column[:, rows].T

    for column, codes in enumerate(others, len(products)):
        by_column[column, : len(design)] = codes
    in_threads(fill, design.tasks(_BLOCK_ROWS))
    return by_column, by_row


@kernel
def _bin_rows(
    characteristics: Floats, start: int, end: int, state: Floats, products: Integers, edges: Floats, by_column: Codes
) -> None:
    """For rows of one month. Comparing many values with every edge at once is quicker than searching for each."""
    values, reached = np.empty(end - start, np.float32), np.empty(end - start, np.int32)
    for k in range(len(products)):
        element, column = divmod(products[k], characteristics.shape[1])
        source, multiplier, codes = characteristics[start:end, column], state[element], by_column[k, start:end]
        for i in range(len(values)):
            values[i], reached[i] = source[i] * multiplier, 0
        for first in range(0, BINS - 1, 3):
            low, middle, high = edges[k, first], edges[k, first + 1], edges[k, first + 2]
            for i in range(len(values)):
                reached[i] += (values[i] >= low) + (values[i] >= middle) + (values[i] >= high)
        for i in range(len(values)):
            codes[i] = reached[i]
