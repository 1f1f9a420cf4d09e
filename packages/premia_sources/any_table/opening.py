"""Opens a file or a frame that has no entry in a study.toml, and reads its cells as they are."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl
from pydantic import ValidationError

from premia_schemas.accounting import RowAccounting
from premia_schemas.errors import EntryError, InputError, SettingsError
from premia_schemas.input_settings import InputFile
from premia_sources.cells.codes import StockNames
from premia_sources.column_names import USUAL_NAMES, bare_name, is_pattern, is_unnamed, plain_name
from premia_sources.containers.frames import FrameTable
from premia_sources.containers.opening import open_tables
from premia_sources.containers.table import LINE, Table, blaming, even_blocks, without_blank_rows
from premia_sources.containers.text import COMMON_ENCODINGS
from premia_sources.messages import listing
from premia_sources.source import Source, no_rows_error

TableLike: TypeAlias = str | PathLike[str] | pl.DataFrame | Any
"""A path, a polars or pandas frame, or a mapping of columns."""

MAX_CELLS = 100_000_000
# The parsers' advice is about study.toml, which a lone table lacks.
_ADVICE_WITHOUT_A_STUDY = {
    "date_order": "Write dates as 1984-07-31.",
    "time_zone": "Write dates as 1984-07-31, with no time.",
    "decimal_mark": "Save the table as a workbook, or as CSV with decimal points throughout.",
    "sheet": "Name one with --sheet.",
    "encoding": f"Save it as CSV in UTF-8, or give --encoding: {COMMON_ENCODINGS}.",
    "missing": "Correct or empty the cell.",
    "ignore": "Correct or empty the cell.",
}
_MEASUREMENT = re.compile(r"[-+]?\d*[.,]\d{2,}(e[-+]?\d+)?")


def open_table(source: TableLike, named: Collection[str], sheet: str | None, encoding: str | None = None) -> Table:
    """`named` are columns that the table is known to have, which helps to find its header."""
    if not isinstance(source, str | PathLike):
        with blaming("The table", is_file=False):
            return FrameTable("The table", source)
    # Path.expanduser raises on a name like Excel's ~$Book.xlsx.
    path = Path(os.path.expanduser(source))  # noqa: PTH111
    if not path.exists():
        raise InputError(f"{path} does not exist. Correct the path.")
    try:
        entry = InputFile(path=str(path), sheet=sheet, encoding=encoding)
    except ValidationError as error:
        raise SettingsError(f"{error.errors()[0]['msg'].removeprefix('Value error, ')}.") from error
    tables = open_tables(path.name, entry, set(map(bare_name, named)))
    if len(tables) > 1:
        raise InputError(f"{path.name} holds {len(tables):,} files. Name one file, with one table.")
    if sum(bool(_MEASUREMENT.fullmatch(name)) for name in tables[0].header) > len(tables[0].header) / 3:
        raise InputError(f"{path.name} begins with numbers. Add a first row that names the columns.")
    return tables[0]


def has_columns(path: Path, names: Collection[str]) -> bool:
    """Whether the file is a table with all these columns."""
    try:
        return set(names) <= set(open_table(path, names, None).header)
    except InputError:
        return False


def lone_source(
    table: TableLike, named: Collection[str] = (), sheet: str | None = None, encoding: str | None = None
) -> Source:
    """For a table of stocks and dates, which is read as a study's inputs are."""
    opened = open_table(table, {*named, *USUAL_NAMES["stock"]}, sheet, encoding)
    return Source(opened.name, opened, InputFile(path=opened.name), RowAccounting(), StockNames())


def key_column(source: Source, role: str) -> str:
    """A lone table has no entry in which to map it, so the advice is to rename it."""
    column = source.column_for(role)
    if column is None:
        raise source.lacks(role, f"Give it one of these names: {', '.join(USUAL_NAMES[role][:10])}.")
    return column


@contextmanager
def advising_without_a_study() -> Iterator[None]:
    try:
        yield
    except EntryError as error:
        if not error.advice:
            raise
        advice = dict.fromkeys(_ADVICE_WITHOUT_A_STUDY[setting] for setting in error.advice)
        raise InputError(" ".join([error.problem, *advice])) from error.__cause__


@dataclass(frozen=True)
class Cells:
    table: Table
    lines: pl.Series
    columns: dict[str, pl.Series]
    unnamed: set[str]

    def find(self, wanted: str) -> str:
        """A column's name as the table spells it."""
        for spelling in (str, plain_name, bare_name):
            if len(found := [name for name in self.columns if spelling(name) == spelling(wanted)]) == 1:
                return found[0]
        raise InputError(f"{self.table.name} has no column {wanted}, only: {listing(self.columns, 30)}.")

    def without(self, rows: Sequence[int]) -> "Cells":
        kept = pl.repeat(True, len(self.lines), eager=True).scatter(rows, False)
        columns = {name: column.filter(kept) for name, column in self.columns.items()}
        return Cells(self.table, self.lines.filter(kept), columns, self.unnamed)


def read_cells(table: Table) -> Cells:
    """Text from a text file or a sheet, and stored types from the rest. Blank rows are left out."""
    blocks, cells = [], 0
    with blaming(table.name, table.is_file):
        for block in even_blocks(table, dict.fromkeys(range(len(table.header)), pl.String)) if table.header else ():
            blocks.append(without_blank_rows(block))
            cells += blocks[-1].height * len(table.header)
            if cells > MAX_CELLS:
                raise InputError(f"{table.name} has over {MAX_CELLS:,} cells, the limit. Use fewer rows or columns.")
        if not cells:
            raise no_rows_error(table.name)
        rows = pl.concat(blocks, how="vertical_relaxed")
    names = _names(table.name, table.header)
    columns = {name: rows[str(place)].alias(name) for place, name in enumerate(names)}
    unnamed = {name for name, written in zip(names, table.header, strict=True) if is_unnamed(written)}
    filled = {name: cells for name, cells in columns.items() if name not in unnamed or cells.count()}
    return Cells(table, rows[LINE].alias(table.row_word), filled, unnamed)


def _names(file: str, header: Sequence[str]) -> list[str]:
    names = [f"column {place}" if is_unnamed(name) else name for place, name in enumerate(header, 1)]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{file} has {count} columns named {name}. Rename or remove one.")
        if is_pattern(name):
            raise InputError(f"{file}: a column cannot be called {name}. Rename it.")
    return names
