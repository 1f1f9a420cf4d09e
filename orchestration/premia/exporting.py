"""Writes a stored study's tables and figures to files, but never where the study would read them."""

import warnings
from os import PathLike
from pathlib import Path
from typing import Literal

from premia.folder.own_models import OWN_FOLDER
from premia.folder.workspace import Workspace
from premia.reading import read_table, readable_panel, readable_results
from premia.steps.results import ANALYSES
from premia_report.export import TABLE_EXTENSIONS, check_target, write_study_table
from premia_schemas.errors import SettingsError
from premia_store.atomic import write_atomically
from premia_study.system import absolute


def output_path(study: Path, path: str | PathLike[str]) -> Path:
    """The absolute path, unless a file there would become an input or lie among the study's own."""
    if Workspace(study).is_input(target := absolute(path)):
        raise SettingsError(f"{target} is, or would become, one of the study's inputs. Choose another place.")
    for folder in (OWN_FOLDER, "store"):
        if target.is_relative_to(absolute(folder, study)):
            raise SettingsError(f"The study keeps its own files in {folder}/. Choose another place.")
    return target


def table_path(study: Path, path: str | PathLike[str]) -> Path:
    """Likewise for a table. Ask before the work of making it."""
    check_target(target := output_path(study, path))
    return target


def export_table(workspace: Workspace, name: str, target: Path) -> None:
    # The two tables that take long to read are sized first. Reading them gives the same warnings.
    with warnings.catch_warnings(action="ignore"):
        panel = readable_panel(workspace)
        if name == "panel":
            check_target(target, len(panel), len(panel.features))
        if name == "forecasts":
            check_target(target, sum(panel.years[year].rows for year in read_table(workspace, "fits")["test_year"]), 1)
    write_study_table(read_table(workspace, name), name, target, panel.record.simulated)


def export_paper(workspace: Workspace, folder: str | PathLike[str], figures: Literal["pdf", "svg"]) -> list[Path]:
    """The report's tables and figures. Returns the paths written, the document last."""
    from premia_report.paper import paper_files

    if figures not in ("pdf", "svg"):
        raise SettingsError(f"Figures are written as pdf or svg, not {figures}.")
    target = output_path(workspace.folder, folder)
    if target.suffix.lower() in (*TABLE_EXTENSIONS, ".pdf", ".svg", ".html") or target.is_file():
        raise SettingsError(f"The report's tables and figures are many files. Name a folder, not {target.name}.")
    content = readable_results(workspace, *ANALYSES).report_content()
    with workspace.observer.task("Drawing the figures"):
        files = {target / name: data for name, data in paper_files(content, figures).items()}
    for path, data in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, data)
    return list(files)
