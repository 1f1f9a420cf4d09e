"""Formats that store a type with each column: Parquet, Stata and SAS."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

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
        row = 1
        with self._open() as file:
            for batch in file.iter_batches(_CELLS_A_BLOCK // len(types), columns=list(positions)):
                yield numbered(pl.DataFrame(batch).rename(positions), row)
                row += batch.num_rows

    def _open(self) -> Any:
        import pyarrow.parquet

        # Without a buffer size, pyarrow loads each row group whole, and that may be the whole file.
        return pyarrow.parquet.ParquetFile(readable(self._content), buffer_size=2**20, pre_buffer=False)


class StatisticalTable(Table):
    def __init__(self, name: str, content: Path | bytes, program: Literal["stata", "sas"]) -> None:
        self._content, self._program = content, program
        with self._open(rows=1) as reader:
            super().__init__(name, [str(column) for column in reader.read(1).columns])

    def blocks(self, types: ColumnTypes) -> Iterator[pl.DataFrame]:
        row = 1
        with self._open(rows=_CELLS_A_BLOCK // len(self.header)) as reader:
            for frame in reader:
                columns = {str(place): pl.from_pandas(frame.iloc[:, place]) for place in types}
                yield numbered(pl.DataFrame(columns), row)
                row += len(frame)

    def _open(self, rows: int) -> Any:
        import pandas  # type: ignore[import-untyped, unused-ignore]

        if self._program == "stata":
            return pandas.read_stata(readable(self._content), chunksize=rows, convert_categoricals=False)
        return pandas.read_sas(readable(self._content), format="sas7bdat", chunksize=rows, encoding="latin-1")
