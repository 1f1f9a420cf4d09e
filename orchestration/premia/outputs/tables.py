"""Writes a table to a file, in the format that its extension names."""

import io
from pathlib import Path
from typing import BinaryIO

import polars as pl

from premia.outputs.places import check_file
from premia_schemas.errors import SettingsError
from premia_store.atomic import replacing

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
TABLE_EXTENSIONS = (*_SEPARATORS, ".parquet", ".xlsx", ".tex")
_ROWS_A_WRITE = 50_000
_FORMULA_START = r"^([=+\-@\t\r])"
# Rows, columns and cells. Excel sets the first two for a sheet; the rest keep a file quick to write and to open.
_LIMITS = {".xlsx": (1_048_575, 16_384, 10_000_000), ".tex": (1_000, 40, 40_000)}


def write_delimited(table: pl.DataFrame, file: BinaryIO, separator: str = ",") -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, and so stays text."""
    names = pl.Series(table.columns).str.replace(_FORMULA_START, "'$1")
    text = pl.selectors.string(include_categorical=True) | pl.selectors.enum()
    safe = table.with_columns(text.cast(pl.String).str.replace(_FORMULA_START, "'$1"))
    safe = safe.rename(dict(zip(table.columns, names, strict=True)))
    # In blocks, and through Python's own write: polars turns a closed pipe or a full disk into an error with no number.
    for first in range(0, max(1, len(safe)), _ROWS_A_WRITE):
        safe.slice(first, _ROWS_A_WRITE).write_csv(block := io.BytesIO(), separator=separator, include_header=not first)
        file.write(block.getbuffer())


def check_target(path: Path, rows: int = 0, columns: int = 0) -> None:
    """Refuses what `write_table` would, before the work of making the table."""
    check_file(path, TABLE_EXTENSIONS)
    sizes = {"rows": rows, "columns": columns, "cells": rows * columns}
    for (unit, size), limit in zip(sizes.items(), _LIMITS.get(path.suffix.lower(), ()), strict=False):
        if size > limit:
            raise SettingsError(
                f"The table has {size:,} {unit}, and the limit for {path.suffix} is {limit:,}. Use .csv or .parquet."
            )


def write_table(table: pl.DataFrame, path: Path, title: str = "", simulated: bool = False) -> None:
    """A workbook and a LaTeX table carry the title, and say if the data is simulated."""
    check_target(path, *table.shape)
    with replacing(path) as file:
        match path.suffix.lower():
            case ".xlsx":
                from premia.outputs.workbooks import workbook

                file.write(workbook(table, title or path.stem, simulated))
            case ".tex":
                from premia_report.paper import frame_as_latex

                file.write(frame_as_latex(table, title or path.stem, simulated).encode())
            case ".parquet":
                table.write_parquet(buffer := io.BytesIO())
                file.write(buffer.getbuffer())
            case extension:
                write_delimited(table, file, _SEPARATORS[extension])
