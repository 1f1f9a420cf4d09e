"""Formats that store a type with each column: Parquet, Stata and SAS."""

import io
from collections.abc import Iterator
from itertools import count, takewhile
from pathlib import Path
from typing import Any, cast

import polars as pl

from premia_sources.containers.table import ColumnTypes, Table, numbered

_CELLS_A_BLOCK = 2**22
_STATA_PERIODS = {"%tw": "1w", "%tm": "1mo", "%tq": "3mo", "%th": "6mo", "%ty": "1y"}


def readable(content: Path | bytes) -> Path | io.BytesIO:
    return content if isinstance(content, Path) else io.BytesIO(content)


class ParquetTable(Table):
    def __init__(self, name: str, content: Path | bytes) -> None:
        self._content = content
        with self._open() as file:
            self._stored_names: list[str] = file.schema_arrow.names
            described = (file.schema_arrow.pandas_metadata or {}).get("columns", ())
        self._periods = {column["field_name"] for column in described if column["numpy_type"].startswith("period[")}
        super().__init__(name, self._stored_names)

    def blocks(self, types: ColumnTypes) -> Iterator[pl.DataFrame]:
        positions = {self._stored_names[place]: str(place) for place in types}
        with self._open() as file:
            batches = file.iter_batches(_CELLS_A_BLOCK // len(types), columns=list(positions))
            yield from _numbered_in_turn(self._frame(batch).rename(positions) for batch in batches)

    def _frame(self, batch: Any) -> pl.DataFrame:
        """A pandas period is dated by its last day."""
        periods = sorted(self._periods.intersection(batch.schema.names))
        ends = [pl.from_pandas(batch.select([name]).to_pandas().reset_index()[name].dt.end_time) for name in periods]
        others = pl.DataFrame(batch.drop_columns(periods))
        return pl.DataFrame([*others, *(end.cast(pl.Date) for end in ends)])

    def _open(self) -> Any:
        import pyarrow.parquet

        # Without a buffer size, pyarrow loads each row group whole, and that may be the whole file.
        return pyarrow.parquet.ParquetFile(readable(self._content), buffer_size=2**20, pre_buffer=False)


class StataTable(Table):
    def __init__(self, name: str, content: Path | bytes) -> None:
        import pyreadstat

        self._content = content
        _, about = pyreadstat.read_dta(readable(content), metadataonly=True, output_format="dict")
        super().__init__(name, about.column_names)
        formats = (about.original_variable_types[column] or "" for column in about.column_names)
        self._periods = [_STATA_PERIODS.get(written[:3]) for written in formats]

    def blocks(self, types: ColumnTypes) -> Iterator[pl.DataFrame]:
        import pandas  # type: ignore[import-untyped, unused-ignore]

        rows = _CELLS_A_BLOCK // len(self.header)
        with pandas.read_stata(readable(self._content), chunksize=rows, convert_categoricals=False) as reader:
            yield from _numbered_in_turn(
                pl.DataFrame({str(place): self._column(frame, place) for place in types}) for frame in reader
            )

    def _column(self, frame: Any, place: int) -> pl.Series:
        """pandas dates a period by its first day, when its values were not yet known."""
        column = cast(pl.Series, pl.from_pandas(frame.iloc[:, place]))
        period = self._periods[place]
        return column.dt.offset_by(period).dt.offset_by("-1d") if period else column


class SasTable(Table):
    def __init__(self, name: str, content: Path | bytes, is_transport: bool) -> None:
        self._content, self._is_transport = content, is_transport
        super().__init__(name, self._read(row_limit=1).columns)

    def blocks(self, types: ColumnTypes) -> Iterator[pl.DataFrame]:
        positions = {self.header[place]: str(place) for place in types}
        # Each read starts over from the top of the file, so these blocks are larger.
        rows = 4 * _CELLS_A_BLOCK // len(types)
        frames = (self._read(usecols=list(positions), row_offset=start, row_limit=rows) for start in count(0, rows))
        return _numbered_in_turn(frame.rename(positions) for frame in takewhile(len, frames))

    def _read(self, **options: Any) -> pl.DataFrame:
        import pyreadstat

        read: Any = pyreadstat.read_xport if self._is_transport else pyreadstat.read_sas7bdat
        frame: pl.DataFrame = read(readable(self._content), output_format="polars", encoding="latin1", **options)[0]
        return frame


def _numbered_in_turn(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    row = 1
    for frame in frames:
        yield numbered(frame, row)
        row += frame.height
