"""Writes a table to a file, in the format that its extension names."""

import io
from pathlib import Path

import polars as pl

from premia.outputs.places import check_file
from premia_schemas.errors import SettingsError
from premia_store.atomic import write_atomically

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
TABLE_EXTENSIONS = (*_SEPARATORS, ".parquet", ".xlsx", ".tex")
_FORMULA_START = r"^([=+\-@\t\r])"
# Rows, columns and cells. Excel sets the first two for a sheet; the rest keep a file quick to write and to open.
_LIMITS = {".xlsx": (1_048_575, 16_384, 10_000_000), ".tex": (1_000, 40, 40_000)}


def delimited_text(table: pl.DataFrame, separator: str = ",") -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, and so stays text."""
    names = pl.Series(table.columns).str.replace(_FORMULA_START, "'$1")
    text = pl.selectors.string(include_categorical=True) | pl.selectors.enum()
    safe = table.with_columns(text.cast(pl.String).str.replace(_FORMULA_START, "'$1"))
    buffer = io.BytesIO()
    safe.rename(dict(zip(table.columns, names, strict=True))).write_csv(buffer, separator=separator)
    return buffer.getvalue()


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
    match path.suffix.lower():
        case ".xlsx":
            from premia.outputs.workbooks import workbook

            content = workbook(table, title or path.stem, simulated)
        case ".tex":
            from premia_report.paper import frame_as_latex

            content = frame_as_latex(table, title or path.stem, simulated).encode()
        case ".parquet":
            table.write_parquet(buffer := io.BytesIO())
            content = buffer.getvalue()
        case extension:
            content = delimited_text(table, _SEPARATORS[extension])
    write_atomically(path, content)
