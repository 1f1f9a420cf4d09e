"""Calendar-month arithmetic. Tables meet on the month, never on the day."""

import numpy as np
import polars as pl

from premia_schemas.arrays import Integers


def months_later(date: pl.Expr, months: int) -> pl.Expr:
    """The end of the calendar month that comes `months` after the date's own."""
    return date.dt.offset_by(f"{months}mo").dt.month_end()


def delayed(table: pl.DataFrame, months: int) -> pl.DataFrame:
    """The same rows, each filed under a month that much later."""
    # Calendar arithmetic is slow by the row, and a panel has only a few hundred months.
    old = table.select(pl.col("month").unique())
    new = old.select(months_later(pl.col("month"), months))
    return table.with_columns(pl.col("month").replace_strict(old["month"], new["month"], return_dtype=pl.Date))


def month_of(day: Integers) -> Integers:
    """Days and months both count from the start of 1970."""
    first, last = (day.min(), day.max()) if len(day) else (0, 0)
    months = np.arange(first, last + 1).astype("datetime64[D]").astype("datetime64[M]")
    of_day: Integers = months.astype(np.int64)[day - first]
    return of_day


def month_ends(month: Integers) -> pl.Series:
    return pl.Series(month.astype("datetime64[M]").astype("datetime64[D]")).dt.month_end()
