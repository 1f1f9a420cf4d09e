"""Turns a table into a matrix to learn from. All that it takes from the data comes from the rows it is fitted on."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from premia_schemas.errors import InputError
from premia_sources.any_table.table import AnyTable
from premia_sources.messages import listing

Rows = NDArray[np.intp] | None
"""Positions in the table. None is every row."""

MOST_CATEGORIES = 50
# A constant column's deviation is not quite zero in floating point.
_ROUNDING = 1e-12
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class _Scale:
    low: float
    high: float
    median: float
    mean: float
    deviation: float


@dataclass(frozen=True)
class TableEncoding:
    scales: dict[str, _Scale]
    flagged: list[str]
    categories: dict[str, list[str]]
    notes: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        """The matrix's columns: the numbers, the flags for missing numbers, then one column a category."""
        flags = [f"{name} is missing" for name in self.flagged]
        return [
            *self.scales,
            *flags,
            *(f"{name} = {word}" for name, words in self.categories.items() for word in words),
        ]

    def matrix(self, table: AnyTable, rows: Rows = None, standardise: bool = True) -> NDArray[np.float32]:
        """No cell is missing. Flags and categories are 0 or 1, and a category not seen in fitting is all 0."""
        matrix = np.empty((table.height if rows is None else len(rows), len(self.names)), np.float32, order="F")
        places = iter(range(matrix.shape[1]))
        for name, scale in self.scales.items():
            values = _at(table.numbers[name], rows).fill_null(scale.median).to_numpy().clip(scale.low, scale.high)
            matrix[:, next(places)] = (values - scale.mean) / scale.deviation if standardise else values
        for name in self.flagged:
            matrix[:, next(places)] = _at(table.numbers[name], rows).is_null().to_numpy()
        for name, words in self.categories.items():
            texts = _at(table.texts[name], rows)
            for word in words:
                matrix[:, next(places)] = texts.eq_missing(word).to_numpy()
        return np.ascontiguousarray(matrix)


def fit_encoding(
    table: AnyTable, rows: Rows = None, *, text: bool = True, flag_missing: bool = False, trim: float = 0.0
) -> TableEncoding:
    """A missing number becomes its column's median, and with `flag_missing` also sets a flag.

    With `trim`, numbers are clipped to that quantile at each end. Constant columns are left out.
    """
    numbers = [_at(column, rows) for column in table.numbers]
    scales = {column.name: scale for column in numbers if (scale := _scale(column, trim))}
    gapped = {column.name: column.null_count() for column in numbers if 0 < column.null_count() < len(column)}
    flagged = list(gapped) if flag_missing else []
    ranked = {column.name: _commonest_first(_at(column, rows)) for column in table.texts} if text else {}
    categories = {name: words[:MOST_CATEGORIES] for name, words in ranked.items() if words}
    if not (scales or flagged or categories):
        kinds = "numbers or categories" if text else "numbers"
        raise InputError(" ".join([f"{table.name} has no column of {kinds} that vary. Add one.", *table.notes]))

    filled = [name for name in gapped if name in scales]
    used = {*scales, *flagged, *categories}
    said_of = {
        "Constant or empty, and left out": [name for name in (*table.numbers.columns, *ranked) if name not in used],
        "Text, and left out": [] if text else table.texts.columns,
        "Text, read as categories": list(categories),
        f"Only the {MOST_CATEGORIES} commonest categories are told apart in": [
            name for name, words in ranked.items() if len(words) > MOST_CATEGORIES
        ],
        f"Missing cells ({sum(map(gapped.__getitem__, filled)):,}) take their column's median in": filled,
    }
    notes = tuple(f"{said}: {listing(names)}." for said, names in said_of.items() if names)
    return TableEncoding(scales, flagged, categories, notes)


def _at(column: pl.Series, rows: Rows) -> pl.Series:
    return column if rows is None else column.gather(rows)


def _scale(column: pl.Series, trim: float) -> _Scale | None:
    if not len(present := column.drop_nulls().to_numpy().clip(-_LARGEST, _LARGEST)):
        return None
    # Rounded inwards, so that even in a small table the most extreme value is clipped.
    low, high = np.quantile(present, trim, method="higher"), np.quantile(present, 1 - trim, method="lower")
    median = np.median(present)
    # Clipping would erase a rare flag.
    if not trim or low >= high:
        low, high = -_LARGEST, _LARGEST
    values = column.fill_null(median).to_numpy().clip(low, high)
    mean, deviation = values.mean(), values.std()
    return _Scale(*map(float, (low, high, median, mean, deviation))) if deviation > _ROUNDING * abs(mean) else None


def _commonest_first(texts: pl.Series) -> list[str]:
    """None of a constant column. Ties go by spelling, so that the order of the rows does not matter."""
    if texts.n_unique() < 2:
        return []
    counts = texts.drop_nulls().alias("word").value_counts().sort("count", "word", descending=[True, False])
    return counts["word"].to_list()
