"""What a walk-forward gives: its tables, fitted models, explanations and report."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from importlib.metadata import PackageNotFoundError, version
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from premia_models.splits import yearly_splits
from premia_schemas.errors import SettingsError, StoreError
from premia_schemas.records import AnalysisRecord
from premia_schemas.registry import THESIS_CHARACTERISTICS
from premia_schemas.result_tables import CONSTANT_MODEL, TABLES, TableSchema, table_schema, without_compounded
from premia_schemas.result_tables.inference import SHARPE_TABLES
from premia_store.atomic import write_atomically
from premia_study.display import notebook_view
from premia_study.ensembles import ENSEMBLES
from premia_study.explanations import EXPLANATIONS, RowExplanations, explain_month
from premia_study.factor_models import FACTOR_MODELS
from premia_study.fits import YearFit
from premia_study.periods import as_month, describe_years
from premia_study.progress import watch
from premia_study.ranking import FORECAST, MonthForecast, candidates, choose_month, rank_month
from premia_study.scoring import EVALUATION, PORTFOLIOS, Analysis, Fits
from premia_study.stock_clusters import CLUSTERS
from premia_study.strategies import STRATEGIES, traded_models
from premia_study.system import absolute, explaining_os_errors

if TYPE_CHECKING:
    import shap

    from premia_report.study.content import ReportContent
    from premia_study.audit import Audit
    from premia_study.signals import SignalResult
    from premia_study.trading import Trades

ANALYSES: dict[str, Analysis[Any]] = {
    analysis.name: analysis
    for analysis in (EVALUATION, PORTFOLIOS, STRATEGIES, ENSEMBLES, FACTOR_MODELS, EXPLANATIONS, CLUSTERS, FORECAST)
}
NEWER_THAN_STORED = "It is newer than the premia that stored these results, and `premia run` makes it."
_LIBRARIES = ("premia", "numpy", "polars", "numba", "xgboost", "tensorflow", "optuna", "dagster")


@dataclass(repr=False)
class Results(Fits):
    """What `premia.walk_forward` returns. Each table is computed when it is first asked for, and then kept.

    Attributes:
        models: The models' names.
        test_years: The years that were forecast.
        notes: What to bear in mind when reading the results.
        panel: The rows that they were made from.
        settings: Every setting, with the split that was chosen.
    """

    name: str = "Walk-forward"
    settings_text: str = ""
    setup_notes: Sequence[str] = field(default_factory=list)

    def table(self, name: str) -> pl.DataFrame:
        """Any table of a study, as a polars frame.

        Args:
            name: Such as "r2", "portfolio_summary", "shap" or "forecasts". The manual's page Tables lists them.

        Example:
            >>> result.table("r2").filter(group="all")
        """
        schema = table_schema(name)
        if schema.source == "features":
            return self.panel.table(name)
        if schema.source == "models":
            return self._fits_table() if name == "fits" else self._forecasts_table()
        if schema.source not in ANALYSES:
            raise missing_table(schema, AnalysisRecord())
        if name in (table.name for table in SHARPE_TABLES):
            return self._sharpe_tests()[name]
        outcome = self.outcome(ANALYSES[schema.source])
        if name not in outcome.tables:
            raise missing_table(schema, outcome.record)
        return self.panel.with_industry_names(outcome.tables[name])

    def model(self, name: str, year: int) -> Any:
        """The model that forecast a test year, fitted on the years before it.

        Args:
            name: One of `models`.
            year: One of its test years.

        Returns:
            One of `premia.models`, or your own regressor as it was fitted.

        Example:
            >>> result.model("pls", 2010).coefficients.sort_values()
        """
        from premia_study.estimators import as_estimator

        return as_estimator(self.fit(name, year))

    def explain(self, model: str, stock: str | int | None, month: str | date) -> "shap.Explanation":
        """One forecast as a base value plus each characteristic's SHAP value (Lundberg and Lee 2017).

        Args:
            model: One of `models`.
            stock: Its name, or None for a row for each of the month's stocks.
            month: A test month, as "2015-06".

        Example:
            >>> shap.plots.beeswarm(result.explain("pls", None, "2015-06"))
        """
        explained = self.explain_month(model, stock, month).for_shap()
        return explained if stock is None else explained[0]

    def forecast(self, model: str | None = None, month: str | date | None = None, *, drivers: int = 3) -> MonthForecast:
        """Ranks the stocks for one month.

        Args:
            model: By default, one chosen on the validation years.
            month: A test month, as "2015-06". By default, the newest.
            drivers: How many of each stock's largest SHAP values to name.

        Example:
            >>> result.forecast().table.head(10)
        """
        day = choose_month(self.panel, self.test_years, month)
        fits = {name: self.fit(name, day.year) for name in candidates(self.specs, model)}
        return rank_month(fits, model is not None, day, drivers)

    def trade(
        self,
        holdings: Any = None,
        *,
        capital: float | None = None,
        strategy: str = "optimal",
        model: str | None = None,
        month: str | date | None = None,
    ) -> "Trades":
        """The weights for one month, and the trades that lead to them.

        The result has `table`, `figures`, `not_in_data` and `notes`.

        Args:
            holdings: A frame or path of stock, and weight or value. By default the fund holds cash.
            capital: The fund's size, in place of that under `[portfolios]`.
            strategy: "optimal", "long_only", "banded" or "deciles".
            model: By default, the one that the strategies trade.
            month: A test month, as "2015-06". By default, the newest.

        Example:
            >>> result.trade({"stock": [10001], "weight": [0.02]}).table
        """
        from premia_study.trading import plan_trades, trade_request

        with explaining_os_errors():
            return plan_trades(self, trade_request(holdings, capital, strategy, self.settings.portfolios), model, month)

    def signal(self, name: str, *, model: str | None = None, refits: int = 3, progress: bool = True) -> "SignalResult":
        """Does this feature add anything to the others? A verdict, and the tables that a referee asks for.

        Args:
            name: One of the features.
            model: The model to refit without it, and with placebos in its place. By default the most elaborate of
                those that have been run, if that takes under five minutes.
            refits: How many placebos to refit it with. With 0, the gain is that to least squares alone.

        Example:
            >>> result.signal("mom1m").verdict
        """
        from premia_study.signals import examine_signal

        with watch(progress) as observer:
            return examine_signal(replace(self, observer=observer), name, model, refits)

    def audit(self, months: Sequence[str] | None = None, models: Sequence[str] | None = None) -> "Audit":
        """Scrambles all that was unknown when a month began, builds and fits again, and looks for any change.

        Args:
            months: As "2015-06". By default, the first test month and a late one.
            models: Only these, with the constant.

        Example:
            >>> result.audit(models=["pls"]).passed
        """
        from premia_study.audit import audit

        assert self.panel.origin, "a stored study is audited through Study"
        return audit(self.panel.origin.read, self.settings, self.specs, months, models, self.observer)

    def report(self, path: str | PathLike[str]) -> Path:
        """Writes the findings, tables and charts as one HTML page that opens offline, and returns its path.

        Example:
            >>> result.report("report.html")
        """
        from premia_report.export import check_file
        from premia_report.study.page import render_report

        check_file(target := absolute(path), (".html", ".htm"))
        with explaining_os_errors():
            write_atomically(target, render_report(self.report_content()).encode())
        return target

    def export(self, name: str, path: str | PathLike[str]) -> None:
        """Writes a table as .csv, .tsv, .parquet, .xlsx or .tex, by the path's extension.

        Example:
            >>> result.export("r2", "r2.tex")
        """
        from premia_report.export import check_target, write_study_table

        check_target(target := absolute(path))
        with explaining_os_errors():
            write_study_table(self.table(name), name, target, self.panel.record.simulated)

    def __repr__(self) -> str:
        return f"Results of {', '.join(self.models)} for {describe_years(self.test_years)}"

    def _repr_html_(self) -> str:
        summary = headline({name: self.table(name) for name in ("r2", "r2_within", "rank_correlation")})
        tables = {"Out-of-sample accuracy; R² in percent": summary}
        return notebook_view(repr(self), tables, self.notes, self.panel.record.simulated)

    @property
    def notes(self) -> list[str]:
        evaluation, settings = self.outcome(EVALUATION), self.settings.features
        notes = [*self.setup_notes, *evaluation.record.left_out, *evaluation.record.caveats, *self.panel.record.caveats]
        if evaluation.tables["r2"].is_empty():
            notes.append("No test row has a return yet, so there is nothing to score.")
        chosen, thesis = settings.characteristics, set(THESIS_CHARACTERISTICS)
        if (
            thesis & set(self.panel.features)
            and chosen != "all"
            and (self.settings.preset == "thesis" or set(chosen) == thesis)
        ):
            notes.append(
                "The thesis picked its characteristics from those that did best in Gu, Kelly and Xiu's test years, so "
                "on US stocks up to 2016 the choice has hindsight in it."
            )
        if settings.scaling == "minmax":
            notes.append(
                "Characteristics are scaled by each month's minimum and maximum, as in the thesis. One extreme stock "
                'then shifts a whole column, which can ruin a model that does well with scaling = "rank".'
            )
        if {"dp", "ep"} & set(self.panel.macro_variables) and settings.takes_interpolated_macro:
            notes.append(
                "Goyal's earnings and dividends are interpolated from reports that came out later. This study, like "
                "the papers, uses them sooner than they were known."
            )
        return notes

    def fit(self, model: str, year: int) -> YearFit:
        name = model if model in self.fits else model.strip().lower()
        if name not in (*self.fits, *self.left_out):
            raise SettingsError(f"The study has no model {model!r}. Choose from {', '.join(self.fits)}.")
        if year in self.fits.get(name, ()):
            return self.fits[name][year]
        if year not in (years := yearly_splits(self.panel.rows_by_year, self.settings.split)):
            raise SettingsError(f"{year} has no forecasts: the test years are {describe_years(years)}.")
        why = self.left_out.get(name) or "`premia run` makes them."
        raise StoreError(f"{name} has no up-to-date forecasts for {year}: {why}")

    def explain_month(self, model: str, stock: str | int | None, month: str | date) -> RowExplanations:
        day = as_month(month)
        return explain_month(self.fit(model, day.year), day, None if stock is None else [str(stock)])

    def report_content(self, out_of_date: str = "") -> "ReportContent":
        from premia_report.study.content import ReportContent

        outcomes = [self.outcome(analysis) for analysis in ANALYSES.values()]
        tables = {name: table for outcome in outcomes for name, table in outcome.tables.items()}
        lead, why_lead = self._lead()
        return ReportContent(
            name=self.name,
            preset=self.settings.preset,
            tables={**self.panel.tables, **tables, **self._sharpe_tests(), "fits": self._fits_table()},
            records=[self.panel.record, *(outcome.record for outcome in outcomes)],
            leak_threshold=self.settings.features.leak_threshold,
            accuracy_notes=self.notes,
            descriptions={model: spec.description for model, spec in self.specs.items()},
            settings_text=self.settings_text,
            versions={library: _version(library) for library in _LIBRARIES},
            lead=lead,
            why_lead=why_lead,
            out_of_date=out_of_date,
        )

    def _lead(self) -> tuple[str, str]:
        """The model that the strategies trade and the findings follow, and why."""
        first, settings = self.test_years[0], self.settings.portfolios
        fits = {model: years[first] for model, years in self.fits.items() if model != CONSTANT_MODEL}
        lead = next(iter(traded_models(fits, settings)), "")
        reasons = {
            "the model named under [portfolios]": lead in settings.models,
            "the default model": lead == "mix",
            "the ensemble that weighs the study's models": lead == "blend",
            "the study's only model": len(fits) == 1,
            "the first of your own models": lead in fits and fits[lead].spec.method is None,
        }
        chosen = f"the model with the least validation error before {first}"
        return lead, next((why for why, holds in reasons.items() if holds), chosen)

    def other_trials(self) -> dict[str, list[float]]:
        """For each weighting, the Sharpe ratios of the designs that were tried besides these models."""
        return {}

    def _sharpe_tests(self) -> dict[str, pl.DataFrame]:
        """Never stored, since a later trial changes them."""
        from premia_evaluation.sharpe import sharpe_tests

        return sharpe_tests(self.table("long_short"), self.other_trials())

    def _fits_table(self) -> pl.DataFrame:
        def line(fit: YearFit) -> tuple[object, ...]:
            saved, record = fit.saved, fit.record
            chosen = json.dumps(record.settings), json.dumps(record.features)
            return saved.fingerprint, saved.fitted_at, record.seconds, record.validation_mse, *chosen

        lines = [(model, year, *line(fit)) for model, years in self.fits.items() for year, fit in years.items()]
        return pl.DataFrame(lines, TABLES["fits"].types, orient="row")

    def _forecasts_table(self) -> pl.DataFrame:
        years = {year for by_year in self.fits.values() for year in by_year}
        rows = {year: self.panel.rows("panel", [year], ["stock", "month", "excess_return"]) for year in years}
        return pl.concat(
            rows[year].select(
                pl.lit(model).alias("model"), "stock", "month", pl.Series("forecast", fit.forecasts), "excess_return"
            )
            for model, by_year in self.fits.items()
            for year, fit in by_year.items()
        )


def missing_table(schema: TableSchema, record: AnalysisRecord) -> StoreError:
    why = record.why_no_tables or (f"It needs {schema.needs}." if schema.needs else "")
    return StoreError(f"The study has no table {schema.name!r}. {why or NEWER_THAN_STORED}")


def headline(tables: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """One line a model, from the tables r2, r2_within and rank_correlation."""
    r2 = without_compounded(tables["r2"]).filter(group="all").select("model", "r2")
    within = tables["r2_within"].select("model", r2_within="r2", slope="slope")
    ranks = tables["rank_correlation"].select("model", "rank_correlation", "t")
    return r2.join(within, "model", maintain_order="left").join(ranks, "model", maintain_order="left")


def _version(library: str) -> str:
    """TensorFlow and XGBoost are usually installed as their builds for the CPU, which go by other names."""
    try:
        return version(library)
    except PackageNotFoundError:
        return version(f"{library}-cpu")
