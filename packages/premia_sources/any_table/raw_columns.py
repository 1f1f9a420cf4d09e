"""The cells of a file or a frame, before anything is made of them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from premia_schemas.errors import InputError
from premia_sources.column_names import bare_name, is_unnamed, plain_name
from premia_sources.containers.table import LINE, MISFIT_WIDTH, Table, blaming
from premia_sources.odd_rows import check_widths, without_blank_rows
from premia_sources.source import no_rows_error
from premia_sources.wording import listing

MAX_CELLS = 100_000_000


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
