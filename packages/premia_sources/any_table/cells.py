"""The cells of a file or a frame, before anything is made of them."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from premia_schemas.errors import InputError
from premia_schemas.input_settings import InputFile
from premia_sources.column_names import bare_name, is_unnamed, plain_name
from premia_sources.containers.opening import open_tables
from premia_sources.containers.table import LINE, MISFIT_WIDTH, ColumnTypes, Table, blaming, numbered
from premia_sources.fields import check_widths, without_blank_rows
from premia_sources.source import no_rows_error
from premia_sources.wording import listing

MAX_CELLS = 100_000_000
_MEASUREMENT = re.compile(r"[-+]?\d*[.,]\d{2,}(e[-+]?\d+)?")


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


def open_file(path: Path, named: Collection[str], sheet: str | None) -> Table:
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


def open_frame(frame: Any) -> Table:
    return _FrameTable(frame)


def read_cells(table: Table) -> Cells:
    """Text from a text file or a sheet, and stored types from the rest. Blank rows are left out."""
    blocks, cells = [], 0
    with blaming(table.name):
        for block in table.blocks(dict.fromkeys(range(len(table.header)), pl.String)) if table.header else ():
            check_widths(table, block)
            blocks.append(without_blank_rows(block.drop(MISFIT_WIDTH, strict=False)))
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
        # Polars takes these for patterns that select other columns.
        if re.fullmatch(r"\*|\^.*\$", name):
            raise InputError(f"{file}: a column cannot be called {name}. Rename it.")
    return names
