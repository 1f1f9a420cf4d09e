"""A pandas or polars frame as a table. Only the columns asked for are converted, a block at a time."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, cast

import polars as pl

from premia_schemas.errors import InputError
from premia_sources.cells.dates import is_date
from premia_sources.column_names import USUAL_NAMES, bare_name
from premia_sources.containers.header import LABELS, count_label_rows
from premia_sources.containers.table import CELLS_A_BLOCK, LINE, ColumnTypes, Table, blaming, numbered, numbered_in_turn

_ROWS_TO_TELL = 10


class FrameTable(Table):
    """Takes a pandas frame or series, a polars frame that may be lazy, or whatever makes a polars frame."""

    is_file = False

    def __init__(self, name: str, frame: Any) -> None:
        self._polars: pl.DataFrame | pl.LazyFrame | None = None
        self._pandas: list[Any] = []
        if hasattr(frame, "iloc"):
            names, self._pandas = _pandas_columns(frame.to_frame() if frame.ndim == 1 else frame)
        else:
            self._polars = _polars_frame(frame)
            names = self._polars.collect_schema().names()
        super().__init__(name, names)
        self._label_rows = 0
        top = self.top(_ROWS_TO_TELL).drop(LINE)
        # Labels that were read as rows leave every column as text.
        is_text = top.width > 2 and all(dtype == pl.String for dtype in top.dtypes)
        if is_text and (labels := count_label_rows(top.fill_null("").rows())):
            self._label_rows = labels
            self.passed_over.add(LABELS)

    def blocks(self, types: ColumnTypes) -> Iterator[pl.DataFrame]:
        rows = CELLS_A_BLOCK // max(1, len(types))
        if self._polars is None:
            starts = range(self._label_rows, len(self._pandas[0]), rows)
            parts = (self._slice(list(types), start, rows) for start in starts)
        else:
            parts = (part for part in self._slice(list(types), self._label_rows, None).iter_slices(rows))
        return numbered_in_turn(parts, 1 + self._label_rows)

    def top(self, rows: int) -> pl.DataFrame:
        return numbered(self._slice(range(len(self.header)), self._label_rows, rows), 1 + self._label_rows)

    def _slice(self, places: Sequence[int], start: int, rows: int | None) -> pl.DataFrame:
        if self._polars is not None:
            columns = (pl.nth(place).alias(str(place)) for place in places)
            return self._polars.lazy().slice(start, rows).select(columns).collect()
        stop = None if rows is None else start + rows
        return pl.DataFrame({str(place): _converted(self._pandas[place].iloc[start:stop]) for place in places})


def as_polars(frame: Any, name: str = "The table") -> pl.DataFrame:
    """All of a frame, with its index among its columns. Saved as Parquet, it reads as the frame does."""
    with blaming(name, is_file=False):
        table = FrameTable(name, frame)
        for column, count in Counter(table.header).items():
            if count > 1:
                raise InputError(f"{name} has {count} columns named {column}. Rename or remove one.")
        cells = table.top(2**31 - 1).drop(LINE)
    return pl.DataFrame(dict(zip(table.header, cells, strict=True)))


def _polars_frame(frame: Any) -> pl.DataFrame | pl.LazyFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame
    if isinstance(frame, Mapping):
        frame = {str(label): column for label, column in frame.items()}
    return pl.DataFrame(frame, strict=False)


def _pandas_columns(frame: Any) -> tuple[list[str], list[Any]]:
    """The levels of the index that say something, then the columns."""
    names = [_label(label) for label in frame.columns]
    levels = [frame.index.get_level_values(place) for place in range(frame.index.nlevels)]
    index: dict[str, Any] = {}
    for level in levels:
        name = _label(level.name) if level.name is not None else _name_level(level, levels, [*index, *names])
        # set_index(drop=False) leaves a copy among the columns.
        if name is not None and name not in names:
            index[name] = level.to_frame(index=False).iloc[:, 0]
    return [*index, *names], [*index.values(), *(column for _, column in frame.items())]


def _name_level(level: Any, levels: Sequence[Any], taken: Sequence[str]) -> str | None:
    """What to call a level that has no name. None for row numbers."""
    if _holds_dates(level):
        role, name = "date", "date"
    elif not _counts_rows(level) or any(map(_holds_dates, levels)):
        role, name = "stock", "id"
    else:
        return None
    named = [*taken, *(str(other.name) for other in levels)]
    return None if any(bare_name(column) in USUAL_NAMES[role] for column in named) else name


def _counts_rows(level: Any) -> bool:
    """R keeps its row numbers as text."""
    return level.dtype.kind in "iuf" or (
        all(str(value).isdigit() for value in level[:_ROWS_TO_TELL]) and level.is_unique
    )


def _holds_dates(level: Any) -> bool:
    return type(level).__name__ != "RangeIndex" and all(is_date(str(value)) for value in level[:_ROWS_TO_TELL])


def _label(label: Any) -> str:
    """Two levels are written as pandas writes them in Parquet."""
    parts = [str(part) for part in label if str(part)] if isinstance(label, tuple) else [str(label)]
    return str(tuple(parts)) if len(parts) > 1 else "".join(parts)


def _converted(column: Any) -> pl.Series:
    kind = column.dtype.name
    if kind == "category":
        codes = pl.Series(column.cat.codes.to_numpy())
        return _converted(column.cat.categories.to_series()).gather(codes.set(codes < 0, None))
    if kind.startswith("period"):
        return _converted(column.dt.end_time).cast(pl.Date)
    if kind.startswith("Sparse"):
        return _converted(column.sparse.to_dense())
    if column.dtype.kind in "Oc":
        # Arrow refuses a column that mixes numbers, dates and text, and polars one of other objects.
        with suppress(Exception, pl.exceptions.PanicException):
            if (values := cast(pl.Series, pl.from_pandas(column))).dtype == pl.String:
                return values
        column = column.astype("string")
    return cast(pl.Series, pl.from_pandas(column))
