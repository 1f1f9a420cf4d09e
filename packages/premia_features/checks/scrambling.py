"""Destroys everything in the inputs that was not yet known when a month began.

This is a second, independent statement of when each value becomes known. It shares no code with the
lagging that it tests.
"""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl

from premia_schemas.inputs import DESCRIPTORS, CharacteristicsTable, Inputs, PricesTable, SignalsTable
from premia_schemas.panel_settings import FeatureSettings

_ROWS_REMOVED = 0.05
_LABELS = ("stock", "month", "date", "input")


def scramble_future(inputs: Inputs, month: date, settings: FeatureSettings, seed: int) -> Inputs:
    """Later values are shuffled and rescaled, and some later rows removed: who is still listed is news too."""
    scrambler = _Scrambler(month, np.random.default_rng(seed))
    return replace(
        inputs,
        characteristics=inputs.characteristics and scrambler.characteristics(inputs.characteristics),
        returns=None if inputs.returns is None else scrambler.returns(inputs.returns),
        prices=inputs.prices and scrambler.prices(inputs.prices),
        macro=None if inputs.macro is None else scrambler.macro(inputs.macro, settings),
        factors=None if inputs.factors is None else scrambler.rescale(inputs.factors, scrambler.since(0), 0.3),
        signals=tuple(map(scrambler.signals, inputs.signals)),
    )


class _Scrambler:
    def __init__(self, month: date, random: np.random.Generator) -> None:
        self._month, self._random = 12 * month.year + month.month, random

    def since(self, offset: int, column: str = "month") -> pl.Expr:
        """Rows dated in or after the month that is `offset` after the audited one."""
        return 12 * pl.col(column).dt.year() + pl.col(column).dt.month() >= self._month + offset

    def characteristics(self, table: CharacteristicsTable) -> CharacteristicsTable:
        unknown = self.since(1 if table.known_at == "month_start" else 0)
        rows = self._shuffle(table.rows, unknown, (*table.features, *DESCRIPTORS))
        rows = self._shuffle(rows, self.since(-1 if table.return_month == "next" else 0), ["ret"])
        return replace(table, rows=self._thin(rows, unknown))

    def returns(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows = self._shuffle(rows, self.since(0), ("ret", *DESCRIPTORS))
        rows = self._shuffle(rows, self.since(1), ["start_market_cap"])
        # A row that gives the cap at its month's start is, in that one respect, already known.
        return self._thin(rows, self.since(1 if "start_market_cap" in rows else 0))

    def prices(self, table: PricesTable) -> PricesTable:
        unknown = self.since(0, "date")
        rows = self.rescale(self._shuffle(table.rows, unknown, ["industry"]), unknown, 0.1)
        # An adjusted level knows of every later split. Powers of two change it without rounding.
        later_splits = 2.0 ** (pl.col("stock").hash(int(self._random.integers(2**31))) % 5)
        rows = rows.with_columns(pl.col("adjusted_close") / later_splits)
        return replace(table, rows=self._thin(rows, unknown))

    def macro(self, rows: pl.DataFrame, settings: FeatureSettings) -> pl.DataFrame:
        # Earnings and dividends are known as many months after their row as the settings say.
        late = {"e12": settings.earnings_lag, "d12": settings.dividends_lag}
        for name in (name for name in rows.columns if name not in _LABELS):
            rows = self.rescale(rows, self.since(-late.get(name, 0)), 0.5, [name])
        return rows

    def signals(self, table: SignalsTable) -> SignalsTable:
        unknown = self.since(-table.lag_months, "date")
        return replace(table, rows=self._thin(self._shuffle(table.rows, unknown, table.features), unknown))

    def rescale(self, rows: pl.DataFrame, unknown: pl.Expr, spread: float, names: Iterable[str] = ()) -> pl.DataFrame:
        for name in names or rows.select(pl.selectors.float()).columns:
            factor = pl.Series(np.exp(spread * self._random.uniform(-3, 3, len(rows))), dtype=rows.schema[name])
            rows = rows.with_columns(pl.when(unknown).then(pl.col(name) * factor).otherwise(name).alias(name))
        return rows

    def _shuffle(self, rows: pl.DataFrame, unknown: pl.Expr, names: Iterable[str]) -> pl.DataFrame:
        unknown = pl.lit(rows.select(unknown).to_series())
        for name in (name for name in names if name in rows):
            shuffled = pl.col(name).shuffle(int(self._random.integers(2**31)))
            if rows.schema[name].is_float():
                # New values as well as a new order, or a statistic of the whole column would not move.
                shuffled *= pl.Series(self._random.uniform(0.5, 1, len(rows)), dtype=rows.schema[name])
            rows = rows.with_columns(pl.when(unknown).then(shuffled).otherwise(name).alias(name))
        return rows

    def _thin(self, rows: pl.DataFrame, unknown: pl.Expr) -> pl.DataFrame:
        return rows.filter(~(unknown & pl.Series(self._random.random(len(rows)) < _ROWS_REMOVED)))
