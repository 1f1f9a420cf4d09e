"""Rows that are not data: blank ones, those of another width, and text beneath a table."""

from collections.abc import Iterator

import polars as pl

from premia_schemas.errors import InputError
from premia_sources.containers.table import LINE, MISFIT_WIDTH, Table


def up_to_text(blocks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    for block in blocks:
        block = without_blank_rows(block)
        cells = pl.exclude(LINE, MISFIT_WIDTH).cast(pl.String)
        has_number = pl.any_horizontal(cells.str.contains(r"^\s*-?\d[\d\s.,/:-]*$").fill_null(False))
        end = block.select(has_number).to_series().index_of(False)
        yield block[:end]
        if end is not None:
            return


def check_widths(table: Table, cells: pl.DataFrame) -> None:
    if MISFIT_WIDTH in cells.columns and (misfits := cells.drop_nulls(MISFIT_WIDTH)).height:
        line, width = misfits[LINE][0], misfits[MISFIT_WIDTH][0]
        advice = (
            "Remove the line if it is a note; otherwise the file may have been cut short."
            if width < len(table.header)
            else f"Put quotes round any value that holds {table.separator!r}."
        )
        raise InputError(
            f"{table.name}, line {line}: the header has {len(table.header)} cells and this line {width}. {advice}"
        )


def without_blank_rows(cells: pl.DataFrame) -> pl.DataFrame:
    values = [column for column in cells.get_columns() if column.name not in (LINE, MISFIT_WIDTH)]
    if not all(column.has_nulls() for column in values):
        return cells
    return cells.filter(pl.any_horizontal(pl.col(column.name).is_not_null() for column in values))
