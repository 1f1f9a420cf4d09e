"""A study's fits side by side, what an analysis of them is, and the two that score them: accuracy and portfolios."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar

import polars as pl

from premia_explain.parts import Combination
from premia_models.ensembles.contract import Ensemble
from premia_models.splits import split_table, yearly_splits
from premia_schemas.errors import StoreError
from premia_schemas.records import AnalysisRecord, EvaluationRecord, PortfolioRecord
from premia_schemas.result_tables import CONSTANT_MODEL, checked_tables, ranked_models
from premia_schemas.settings import Settings
from premia_study.fits import TestYear, YearFit
from premia_study.given import leak_caveats
from premia_study.panel import Panel, Tables
from premia_study.periods import describe_years
from premia_study.progress import Observer
from premia_study.settings import ModelSpec

Kind = TypeVar("Kind", bound=AnalysisRecord)


@dataclass(frozen=True)
class Outcome(Generic[Kind]):
    record: Kind
    tables: Tables = field(default_factory=dict)
    """The analysis's tables in `TABLES`, and any that only the report uses."""


@dataclass(frozen=True)
class YearlyExplanation:
    """Explains each model of a test year. Its results are pooled by an `Analysis`."""

    name: str
    description: str
    version: int
    """Raise it when the same fits and settings would give another result."""
    settings: tuple[str, ...]
    """The settings of `[explain]` that it depends on."""
    compute: Callable[[TestYear, Mapping[str, Combination]], Iterator[tuple[str, Tables]]]


@dataclass(frozen=True)
class Analysis(Generic[Kind]):
    """Makes tables from a study's forecasts."""

    name: str
    description: str
    version: int
    """Raise it when the same forecasts and settings would give other values in a table that it already makes."""
    settings: tuple[str, ...]
    """The sections, or top-level settings, that it depends on."""
    record: type[Kind]
    compute: Callable[["Fits"], Outcome[Kind]]
    yearly: tuple[YearlyExplanation, ...] = ()

    def made_of(self, study: "Fits") -> Outcome[Kind]:
        outcome = self.compute(study)
        return Outcome(outcome.record, checked_tables(outcome.tables))


@dataclass
class Fits:
    """A panel, and the models that were fitted on it. Each analysis is made once, when it is first asked for."""

    panel: Panel
    settings: Settings
    fits: Mapping[str, Mapping[int, YearFit]]
    """By model and test year."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """The study's models that have no fits here, each with the reason if there is one."""
    observer: Observer = field(default_factory=Observer)
    _outcomes: dict[str, Outcome[Any]] = field(default_factory=dict, init=False)

    @property
    def models(self) -> list[str]:
        return list(self.fits)

    @property
    def specs(self) -> dict[str, ModelSpec]:
        return {model: years[min(years)].spec for model, years in self.fits.items()}

    @property
    def ensembles(self) -> list[str]:
        return [model for model, spec in self.specs.items() if isinstance(spec.method, Ensemble)]

    @cached_property
    def test_years(self) -> list[int]:
        """The years that every model has, since models are only ever compared on the same rows."""
        years = [set(by_year) for by_year in self.fits.values()]
        return sorted(set.intersection(*years)) if years else []

    @property
    def ranking(self) -> list[str]:
        """The models other than the constant, the most accurate first. Any without a score come last."""
        ranked = ranked_models(self.outcome(EVALUATION).tables["r2"])
        return [*ranked, *(model for model in self.models if model not in (CONSTANT_MODEL, *ranked))]

    def outcome(self, analysis: Analysis[Kind]) -> Outcome[Kind]:
        if analysis.name not in self._outcomes:
            self._outcomes[analysis.name] = self.analyse(analysis)
        return self._outcomes[analysis.name]

    def analyse(self, analysis: Analysis[Kind]) -> Outcome[Kind]:
        return analysis.made_of(self)

    def explained(self, explanation: YearlyExplanation, year: int) -> dict[str, Tables]:
        """That year's tables, for each model that can be explained."""
        with self.observer.task(f"Computing {explanation.name} for {year}"):
            return dict(explain_fits(explanation, [by_year[year] for by_year in self.fits.values()]))

    def side_by_side(self) -> pl.DataFrame:
        """The test years' rows, with a column of forecasts for each model."""
        rows = self.panel.rows("panel", self.test_years, ["stock", "month", "excess_return", "market_cap"])
        return rows.with_columns(
            pl.concat(pl.Series(model, by_year[year].forecasts) for year in self.test_years)
            for model, by_year in self.fits.items()
        )


def explain_fits(explanation: YearlyExplanation, fits: Sequence[YearFit]) -> Iterator[tuple[str, Tables]]:
    """`fits` are of one test year."""
    if models := {fit.spec.name: combination for fit in fits if (combination := fit.combination())}:
        yield from explanation.compute(fits[0].year, models)


