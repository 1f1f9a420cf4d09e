"""A stored study, from Python. The command line is a thin layer over this class."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from premia import running
from premia.folder import own_models
from premia.folder.workspace import Workspace
from premia.reading import readable_results
from premia.steps.designs import clean_sweeps
from premia.steps.features import FEATURES
from premia.steps.plan import clean
from premia.steps.results import EVALUATION, fresh_results
from premia.stored import StudyReader
from premia_schemas.errors import InputError, PremiaError
from premia_study.building import Check, build_years
from premia_study.progress import watch
from premia_study.scoring import compare_studies
from premia_study.system import absolute, explaining_os_errors

if TYPE_CHECKING:
    from premia.sweeping import Sweep, SweepPlan
    from premia_sources.any_table import TableLike
    from premia_study.audit import Audit
    from premia_study.ranking import MonthForecast
    from premia_study.signals import SignalResult
    from premia_study.sweeps import SweepResult
    from premia_study.trading import Trades


class Study(StudyReader):
    """A folder that holds a study.toml, and caches that study's results.

    Every failure that you can act on is a `PremiaError`. The long calls take `progress=False`.

    Args:
        folder: One that `Study.init` or `premia init` has started.

    Example:
        >>> study = Study.init("study", ["datashare.csv", "crsp.csv", "goyal.csv"])
        >>> study.run().r2
    """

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

    def check(self, *, progress: bool = True) -> Check:
        """Reads and validates the inputs, and makes the leak check, unless a run has done so. It stores nothing.

        The result has `accounting`, `split`, `features`, `leak_check` and `notes`.
        """
        with self._reading(progress) as workspace:
            if FEATURES.fresh(workspace):
                panel = FEATURES.panel(workspace)
                return Check.of(panel.record, panel.tables, workspace.settings)
            record, tables = build_years(workspace.read_inputs, workspace.settings, keep=lambda *_: None)
            return Check.of(record, tables, workspace.settings)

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

        The result has the tables `r2`, `portfolio_summary` and `strategy_summary`, with `notes`, `was_up_to_date`, and
        `fitted`: the (model, year) pairs that were fitted.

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

    def trade(
        self,
        holdings: "TableLike" = None,
        *,
        capital: float | None = None,
        strategy: str = "optimal",
        model: str | None = None,
        month: str | date | None = None,
        progress: bool = True,
    ) -> "Trades":
        """The weights for one month, and the trades that lead to them. It first fits whatever is stale.

        The result has `table`, `figures`, `not_in_data` and `notes`.

        Args:
            holdings: A frame or path of stock, and weight or value. By default the fund holds cash.
            capital: The fund's size, in place of that under `[portfolios]`.
            strategy: "optimal", "long_only", "banded" or "deciles".
            model: By default, the one that the strategies trade.
            month: As "2015-06". By default, the newest that has characteristics.

        Example:
            >>> study.trade("holdings.csv", capital=5e7).table
        """
        from premia_study.trading import plan_trades, trade_request

        with self._writing(progress) as workspace:
            if isinstance(holdings, str | PathLike):
                _refuse_an_input(workspace, holdings, "try again")
            request = trade_request(holdings, capital, strategy, workspace.settings.portfolios)
            return plan_trades(running.results_to_trade(workspace, model), request, model, month)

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
            if isinstance(table, str | PathLike):
                _refuse_an_input(workspace, table, "add it again")
            forecasts = read_forecasts(table, column, sheet, lag, percent, encoding)
            return running.add_table(workspace, name, forecasts, ensembles, fill_missing)

    def remove_model(self, name: str) -> None:
        """Takes a model of your own out of the study, and deletes the study's copy of its forecasts."""
        with self._writing(progress=False) as workspace:
            own_models.remove_model(workspace, name)

    def signal(self, name: str, *, model: str | None = None, refits: int = 3, progress: bool = True) -> "SignalResult":
        """Does this feature add anything to the others? A verdict, and the tables that a referee asks for.

        Args:
            name: One of the features.
            model: The model to refit without it, and with placebos in its place. By default the most elaborate of
                those that have been run, if that takes under five minutes.
            refits: How many placebos to refit it with. With 0, the gain is that to least squares alone.

        Example:
            >>> study.signal("mom1m").verdict
        """
        self.build_features(progress=progress)
        with self._reading() as workspace:
            return fresh_results(workspace).signal(name, model=model, refits=refits, progress=progress)

    def sweep(
        self,
        vary: Mapping[str, Sequence[Any]],
        models: Sequence[str] | None = None,
        *,
        cluster: str | None = None,
        device: str | None = None,
        progress: bool = True,
    ) -> "SweepResult":
        """Tries every combination of some settings, and sees how far the results depend on them.

        It shares fits with the study and between designs, resumes where it stopped, and leaves the study's own results
        alone. `table("sweep")` reads the last one's table later.

        Args:
            vary: Each key, such as "seed", "models", "fitting.target" or "model.pls.max_components", and its values.
            models: These, in place of the study's.
            cluster: A dask scheduler's address, in place of that under `[compute]`.
            device: "cpu" or "gpu", likewise.

        Example:
            >>> study.sweep({"fitting.target": ["excess", "rank"], "portfolios.cost_bps": [10, 25]}).table()
        """
        with self._sweeping(vary, models, progress, cluster, device) as sweep:
            return sweep.run()

    def plan_sweep(
        self, vary: Mapping[str, Sequence[Any]], models: Sequence[str] | None = None, *, progress: bool = True
    ) -> "SweepPlan":
        """What `sweep` would have to do: `designs`, `fits`, `to_fit` and `seconds`.

        It times a few of the fits, and keeps them.

        Example:
            >>> study.plan_sweep({"seed": range(10)}).seconds
        """
        with self._sweeping(vary, models, progress) as sweep:
            return sweep.plan()

    @contextmanager
    def _sweeping(
        self,
        vary: Mapping[str, Sequence[Any]],
        models: Sequence[str] | None,
        progress: bool,
        cluster: str | None = None,
        device: str | None = None,
    ) -> Iterator["Sweep"]:
        from premia.sweeping import Sweep

        with self._writing(progress) as workspace:
            workspace.compute_on(cluster, device)
            sweep = Sweep(workspace, vary, models)
            running.build_features(workspace)
            yield sweep

    def compare(
        self, other: "Study | str | PathLike[str]", *, seeds: int | None = None, progress: bool = True
    ) -> pl.DataFrame:
        """Each shared model's R² and long-short Sharpe ratio here (a) and in `other` (b), on their common rows.

        A positive Diebold-Mariano statistic means that b is more accurate. `r2_noise` and `sharpe_noise` are the
        standard deviations of the gap that a change of seed alone would make here.

        Args:
            other: A study, or its folder.
            seeds: How many more seeds to run, in memory, to measure that. By default one, on as many test years as take
                about a minute. With 0 nothing is fitted.

        Example:
            >>> study.compare("study-with-my-signal")
        """
        from premia_study.refit_noise import refitting_noise

        other = other if isinstance(other, Study) else Study(other)
        with self._reading(progress) as here, other._reading() as there:
            table = compare_studies(study := readable_results(here), readable_results(there))
            # Out-of-date fits would differ from new ones by more than the seed.
            noise = refitting_noise(
                study, table["model"].to_list(), table["weighting"][0], seeds if _is_fresh(here) else 0
            )
            return table.join(noise, "model", maintain_order="left")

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

    def clean(self) -> tuple[int, int]:
        """Removes superseded artefacts, and the fits of sweeps. Returns how many, and their bytes."""
        with self._writing(progress=True) as workspace:
            (count, size), (swept, swept_size) = clean(workspace), clean_sweeps(workspace)
            return count + swept, size + swept_size


def _is_fresh(workspace: Workspace) -> bool:
    with suppress(PremiaError):  # Reading the results has warned of it.
        return EVALUATION.fresh(workspace) is not None
    return False


def _refuse_an_input(workspace: Workspace, file: str | PathLike[str], then: str) -> None:
    if workspace.is_input(path := absolute(file)):
        raise InputError(
            f"{path.name} is among the study's inputs, which are all read as data for the models. "
            f"Move it elsewhere, and {then}."
        )
