"""Formats that store a type with each column: Parquet, Stata and SAS."""

import io
from collections.abc import Iterator
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import polars as pl

from premia_sources.containers.table import ColumnTypes, Table, numbered

_CELLS_A_BLOCK = 2**22


def readable(content: Path | bytes) -> Path | io.BytesIO:
    return content if isinstance(content, Path) else io.BytesIO(content)


class ParquetTable(Table):
    def __init__(self, name: str, content: Path | bytes) -> None:
        self._content = content
        with self._open() as file:
            self._stored_names: list[str] = file.schema_arrow.names
        super().__init__(name, self._stored_names)

    def blocks(self, types: ColumnTypes) -> Iterator[pl.DataFrame]:
        positions = {self._stored_names[place]: str(place) for place in types}
        with self._open() as file:
            batches = file.iter_batches(_CELLS_A_BLOCK // len(types), columns=list(positions))
            yield from _numbered_in_turn(pl.DataFrame(batch).rename(positions) for batch in batches)

    def _open(self) -> Any:
        import pyarrow.parquet

        # Without a buffer size, pyarrow loads each row group whole, and that may be the whole file.
        return pyarrow.parquet.ParquetFile(readable(self._content), buffer_size=2**20, pre_buffer=False)


class StataTable(Table):
    def __init__(self, name: str, content: Path | bytes) -> None:
        self._content = content
        with self._open(rows=1) as reader:
            super().__init__(name, list(reader.variable_labels()))

    def blocks(self, types: ColumnTypes) -> Iterator[pl.DataFrame]:
        with self._open(rows=_CELLS_A_BLOCK // len(self.header)) as reader:
            yield from _numbered_in_turn(
                pl.DataFrame({str(place): pl.from_pandas(frame.iloc[:, place]) for place in types}) for frame in reader
            )

    def _open(self, rows: int) -> Any:
        import pandas  # type: ignore[import-untyped, unused-ignore]

        return pandas.read_stata(readable(self._content), chunksize=rows, convert_categoricals=False)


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
