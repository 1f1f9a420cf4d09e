"""Looks a study's features up for a user's own stocks and dates."""

from collections.abc import Iterable

import polars as pl

from premia_schemas.errors import EntryError, InputError
from premia_sources.any_table.opening import TableLike, lone_source
from premia_sources.cells.codes import match_stocks
from premia_sources.containers.frames import as_polars
from premia_sources.containers.table import LINE
from premia_sources.fields import Label
from premia_sources.messages import listing

_KEYS = ["stock", "month"]


def as_of(rows: TableLike, values: pl.DataFrame | Iterable[pl.DataFrame]) -> pl.DataFrame:
    """The frame `rows`, with each feature as it stood at the start of the month that holds the row's date.

    `values` has stock, month and the features, in one frame or in several, such as one a year.
    A row whose stock or month is not there keeps its place, with nulls.
    """
    frame = as_polars(rows)
    keys = _keys(frame)
    found = []
    for part in [values] if isinstance(values, pl.DataFrame) else values:
        asked = keys.with_columns(stock=match_stocks(keys["stock"], part["stock"]))
        found.append(asked.join(part.cast({"stock": pl.String}), _KEYS).drop(_KEYS))
    lines = pl.DataFrame({LINE: pl.int_range(1, frame.height + 1, dtype=pl.UInt32, eager=True)})
    return frame.with_columns(lines.join(pl.concat(found), LINE, "left", maintain_order="left").drop(LINE))


def years_asked(rows: TableLike) -> list[int]:
    """The years that `as_of` needs for these rows."""
    return sorted(_keys(as_polars(rows))["month"].dt.year().drop_nulls().unique())


def _keys(frame: pl.DataFrame) -> pl.DataFrame:
    source = lone_source(frame)
    stock, day = source.column_for("stock"), source.column_for("date")
    if stock is None or day is None:
        raise InputError(f"The rows need the columns stock and date; they have {listing(frame.columns, 30)}.")
    fields = {"stock": Label(source.place(stock), pl.String, list), "month": source.month(day)}
    try:
        blocks = source.read(fields, needs_dates=False)
    except InputError as error:
        problem = error.problem if isinstance(error, EntryError) else error
        raise InputError(f"The rows' {day} column must hold dates, such as 1987-05-29. {problem}") from error
    empty = pl.DataFrame(schema={LINE: pl.UInt32, "stock": pl.String, "month": pl.Date})
    return pl.concat([empty, *(block.select(LINE, *_KEYS) for block in blocks)])
