"""Exports one of a study's tables to a file, or the report's parts to a folder."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import Literal

from premia.actions.reading import is_simulated, last_good_parts, read_table, readable_features, readable_results
from premia.folder.own_forecasts import OWN_FOLDER
from premia.folder.workspace import Workspace, absolute
from premia.outputs.tables import TABLE_EXTENSIONS, check_target, write_table
from premia.steps.report import REPORT, report_content
from premia_schemas.errors import PremiaError, SettingsError
from premia_store.artefact import Artefact
from premia_store.atomic import write_atomically


def check_output(workspace: Workspace, path: Path) -> None:
    if workspace.is_input(path):
        raise SettingsError(f"{path} is, or would become, one of the study's inputs. Choose another place.")
    for folder in (OWN_FOLDER, "store"):
        if path.is_relative_to(absolute(folder, workspace.folder)):
            raise SettingsError(f"The study keeps its own files in {folder}/. Choose another place.")


def export_table(workspace: Workspace, name: str, path: Path) -> None:
    check_output(workspace, path)
    check_target(path)
    # Reading the table gives the same warnings.
    with warnings.catch_warnings(action="ignore"):
        check_target(path, *_size_unread(workspace, name))
    table = read_table(workspace, name)
    if path.suffix.lower() == ".tex":
        from premia_report.paper import as_in_a_paper

        table, name = as_in_a_paper(table, name)
    write_table(table, path, name, is_simulated(workspace))


def export_report(workspace: Workspace, folder: Path, figures: Literal["pdf", "svg"]) -> list[Path]:
    """The files written, the document last. Other files in the folder are left alone."""
    from premia_report.paper import paper_files

    if figures not in ("pdf", "svg"):
        raise SettingsError(f"Figures are written as pdf or svg, not {figures}.")
    check_output(workspace, folder)
    if folder.suffix.lower() in (*TABLE_EXTENSIONS, ".pdf", ".svg", ".html") or folder.is_file():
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
