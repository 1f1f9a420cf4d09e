"""A study from Python. The command line is a thin layer over this class."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import polars as pl

from premia.actions.reading import is_simulated, read_table, readable_features, status_table
from premia.actions.running import RunSummary, bring_up_to_date, build_features
from premia.folder.settings_file import read_settings_text
from premia.folder.workspace import Workspace, absolute, writing
from premia.process.failures import explaining_os_errors
from premia.process.progress import watch
from premia.steps.features import FEATURES
from premia_store.as_of import as_of

if TYPE_CHECKING:
    import shap

    from premia.actions.auditing import Audit
    from premia.actions.checking import Check
    from premia.actions.creating import InputLike
    from premia.actions.forecasting import MonthForecast
    from premia_sources.any_table import TableLike


class Study:
    """A folder that holds a study.toml. Every failure that you can act on is a `PremiaError`."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = absolute(folder)
        read_settings_text(self.folder)

    def __repr__(self) -> str:
        return f"Study({str(self.folder)!r})"

    @classmethod
    def init(
        cls,
        folder: str | PathLike[str],
        files: Sequence["InputLike"] = (),
        *,
        first_test_year: int | None = None,
        validation_years: int | None = None,
        progress: bool = True,
        **settings: Any,
    ) -> Self:
        """Writes study.toml. A file is a path, or a mapping like an [[inputs]] entry. Other keywords are
        settings, as in `preset="quick"` or `features={"scaling": "rank"}`."""
        from premia.actions.creating import create_study

        with explaining_os_errors(), watch(progress) as observer:
            path = absolute(folder)
            for note in create_study(path, files, settings, first_test_year, validation_years, observer):
                observer.tell(note)
        return cls(folder)

    @property
    def report_path(self) -> Path:
        return Workspace(self.folder).report_path

    @property
    def simulated(self) -> bool:
        """Whether the stored tables come from a simulated market."""
        with self._reading() as workspace:
            return is_simulated(workspace)

    def check(self, *, progress: bool = True) -> "Check":
        """Reads and validates the inputs, and makes the leak check. It stores nothing."""
        from premia.actions.checking import check_inputs

        with self._reading(progress) as workspace:
            return check_inputs(workspace)

    def run(
        self,
        models: Sequence[str] | None = None,
        years: Iterable[int] | None = None,
        *,
        cluster: str | None = None,
        device: str | None = None,
        progress: bool = True,
    ) -> RunSummary:
        """Brings everything up to date, or only some models and test years. It does only what is stale.

        `cluster` and `device` replace those of [compute], for this run.
        """
        with self._writing(progress) as workspace:
            workspace.compute_on(cluster, device)
            return bring_up_to_date(workspace, models, years)

    def forecast(
        self, model: str | None = None, month: str | date | None = None, *, drivers: int = 3, progress: bool = True
    ) -> "MonthForecast":
        """Ranks the stocks for the newest month with characteristics, or for `month` (YYYY-MM).

        It fits only that month's year. Unless named, the model is chosen on the validation years.
        """
        from premia.actions.forecasting import forecast_month

        with self._writing(progress) as workspace:
            return forecast_month(workspace, model, month, drivers)

    def explain(self, model: str, stock: str | int, month: str | date) -> "shap.Explanation":
        """One forecast as a base value plus each characteristic's contribution. The month is YYYY-MM."""
        from premia.actions.explaining import explain_stock

        with self._reading() as workspace:
            return explain_stock(workspace, model, stock, month)

    def add_model(
        self,
        name: str,
        estimator: Any,
        *,
        grid: Mapping[str, Sequence[Any]] | None = None,
        ensembles: bool = False,
        max_gigabytes: float = 4,
        progress: bool = True,
    ) -> None:
        """Walks a scikit-learn regressor forward, tuning any `grid` on validation, and keeps its forecasts."""
        from premia.actions.own_models import add_estimator

        with self._writing(progress) as workspace:
            add_estimator(workspace, name, estimator, grid, ensembles, max_gigabytes)

    def add_forecasts(
        self,
        name: str,
        table: "TableLike",
        *,
        column: str | None = None,
        sheet: str | None = None,
        lag: int = 0,
        percent: bool = False,
        fill_missing: bool = False,
        ensembles: bool = False,
        progress: bool = True,
    ) -> pl.DataFrame:
        """Takes a file or frame of stock, month and forecast as a model. Returns what became of its rows."""
        from premia.actions.own_models import add_table, check_not_an_input
        from premia_sources.forecasts import read_forecasts

        with self._writing(progress) as workspace:
            check_not_an_input(workspace, table)
            return add_table(
                workspace, name, read_forecasts(table, column, sheet, lag, percent), ensembles, fill_missing
            )

    def remove_model(self, name: str) -> None:
        """Takes a model of your own out of the study, and deletes the study's copy of its forecasts."""
        from premia.actions.own_entries import remove_model

        with self._writing(progress=False) as workspace:
            remove_model(workspace, name)

    def build_features(self, *, progress: bool = True) -> None:
        """Brings the feature store up to date, and fits nothing."""
        with self._reading() as workspace:
            if FEATURES.fresh(workspace):
                return
        with self._writing(progress) as workspace:
            build_features(workspace)

    def status(self) -> pl.DataFrame:
        """asset, test_year, state (fresh, stale, missing or waiting) and reason."""
        with self._reading() as workspace:
            return status_table(workspace)

    def table(self, name: str) -> pl.DataFrame:
        """If the study has changed since its last good run, that run's table, with an `OutOfDateWarning`."""
        with self._reading() as workspace:
            return read_table(workspace, name)

    def features(self, rows: pl.DataFrame | Mapping[str, Any], *, scaled: bool = True) -> pl.DataFrame:
        """Adds each feature to rows of stock and date, as it was known when the date's month began."""
        with self._reading() as workspace:
            return as_of(readable_features(workspace), pl.DataFrame(rows), scaled)

    def compare(self, other: "Study | str | PathLike[str]") -> pl.DataFrame:
        """Each shared model's R² here (a) and in `other` (b), on their common rows, with Diebold-Mariano,
        and its long-short Sharpe ratio in each."""
        from premia.actions.comparing import compare_studies

        other = other if isinstance(other, Study) else Study(other)
        with self._reading() as here, other._reading() as there:
            return compare_studies(here, there)

    def audit(
        self,
        months: Sequence[str] | None = None,
        models: Sequence[str] | None = None,
        *,
        progress: bool = True,
    ) -> "Audit":
        """Scrambles all that was unknown when each month (YYYY-MM) began, rebuilds, and looks for any change."""
        from premia.actions.auditing import audit

        with self._reading(progress) as workspace:
            return audit(workspace, months, models)

    def export(self, name: str, path: str | PathLike[str]) -> None:
        """Writes a table as .csv, .tsv, .parquet, .xlsx or .tex."""
        from premia.actions.exporting import export_table

        with self._reading() as workspace:
            export_table(workspace, name, absolute(path))

    def export_report(
        self, folder: str | PathLike[str], figures: Literal["pdf", "svg"] = "pdf", *, progress: bool = True
    ) -> list[Path]:
        """Writes each of the report's tables as LaTeX, each figure as a file, and a document of them all."""
        from premia.actions.exporting import export_report

        with self._reading(progress) as workspace:
            return export_report(workspace, absolute(folder), figures)

    def clean(self) -> tuple[int, int]:
        """Removes superseded artefacts. Returns how many, and their bytes."""
        from premia.actions.cleaning import clean

        with self._writing(progress=True) as workspace:
            return clean(workspace)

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