def _evaluate(study: Fits) -> Outcome[EvaluationRecord]:
    from premia_evaluation import evaluate

    panel, years = study.panel, study.test_years
    if not years or CONSTANT_MODEL not in study.models:
        raise StoreError(
            "There is nothing to score yet: no test year has up-to-date forecasts from `mean` and from every "
            "other model that has been run. Run the models on the same years."
        )
    splits = yearly_splits(panel.rows_by_year, study.settings.split)
    tables = evaluate(study.side_by_side(), study.models, study.settings.evaluation.compounded, panel.horizon)
    tables["split"] = split_table(panel.rows_by_year, (splits[year] for year in years))
    left_out = [f"{model} is left out: {reason}" for model, reason in study.left_out.items() if reason]
    if not_run := [model for model, reason in study.left_out.items() if not reason]:
        left_out.append(f"Left out, having no up-to-date forecasts: {', '.join(not_run)}.")
    if unscored := set(splits) - set(years):
        left_out.append(f"Left out, since not every model has been run on them: test years {describe_years(unscored)}.")
    record = EvaluationRecord(
        left_out=left_out,
        models=[model for model, by_year in study.fits.items() for _ in by_year],
        caveats=list(_file_caveats(study, tables["rank_correlation"])),
    )
    return Outcome(record, tables)


def _file_caveats(study: Fits, rank_correlations: pl.DataFrame) -> Iterator[str]:
    for model, correlation in rank_correlations.select("model", "rank_correlation").rows():
        records = [study.fits[model][year].record for year in study.test_years]
        if records[0].given_as == "file":
            yield f"{model} came as a file, so premia cannot tell whether its forecasts were made without later data."
            yield from leak_caveats(model, correlation, study.settings.features.leak_threshold)
            if filled := sum(record.filled for record in records):
                rows = sum(study.panel.years[year].rows for year in study.test_years)
                yield f"{model}'s file lacks {filled:,} of the {rows:,} test rows; they got the constant's forecast."


def _backtest(study: Fits) -> Outcome[PortfolioRecord]:
    from premia_evaluation.portfolios import backtest

    panel, returning = study.panel, []
    if later := [year for year in panel.years if year > study.test_years[-1]]:
        stocks = panel.rows("panel", later, ["stock"]).to_series()
        returning = stocks.filter(_month_returns(panel, later).is_not_null()).unique().to_list()
    rows = portfolio_rows(panel, study.side_by_side())
    factors, settings = panel.tables.get("factors"), study.settings.portfolios
    found = backtest(rows, study.models, settings, factors, returning, panel.record.factor_models)
    return Outcome(found.record, found.tables)


def portfolio_rows(panel: Panel, forecasts: pl.DataFrame) -> pl.DataFrame:
    """`forecasts` has month and a column a model, for whole years of the panel and in its order."""
    years = forecasts["month"].dt.year().unique().sort().to_list()
    rates = panel.rows("macro", years, ["month", "rf"])
    return forecasts.with_columns(
        *panel.rows("panel", years, ["stock", "market_cap"]),
        Exchange=panel.rows("descriptors", years, ["exchange"]).to_series(),
        excess_return=_month_returns(panel, years),
        RiskFree=pl.col("month").replace_strict(rates["month"], rates["rf"]),
    )


def _month_returns(panel: Panel, years: list[int]) -> pl.Series:
    """Portfolios are held for a month, whatever the horizon of the forecasts that they are sorted on."""
    return panel.rows("descriptors", years, ["month_return"]).to_series()


def compare_studies(a: Fits, b: Fits) -> pl.DataFrame:
    from premia_evaluation import compare
    from premia_evaluation.portfolios import compare_portfolios

    shared, rows_a, rows_b = [model for model in a.models if model in b.models], a.side_by_side(), b.side_by_side()
    accuracy = compare(rows_a, rows_b, shared, a.panel.horizon)
    portfolios = compare_portfolios(portfolio_rows(a.panel, rows_a), portfolio_rows(b.panel, rows_b), shared)
    return accuracy.join(portfolios, "model", maintain_order="left")


EVALUATION = Analysis(
    "evaluation",
    "Out-of-sample R², rank correlations and Diebold-Mariano tests, pooled over the test years.",
    version=3,
    settings=("evaluation",),
    record=EvaluationRecord,
    compute=_evaluate,
)
PORTFOLIOS = Analysis(
    "portfolios",
    "Decile and long-short portfolios: returns, turnover, costs, stress tests and factor alphas.",
    version=4,
    settings=("portfolios",),
    record=PortfolioRecord,
    compute=_backtest,
)
