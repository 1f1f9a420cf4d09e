"""Writes a table to a file, in the format that its extension names, and the report's parts to a folder."""

import io
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Literal

import polars as pl

from premia.own.forecasts import OWN_FOLDER
from premia.steps.report import REPORT, report_content
from premia.tables import last_good_parts, read_table, readable_features, readable_results
from premia.workspace import Workspace, absolute
from premia_schemas.errors import PremiaError, SettingsError
from premia_store.artefact import Artefact
from premia_store.atomic import write_atomically

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_EXTENSIONS = (*_SEPARATORS, ".parquet", ".xlsx", ".tex")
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
    extension = path.suffix.lower()
    if not path.parent.is_dir():
        raise SettingsError(f"The folder {path.parent} does not exist. Make it, or choose another place.")
    if path.is_dir():
        raise SettingsError(f"{path} is a folder. Name a file.")
    if extension not in _EXTENSIONS:
        raise SettingsError(f"{path.name} must end in .csv, .tsv, .parquet, .xlsx or .tex.")
    sizes = {"rows": rows, "columns": columns, "cells": rows * columns}
    for (unit, size), limit in zip(sizes.items(), _LIMITS.get(extension, ()), strict=False):
        if size > limit:
            raise SettingsError(
                f"The table has {size:,} {unit}, and the limit for {extension} is {limit:,}. Use .csv or .parquet."
            )


def check_output(workspace: Workspace, path: Path) -> None:
    if workspace.is_input(path):
        raise SettingsError(f"{path} is, or would become, one of the study's inputs. Choose another place.")
    for folder in (OWN_FOLDER, "store"):
        if path.is_relative_to(absolute(folder, workspace.folder)):
            raise SettingsError(f"The study keeps its own files in {folder}/. Choose another place.")


def write_table(table: pl.DataFrame, path: Path, title: str = "", simulated: bool = False) -> None:
    """A workbook and a LaTeX table carry the title, and say if the data is simulated."""
    check_target(path, *table.shape)
    match path.suffix.lower():
        case ".xlsx":
            from premia.workbooks import workbook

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


def export_table(workspace: Workspace, name: str, path: Path) -> None:
    check_output(workspace, path)
    check_target(path)
    # Reading the table gives the same warnings.
    with warnings.catch_warnings(action="ignore"):
        check_target(path, *_size_unread(workspace, name))
    table = read_table(workspace, name)
    with warnings.catch_warnings(action="ignore"):
        simulated = readable_features(workspace).index.facts["simulated"]
    if path.suffix.lower() == ".tex":
        from premia_report.paper import as_in_a_paper

        table, name = as_in_a_paper(table, name)
    write_table(table, path, name, simulated)


def export_report(workspace: Workspace, folder: Path, figures: Literal["pdf", "svg"]) -> list[Path]:
    """The files written, the document last. Other files in the folder are left alone."""
    from premia_report.paper import paper_files

    if figures not in ("pdf", "svg"):
        raise SettingsError(f"Figures are written as pdf or svg, not {figures}.")
    check_output(workspace, folder)
    if folder.suffix.lower() in (*_EXTENSIONS, ".pdf", ".svg", ".html") or folder.is_file():
        raise SettingsError(f"The report's tables and figures are many files. Name a folder, not {folder.name}.")
    content = report_content(workspace, _report_parts(workspace))
    with workspace.observer.task("Drawing the figures"):
        files = {folder / name: data for name, data in paper_files(content, figures).items()}
    for path, data in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, data)
    return list(files)


def _report_parts(workspace: Workspace) -> list[Artefact]:
    with suppress(PremiaError):  # `last_good_parts` reports it.
        if all(step.fresh(workspace) for step in REPORT.needs):
            return [step.ensure(workspace) for step in REPORT.needs]
    return last_good_parts(workspace)


def _size_unread(workspace: Workspace, name: str) -> tuple[int, int]:
    """The rows, and the least number of columns, of the two tables that take long to read."""
    if name == "panel":
        features = readable_features(workspace)
        return sum(year.rows for year in features.years.values()), len(features.features)
    if name == "forecasts":
        return sum(made.forecasts.facts["rows"] for made in readable_results(workspace, scored=False).made), 1
    return 0, 0
