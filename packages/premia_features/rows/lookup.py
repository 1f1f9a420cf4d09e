"""Finds one table's (stock, month) rows in another.

A hash join would copy both tables. Panels are nearly sorted already, so a search on one integer key is
several times faster and needs little memory.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from premia_features.months import month_of
from premia_schemas.arrays import Integers

_ONE_MONTH = 1 << 32


def row_keys(rows: pl.DataFrame, stocks: Any) -> Integers:
    """Integers that sort by month and then stock. `stocks` is an Enum; a stock outside it matches nothing."""
    codes = rows["stock"].cast(stocks, strict=False).to_physical().cast(pl.UInt32).fill_null(_ONE_MONTH - 1)
    keys = month_of(rows["month"].to_physical().to_numpy())
    keys *= _ONE_MONTH
    keys += codes.to_numpy()
    return keys


class Lookup:
    """Reads `table` in the order of `rows`, whose `stock` is an Enum."""

    def __init__(self, table: pl.DataFrame, rows: pl.DataFrame) -> None:
        self._table, self._wanted = table, row_keys(rows, rows.schema["stock"])
        keys = row_keys(table, rows.schema["stock"])
        self._order = keys.argsort(kind="stable").astype(np.uint32)
        self._keys = keys[self._order]

    def positions(self, months_before: int = 0) -> pl.Series:
        """Each row's place in the table, or null, for the same stock that many months earlier."""
        if not len(self._keys):
            return pl.repeat(None, len(self._wanted), dtype=pl.UInt32, eager=True)
        wanted = self._wanted - months_before * _ONE_MONTH
        found = self._keys.searchsorted(wanted)
        absent = self._keys.take(found, mode="clip") != wanted
        return pl.Series(self._order.take(found, mode="clip")).scatter(np.flatnonzero(absent), None)

    def take(self, columns: Iterable[str], months_before: int = 0) -> pl.DataFrame:
        positions = self.positions(months_before)
        return pl.DataFrame([self._table[name].gather(positions) for name in columns if name in self._table])
