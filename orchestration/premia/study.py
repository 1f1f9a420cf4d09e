"""A stored study, from Python. The command line is a thin layer over this class."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import polars as pl

from premia import exporting, running
from premia.folder import own_models
from premia.folder.workspace import Workspace, read_settings_text, writing
from premia.reading import read_table, readable_panel, readable_results, results_with
from premia.steps.features import FEATURES
from premia.steps.plan import clean, plan
from premia.steps.results import REPORT
from premia_schemas.errors import InputError, OutOfDateWarning
from premia_schemas.result_tables import table_schema
from premia_study.building import Check, check_inputs
from premia_study.display import notebook_view
from premia_study.periods import as_month, describe_years
from premia_study.progress import watch
from premia_study.scoring import compare_studies
from premia_study.system import absolute, explaining_os_errors

if TYPE_CHECKING:
    import shap

    from premia_sources.any_table import TableLike
    from premia_study.audit import Audit
    from premia_study.ranking import MonthForecast


class Study:
    """A folder that holds a study.toml, and caches that study's results.

    Every failure that you can act on is a `PremiaError`. The long calls take `progress=False`.

    Args:
        folder: One that `Study.init` or `premia init` has started.

    Example:
        >>> study = Study.init("study", ["datashare.csv", "crsp.csv", "goyal.csv"])
        >>> study.run().r2
    """

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = absolute(folder)
        read_settings_text(self.folder)

    def __repr__(self) -> str:
        return f"Study({str(self.folder)!r})"

    def _repr_html_(self) -> str:
        return notebook_view(repr(self), {"Status": status_summary(self.status())})

    @classmethod
    def init(
        cls,
        folder: str | PathLike[str],
        files: Sequence[Any] = (),
        *,
        first_test_year: int | None = None,
        validation_years: int | None = None,
        progress: bool = True,
        **settings: Any,
    ) -> Self:
        """Reads the inputs once, and writes study.toml.

        Args:
            folder: Where the study is to be kept.
            files: Each a path, a frame, or a mapping like an `[[inputs]]` entry with `path` or `frame`. Files stay
                where they are, and a frame is saved in the study's inputs/.
            first_test_year: By default, half the years are tested.
            validation_years: By default, a fifth of the years.
            **settings: As in study.toml, such as `preset="quick"` or `features={"scaling": "minmax"}`.

        Example:
            >>> entry = {"frame": frame, "known_at": "month_end", "return_month": "next", "return_kind": "excess"}
            >>> study = Study.init("study", [entry], models=["pls"])
        """
        from premia.folder.creating import create_study

        with explaining_os_errors(), watch(progress) as observer:
            for note in create_study(absolute(folder), files, settings, first_test_year, validation_years, observer):
                observer.tell(note)
        return cls(folder)

    @property
    def report_path(self) -> Path:
        """report.html in the study's folder, or premia-report.html if that is a file of your own."""
        return Workspace(self.folder).report_path

    @property
    def simulated(self) -> bool:
        """Whether the stored tables come from a simulated market."""
        with self._reading() as workspace, warnings.catch_warnings(action="ignore", category=OutOfDateWarning):
            return readable_panel(workspace).record.simulated

    def check(self, *, progress: bool = True) -> Check:
        """Reads and validates the inputs, and makes the leak check. It stores nothing.

        The result has `accounting`, `split`, `features`, `leak_check` and `notes`.
        """
        with self._reading(progress) as workspace:
            return check_inputs(workspace.read_inputs, workspace.settings)

    def run(
        self,
        models: Sequence[str] | None = None,
        years: Iterable[int] | None = None,
        *,
        cluster: str | None = None,
        device: str | None = None,
        progress: bool = True,
    ) -> running.RunSummary:
        """Brings the study up to date, doing only what is stale, and writes its report.

        The result has `r2`, `notes`, `was_up_to_date`, and `fitted`: the (model, year) pairs that were fitted.

        Args:
            models: Only these, with the constant and any ensemble's members.
            years: Only these test years.
            cluster: A dask scheduler's address, in place of that under `[compute]`.
            device: "cpu" or "gpu", likewise.

        Example:
            >>> study.run(years=[2015, 2016]).r2
        """
        with self._writing(progress) as workspace:
            workspace.compute_on(cluster, device)
            return running.bring_up_to_date(workspace, models, years)

    def forecast(
        self, model: str | None = None, month: str | date | None = None, *, drivers: int = 3, progress: bool = True
    ) -> "MonthForecast":
        """Ranks the stocks for one month, fitting only that month's year.

        Args:
            model: By default, one chosen on the validation years.
            month: As "2015-06". By default, the newest that has characteristics.
            drivers: How many of each stock's largest SHAP values to name.

        Example:
            >>> study.forecast().table.head(10)
        """
        with self._writing(progress) as workspace:
            return running.forecast_month(workspace, model, month, drivers)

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

    def add_model(
        self,
        name: str,
        estimator: Any,
        *,
        grid: Mapping[str, Sequence[Any]] | None = None,
        ensembles: bool = False,
        explain: bool = True,
        max_gigabytes: float = 4,
        progress: bool = True,
    ) -> None:
        """Walks a scikit-learn regressor forward, and keeps its forecasts and explanations.

        Args:
            name: Its name in the study.
            estimator: A regressor or a pipeline. It gets a pandas frame of named predictors.
            grid: Lists of parameters. The combination with the least validation error is used.
            ensembles: Whether it joins the study's ensembles.
            explain: Whether to ask it now for all that explanations need. Turn it off if it is slow to forecast.
            max_gigabytes: The limit on its dense design.

        Example:
            >>> study.add_model("net", ElasticNet(), grid={"alpha": [0.001, 0.01]})
        """
        with self._writing(progress) as workspace:
            running.add_estimator(workspace, name, estimator, grid, ensembles, explain, max_gigabytes)

    def add_forecasts(
        self,
        name: str,
        table: "TableLike",
        *,
        column: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        lag: int = 0,
        percent: bool = False,
        fill_missing: bool = False,
        ensembles: bool = False,
        progress: bool = True,
    ) -> pl.DataFrame:
        """Takes a file or frame of stock, month and forecast as a model. Returns what became of its rows.

        Args:
            name: Its name in the study.
            table: `month` is the month in which the return is earned.
            column: The column of forecasts, if it is not plain which.
            lag: Months from a row's date to the month that it forecasts.
            percent: Whether the forecasts are in percent.
            fill_missing: Whether test rows that it lacks get the constant's forecast.
            ensembles: Whether it joins the study's ensembles.

        Example:
            >>> study.add_forecasts("mine", "forecasts.csv", lag=1)
        """
        from premia_sources.forecasts import read_forecasts

        with self._writing(progress) as workspace:
            if isinstance(table, str | PathLike) and workspace.is_input(path := absolute(table)):
                raise InputError(
                    f"{path.name} is among the study's inputs, which are all read as data for the models. "
                    "Move it elsewhere, and add it again."
                )
            forecasts = read_forecasts(table, column, sheet, lag, percent, encoding)
            return running.add_table(workspace, name, forecasts, ensembles, fill_missing)

    def remove_model(self, name: str) -> None:
        """Takes a model of your own out of the study, and deletes the study's copy of its forecasts."""
        with self._writing(progress=False) as workspace:
            own_models.remove_model(workspace, name)

    def build_features(self, *, progress: bool = True) -> None:
        """Brings the feature store up to date, and fits nothing."""
        with self._reading() as workspace:
            if FEATURES.fresh(workspace):
                return
        with self._writing(progress) as workspace:
            running.build_features(workspace)

    def status(self) -> pl.DataFrame:
        """What a run would do: each asset and test year, its state (fresh, stale, missing or waiting) and why."""
        with self._reading() as workspace:
            lines = [(task.step.asset, task.year, task.state, task.reason) for task in plan(workspace)]
        schema = {"asset": pl.String, "test_year": pl.Int64, "state": pl.String, "reason": pl.String}
        return pl.DataFrame(lines, schema, orient="row")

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

    def compare(self, other: "Study | str | PathLike[str]") -> pl.DataFrame:
        """Each shared model's R² and long-short Sharpe ratio here (a) and in `other` (b), on their common rows.

        A positive Diebold-Mariano statistic means that b is more accurate.

        Example:
            >>> study.compare("study-with-my-signal")
        """
        other = other if isinstance(other, Study) else Study(other)
        with self._reading() as here, other._reading() as there:
            return compare_studies(readable_results(here), readable_results(there))

    def audit(
        self, months: Sequence[str] | None = None, models: Sequence[str] | None = None, *, progress: bool = True
    ) -> "Audit":
        """Scrambles all that was unknown when a month began, builds and fits again, and looks for any change.

        The result has `passed`, `table` and `notes`.

        Args:
            months: As "2015-06". By default, the first test month and a late one.
            models: Only these, with the constant.

        Example:
            >>> study.audit(models=["pls"]).passed
        """
        from premia_study.audit import audit

        with self._reading(progress) as workspace:
            return audit(workspace.read_inputs, workspace.settings, workspace.specs, months, models, workspace.observer)

    def export(self, name: str, path: str | PathLike[str]) -> None:
        """Writes a table as .csv, .tsv, .parquet, .xlsx or .tex, by the path's extension.

        Example:
            >>> study.export("r2", "r2.tex")
        """
        target = exporting.table_path(self.folder, path)
        self._build_for(name)
        with self._reading() as workspace:
            exporting.export_table(workspace, name, target)

    def export_report(
        self, folder: str | PathLike[str], figures: Literal["pdf", "svg"] = "pdf", *, progress: bool = True
    ) -> list[Path]:
        """Writes each of the report's tables as LaTeX, each figure as a file, and a document of them all.

        Returns the paths written, the document last. Other files in the folder are left alone.
        """
        with self._reading(progress) as workspace:
            return exporting.export_paper(workspace, folder, figures)

    def clean(self) -> tuple[int, int]:
        """Removes superseded artefacts. Returns how many, and their bytes."""
        with self._writing(progress=True) as workspace:
            return clean(workspace)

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


def status_summary(status: pl.DataFrame) -> pl.DataFrame:
    """One line for all of an asset's years that are in the same state."""
    tasks = status.group_by("asset", "state", "reason", maintain_order=True).agg("test_year")
    years = pl.Series("test years", [describe_years(years.drop_nulls()) for years in tasks["test_year"]])
    return tasks.select("asset", years, "state", "reason")
