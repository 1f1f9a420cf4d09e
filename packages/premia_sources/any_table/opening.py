"""Opens a file or a frame that has no entry in a study.toml."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from premia_schemas.errors import EntryError, InputError
from premia_schemas.input_settings import InputFile
from premia_sources.column_names import bare_name
from premia_sources.containers.opening import open_tables
from premia_sources.containers.table import ColumnTypes, Table, blaming, numbered

TableLike: TypeAlias = str | PathLike[str] | pl.DataFrame | Any
"""A path, a polars or pandas frame, or a mapping of columns."""

# The parsers' advice is about study.toml, which a lone table lacks.
_ADVICE_WITHOUT_A_STUDY = {
    "date_order": "Write dates as 1984-07-31.",
    "decimal_mark": "Save the table as a workbook, or as CSV with decimal points throughout.",
    "sheet": "Name one with --sheet.",
    "ignore": "Correct or empty the cell, or leave the column out with --ignore.",
}
_MEASUREMENT = re.compile(r"[-+]?\d*[.,]\d{2,}(e[-+]?\d+)?")


def open_table(source: TableLike, named: Collection[str], sheet: str | None) -> Table:
    return _open_file(Path(source), named, sheet) if isinstance(source, str | PathLike) else _FrameTable(source)


class _FrameTable(Table):
    def __init__(self, frame: Any) -> None:
        with blaming("The table"):
            self._frame = _as_polars(frame)
        super().__init__("The table", self._frame.columns)

    def blocks(self, types: ColumnTypes) -> Iterator[pl.DataFrame]:
        yield numbered(pl.DataFrame({str(place): self._frame.to_series(place) for place in types}), 1)


def _as_polars(frame: Any) -> pl.DataFrame:
    if not hasattr(frame, "reset_index"):
        return frame.collect() if isinstance(frame, pl.LazyFrame) else pl.DataFrame(frame, strict=False)
    frame = frame.reset_index(drop=not any(frame.index.names))
    for place, dtype in enumerate(frame.dtypes):
        if dtype.name.startswith("period"):
            frame.isetitem(place, frame.iloc[:, place].dt.end_time.dt.normalize())
    # Arrow refuses a column that mixes numbers and text.
    return pl.DataFrame(frame.astype(dict.fromkeys(frame.columns[frame.dtypes == "object"], "string")))


def _open_file(path: Path, named: Collection[str], sheet: str | None) -> Table:
    # Path.expanduser raises on a name like Excel's ~$Book.xlsx.
    path = Path(os.path.expanduser(path))  # noqa: PTH111
    if not path.exists():
        raise InputError(f"{path} does not exist. Correct the path.")
    tables = open_tables(path.name, InputFile(path=str(path), sheet=sheet), set(map(bare_name, named)))
    if len(tables) > 1:
        raise InputError(f"{path.name} holds {len(tables):,} files. Name one file, with one table.")
    if sum(bool(_MEASUREMENT.fullmatch(name)) for name in tables[0].header) > len(tables[0].header) / 3:
        raise InputError(f"{path.name} begins with numbers. Add a first row that names the columns.")
    return tables[0]


@contextmanager
def advising_without_a_study(**by_setting: str) -> Iterator[None]:
    try:
        yield
    except EntryError as error:
        if error.setting is None:
            raise
        advice = (_ADVICE_WITHOUT_A_STUDY | by_setting)[error.setting]
        raise InputError(f"{error.problem} {advice}") from error.__cause__
