"""Writes a page into a folder, with its tables as CSV and as LaTeX."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from premia_report.blocks import Block
from premia_report.export import write_table
from premia_report.page import render_page
from premia_report.paper.files import section_files
from premia_schemas.errors import SettingsError
from premia_store.atomic import is_premia_page, write_atomically


@dataclass(frozen=True)
class Page:
    title: str
    subject: str
    summary: Mapping[str, str]
    sections: Mapping[str, Sequence[Block]]
    simulated: bool


def check_results(page: Path, others: Iterable[Path] = (), is_ours: Callable[[Path], bool] = lambda _: True) -> None:
    """Refuses to replace a file that premia did not write.

    Of the `others`, premia's are those that stand beside a page of its own, and that pass `is_ours`.
    """
    if blocking := next((folder for folder in page.parents if folder.is_file()), None):
        raise SettingsError(f"{blocking} is a file. Name a folder for the results.")
    existing = [path for path in (page, *others) if path.exists()]
    if page.is_file() and is_premia_page(page):
        existing = [path for path in existing if path != page and not is_ours(path)]
    if taken := [path.name for path in existing]:
        raise SettingsError(
            f"The results would replace {', '.join(taken)} in {page.parent}, which premia did not write. "
            "Choose another folder."
        )


def write_results(path: Path, page: Page, tables: Mapping[str, pl.DataFrame], figures: bool) -> Path:
    """`path` is the page's, and is returned. `figures` asks for each figure as a PDF too."""
    html = render_page(page.title, page.summary, page.sections, subject=page.subject, simulated=page.simulated)
    paper = section_files(page.title, page.sections, page.simulated, "pdf" if figures else None)
    # The page comes first, since it marks the files beside it as premia's.
    files = {path: html.encode()} | {path.parent / name: data for name, data in paper.items()}
    sheets = {path.parent / f"{name}.csv": table for name, table in tables.items()}
    check_results(path, [*files.keys() - {path}, *sheets])
    for target, data in files.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(target, data)
    for target, table in sheets.items():
        write_table(table, target)
    return path
