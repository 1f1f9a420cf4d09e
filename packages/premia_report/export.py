"""Writes a table or a picture to a file, in the format that its extension names."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import polars as pl

from premia_schemas.errors import SettingsError
from premia_store.atomic import replacing, write_atomically

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
TABLE_EXTENSIONS = (*_SEPARATORS, ".parquet", ".xlsx", ".tex")
PICTURE_EXTENSIONS = (".svg", ".pdf", ".png")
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


def check_file(path: Path, extensions: Sequence[str]) -> None:
    """Refuses a path that could not be written, before the work of making its content."""
    if not path.parent.is_dir():
        raise SettingsError(f"The folder {path.parent} does not exist. Make it, or choose another place.")
    if path.is_dir():
        raise SettingsError(f"{path} is a folder. Name a file.")
    if path.suffix.lower() not in extensions:
        raise SettingsError(f"{path.name} must end in {', '.join(extensions[:-1])} or {extensions[-1]}.")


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
                from premia_report.workbook import workbook

                file.write(workbook(table, title or path.stem, simulated))
            case ".tex":
                from premia_report.paper import frame_as_latex

                file.write(frame_as_latex(table, title or path.stem, simulated).encode())
            case ".parquet":
                table.write_parquet(buffer := io.BytesIO())
                file.write(buffer.getbuffer())
            case extension:
                write_delimited(table, file, _SEPARATORS[extension])


def write_study_table(table: pl.DataFrame, name: str, path: Path, simulated: bool) -> None:
    """For LaTeX it is laid out as a paper would print it."""
    if path.suffix.lower() == ".tex":
        from premia_report.paper import as_in_a_paper

        table, name = as_in_a_paper(table, name)
    write_table(table, path, name, simulated)


def write_waterfall(steps: pl.DataFrame, title: str, simulated: bool, path: Path) -> None:
    import vl_convert

    from premia_report.blocks import Figure, Subplot
    from premia_report.charts.contributions import waterfall
    from premia_report.paper import figure_svg

    svg = figure_svg(Figure(title, [Subplot(waterfall(steps), title)], half_width=True), simulated)
    match path.suffix.lower():
        case ".pdf":
            write_atomically(path, vl_convert.svg_to_pdf(svg))
        case ".png":
            write_atomically(path, vl_convert.svg_to_png(svg, scale=2))
        case _:
            write_atomically(path, svg.encode())
