"""The calls that read a stored study, and write its tables and figures to files."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from premia import running
from premia.folder.own_models import OWN_FOLDER
from premia.folder.workspace import Workspace, read_settings_text, writing
from premia.reading import read_table, readable_panel, readable_results, results_with
from premia.steps.features import FEATURES
from premia.steps.plan import plan
from premia.steps.results import ANALYSES, REPORT
from premia_report.export import TABLE_EXTENSIONS, check_target, write_study_table
from premia_schemas.errors import OutOfDateWarning, SettingsError
from premia_schemas.result_tables import table_schema
from premia_store.atomic import write_atomically
from premia_study.display import notebook_view
from premia_study.periods import as_month, describe_years
from premia_study.progress import watch
from premia_study.system import absolute, explaining_os_errors

if TYPE_CHECKING:
    import shap

    from premia_sources.any_table import TableLike


class StudyReader:
    """The part of `Study` that fits nothing."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = absolute(folder)
        read_settings_text(self.folder)

    def __repr__(self) -> str:
        return f"Study({str(self.folder)!r})"

    def _repr_html_(self) -> str:
        return notebook_view(repr(self), {"Status": status_summary(self.status())})

    @property
    def report_path(self) -> Path:
        """report.html in the study's folder, or premia-report.html if that is a file of your own."""
        return Workspace(self.folder).report_path

    @property
    def simulated(self) -> bool:
        """Whether the stored tables come from a simulated market."""
        with self._reading() as workspace, warnings.catch_warnings(action="ignore", category=OutOfDateWarning):
            return readable_panel(workspace).record.simulated

    def status(self) -> pl.DataFrame:
        """What a run would do: each asset and test year, its state (fresh, stale, missing or waiting) and why."""
        with self._reading() as workspace:
            lines = [(task.step.asset, task.year, task.state, task.reason) for task in plan(workspace)]
        schema = {"asset": pl.String, "test_year": pl.Int64, "state": pl.String, "reason": pl.String}
        return pl.DataFrame(lines, schema, orient="row")

    def table(self, name: str) -> pl.DataFrame:
        """Any of the study's tables, as a polars frame.

        If the study has changed since its last good run, it is that run's table, with an `OutOfDateWarning`.

        Args:
            name: Such as "r2", "portfolio_summary", "shap" or "forecasts". The manual's page Tables lists them.

        Example:
            >>> study.table("r2").filter(group="all")
        """
        self._build_for(name)
        with self._reading() as workspace:
            return read_table(workspace, name)

    def model(self, name: str, year: int) -> Any:
        """The model that forecast a test year, as one of `premia.models`.

        Args:
            name: One of the study's models, other than your own.
            year: One of its test years.

        Example:
            >>> study.model("pls", 2010).coefficients.sort_values()
        """
        with self._reading() as workspace:
            return results_with(workspace, name, year).model(name, year)

    def explain(self, model: str, stock: str | int | None, month: str | date) -> "shap.Explanation":
        """One forecast as a base value plus each characteristic's SHAP value (Lundberg and Lee 2017).

        Args:
            model: One of the study's models.
            stock: Its name, or None for a row for each of the month's stocks.
            month: A test month, as "2015-06".

        Example:
            >>> shap.plots.waterfall(study.explain("pls", 10001, "2015-06"))
        """
        with self._reading() as workspace:
            return results_with(workspace, model, as_month(month).year).explain(model, stock, month)

    def features(self, rows: "TableLike", *, scaled: bool = True) -> pl.DataFrame:
        """Adds each feature to rows of stock and date, as it was known when the date's month began.

        Args:
            rows: A frame, or a mapping of columns.
            scaled: Whether to give the values that models see, or the raw ones.

        Example:
            >>> study.features({"stock": [10002], "date": ["2009-02-10"]}, scaled=False)
        """
        with self._reading() as workspace:
            return readable_panel(workspace).features_as_of(rows, scaled)

    def export(self, name: str, path: str | PathLike[str]) -> None:
        """Writes a table as .csv, .tsv, .parquet, .xlsx or .tex, by the path's extension.

        Example:
            >>> study.export("r2", "r2.tex")
        """
        target = table_path(self.folder, path)
        self._build_for(name)
        with self._reading() as workspace:
            # The two tables that take long to read are sized first. Reading them gives the same warnings.
            with warnings.catch_warnings(action="ignore"):
                panel = readable_panel(workspace)
                if name == "panel":
                    check_target(target, len(panel), len(panel.features))
                if name == "forecasts":
                    check_target(
                        target, sum(panel.years[year].rows for year in read_table(workspace, "fits")["test_year"]), 1
                    )
            write_study_table(read_table(workspace, name), name, target, panel.record.simulated)

    def export_report(
        self, folder: str | PathLike[str], figures: Literal["pdf", "svg"] = "pdf", *, progress: bool = True
    ) -> list[Path]:
        """Writes each of the report's tables as LaTeX, each figure as a file, and a document of them all.

        Returns the paths written, the document last. Other files in the folder are left alone.
        """
        from premia_report.paper import paper_files

        if figures not in ("pdf", "svg"):
            raise SettingsError(f"Figures are written as pdf or svg, not {figures}.")
        target = output_path(self.folder, folder)
        if target.suffix.lower() in (*TABLE_EXTENSIONS, ".pdf", ".svg", ".html") or target.is_file():
            raise SettingsError(f"The report's tables and figures are many files. Name a folder, not {target.name}.")
        with self._reading(progress) as workspace:
            content = readable_results(workspace, *ANALYSES).report_content()
            with workspace.observer.task("Drawing the figures"):
                files = {target / name: data for name, data in paper_files(content, figures).items()}
            for path, data in files.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(path, data)
        return list(files)

    def build_features(self, *, progress: bool = True) -> None:
        """Brings the feature store up to date, and fits nothing."""
        with self._reading() as workspace:
            if FEATURES.fresh(workspace):
                return
        with self._writing(progress) as workspace:
            running.build_features(workspace)

    def _build_for(self, table: str) -> None:
        """The panel's tables need no run, so they are built on request in a study that has no results yet."""
        with self._reading() as workspace:
            is_wanted = table_schema(table).source == "features" and REPORT.last_good(workspace) is None
        if is_wanted:
            self.build_features()

    @contextmanager
    def _reading(self, progress: bool = False) -> Iterator[Workspace]:
        with explaining_os_errors(), watch(progress) as observer:
            workspace = Workspace(self.folder, observer)
            yield workspace
            workspace.digests.save()

    @contextmanager
    def _writing(self, progress: bool) -> Iterator[Workspace]:
        with explaining_os_errors(), watch(progress) as observer, writing(self.folder, observer) as workspace:
            yield workspace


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


def status_summary(status: pl.DataFrame) -> pl.DataFrame:
    """One line for all of an asset's years that are in the same state."""
    tasks = status.group_by("asset", "state", "reason", maintain_order=True).agg("test_year")
    years = pl.Series("test years", [describe_years(years.drop_nulls()) for years in tasks["test_year"]])
    return tasks.select("asset", years, "state", "reason")
