"""Where trees may split, and which side of those places each training row is on.

A product z = x·c needs no bytes of its own. Within a month x is one number, so a table can turn the bin of c into the
bin of z. It goes by the median of c's bin. So while a tree grows, the one bin of a month's stocks that a product's
threshold passes through is taken to one side whole.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from premia_features.design import Design
from premia_features.threads import in_threads
from premia_schemas.arrays import Floats, Integers
from premia_schemas.compiled import kernel

Codes = NDArray[np.uint8]

BINS = 64
_SAMPLE_ROWS = 20_000
_BLOCK_ROWS = 512
_CACHE_LINE = 64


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


def sample_predictors(training: Design, random: np.random.Generator) -> Floats:
    rows = random.choice(len(training), min(len(training), _SAMPLE_ROWS), replace=False)
    return training.dense(np.sort(rows))


def bin_products(design: Design, predictors: Integers, edges: Floats) -> Bins:
    """Gives each of these products a column of its own."""
    table = np.tile(np.arange(BINS, dtype=np.uint8), (1, len(predictors), 1))
    columns = _columns(design, predictors, edges, [])
    return Bins(predictors, edges, np.arange(len(predictors)), table, np.array([0, len(design)]), *columns)


def bin_design(design: Design, random: np.random.Generator, factored_from: int) -> Bins:
    """Every predictor, at its quantiles in a sample. Products share their characteristic's column if the average month
    has `factored_from` stocks, which is where the caller's work on the tables begins to pay."""
    products, width = np.arange(design.interactions), design.panel.width
    sample = np.ascontiguousarray(sample_predictors(design, random).T[: len(products)])
    in_threads(np.ndarray.sort, np.array_split(sample, design.state.shape[1]))
    edges = np.full((design.predictors, BINS - 1), np.inf, np.float32)
    edges[products] = sample[:, np.arange(1, BINS) * sample.shape[1] // BINS]
    edges[len(products) :, 0] = 1

    factored = len(products) > width and len(design) >= factored_from * len(design.state)
    starts, count = (design.panel.starts, width) if factored else (np.array([0, len(design)]), len(products))
    table = np.tile(np.arange(BINS, dtype=np.uint8), (len(starts) - 1, design.predictors, 1))
    if factored:
        middles = np.stack([_middles(sample[j], edges[j]) for j in range(width)], axis=1)
        turned = np.empty((BINS, len(products)), np.uint8)
        for state, month in zip(design.state, table, strict=True):
            _bin_rows(middles, 0, BINS, state, products, edges, month, turned)

    # Industries share columns too. The last bin of each is for all the others.
    groups, places = np.divmod(np.arange(len(design.industries)), BINS - 1)
    table[:, len(products) :] = places[:, None] == np.arange(BINS)
    industries = [np.append(np.where(groups == g, places, BINS - 1), BINS - 1)[design.dummy] for g in np.unique(groups)]
    columns = _columns(design, products[:count], edges, industries)
    column = np.append(products % count, count + groups)
    return Bins(np.arange(design.predictors), edges, column, table, starts, *columns)


def aligned_codes(lines: int, length: int) -> Codes:
    """Lines of at least this length that begin where cache lines do, which makes vector loops a third faster."""
    length += -length % _CACHE_LINE
    room = np.empty(lines * length + _CACHE_LINE, np.uint8)
    return room[-room.ctypes.data % _CACHE_LINE :][: lines * length].reshape(lines, length)


def _middles(ordered: Floats, edges: Floats) -> Floats:
    """The median of each bin."""
    bounds = np.concatenate([[0], ordered.searchsorted(edges), [len(ordered)]])
    middles: Floats = ordered[(bounds[:-1] + bounds[1:]) // 2]
    return middles


def _columns(design: Design, products: Integers, edges: Floats, others: list[Integers]) -> tuple[Codes, Codes]:
    """The bins of `products` and then the `others`, by column and by row."""
    width, characteristics = len(products) + len(others), design.panel.characteristics
    by_column, by_row = aligned_codes(width, len(design)), np.empty((len(design), width), "u1")

    def fill(blocks: list[tuple[int, slice]]) -> None:
        for month, rows in blocks:
            _bin_rows(characteristics, rows.start, rows.stop, design.state[month], products, edges, by_column, by_row)

    in_threads(fill, design.tasks(_BLOCK_ROWS))
    for column, codes in enumerate(others, len(products)):
        by_column[column, : len(design)], by_row[:, column] = codes, codes
    return by_column, by_row


@kernel
def _bin_rows(
    characteristics: Floats,
    start: int,
    end: int,
    state: Floats,
    products: Integers,
    edges: Floats,
    by_column: Codes,
    by_row: Codes,
) -> None:
    """For rows of one month."""
    values = np.empty(end - start, np.float32)
    for k in range(len(products)):
        element, column = divmod(products[k], characteristics.shape[1])
        source, multiplier, bounds = characteristics[start:end, column], state[element], edges[k]
        codes, turned = by_column[k, start:end], by_row[start:end, k]
        for i in range(len(values)):
            values[i] = source[i] * multiplier
        for i in range(len(values)):
            # A binary search with no branches.
            code, step = uint64(0), uint64(BINS // 2)
            for _ in range(6):
                code += step * uint64(values[i] >= bounds[code + step - uint64(1)])
                step >>= uint64(1)
            codes[i], turned[i] = code, code
