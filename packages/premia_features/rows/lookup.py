"""Finds one table's (stock, month) rows in another.

A hash join would copy both tables. Panels are nearly sorted already, so a search on one integer key is
several times faster and needs little memory.
"""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from premia_features.design import slices
from premia_features.months import month_of
from premia_features.threads import in_threads
from premia_schemas.arrays import Integers

_ONE_MONTH = 1 << 32
# Few enough for their working arrays to stay in the processor's cache.
_ROWS_A_PART = 2**16


def as_enum(names: pl.Series, stocks: Any) -> pl.Series:
    """`stocks` is an Enum, and a name outside it becomes null. Categories are looked up once each."""
    if isinstance(names.dtype, pl.Categorical):
        codes = names.dtype.categories.to_series().cast(stocks, strict=False)
        return codes.gather(names.to_physical()).alias(names.name)
    return names.cast(stocks, strict=False)


def row_keys(rows: pl.DataFrame, stocks: Any) -> Integers:
    """Integers that sort by month and then stock. A stock outside the Enum `stocks` matches nothing."""
    keys = np.empty(len(rows), np.int64)
    days, codes = rows["month"].to_physical(), as_enum(rows["stock"], stocks).to_physical()
    for part in slices(len(rows), _ROWS_A_PART):
        known = codes[part].cast(pl.UInt32).fill_null(_ONE_MONTH - 1)
        keys[part] = month_of(days[part].to_numpy()) * _ONE_MONTH + known.to_numpy()
    return keys


def is_sorted(keys: Integers) -> bool:
    return bool((keys[1:] >= keys[:-1]).all())


class Lookup:
    """Reads `table` in the order of `rows`, whose `stock` is an Enum."""

    def __init__(self, table: pl.DataFrame, rows: pl.DataFrame) -> None:
        self._table = table
        self._wanted, keys = in_threads(partial(row_keys, stocks=rows.schema["stock"]), (rows, table))
        self._order = None if is_sorted(keys) else keys.argsort(kind="stable").astype(np.uint32)
        self._keys = keys if self._order is None else keys[self._order]

    def positions(self, months_before: int = 0) -> pl.Series:
        """Each row's place in the table, or null, for the same stock that many months earlier."""
        if not len(self._keys):
            return pl.repeat(None, len(self._wanted), dtype=pl.UInt32, eager=True)
        positions, absent = np.empty(len(self._wanted), np.uint32), np.empty(len(self._wanted), bool)

        def search(part: slice) -> None:
            wanted = self._wanted[part] - months_before * _ONE_MONTH
            start, end = self._keys.searchsorted([wanted.min(), wanted.max()])
            found = start + self._keys[start:end].searchsorted(wanted)
            positions[part] = found if self._order is None else self._order.take(found, mode="clip")
            absent[part] = self._keys.take(found, mode="clip") != wanted

        in_threads(search, slices(len(positions), _ROWS_A_PART))
        return pl.Series(positions).scatter(np.flatnonzero(absent), None)

    def take(self, columns: Iterable[str], months_before: int = 0) -> pl.DataFrame:
        positions, names = self.positions(months_before), [name for name in columns if name in self._table]
        return pl.DataFrame(in_threads(lambda name: self._table[name].gather(positions), names))
