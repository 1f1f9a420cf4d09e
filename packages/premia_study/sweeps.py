"""Scores each design of a sweep, and sums up how far the designs disagree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from premia_evaluation.inference import mean_test, newey_west_standard_error
from premia_evaluation.portfolios.months import Month
from premia_evaluation.portfolios.performance import performance
from premia_evaluation.portfolios.returns import BASIS_POINT
from premia_evaluation.r2 import pooled_r2
from premia_evaluation.scored_rows import scored_rows
from premia_evaluation.sharpe import deflated_sharpe, distinct, sharpe_influence
from premia_evaluation.signals.sorts import sorted_returns
from premia_evaluation.within_month import monthly_rank_correlations, within_month_fit
from premia_report.sweep.findings import sweep_findings
from premia_schemas.arrays import Doubles
from premia_schemas.records import Record
from premia_schemas.result_tables import Records
from premia_schemas.result_tables.sweep import CHOICES, EVERY_MODEL, NON_STANDARD_ERRORS, SWEEP
from premia_study.display import notebook_view
from premia_study.grid import Grid, as_text
from premia_study.named_tables import NamedTables
from premia_study.panel import Panel
from premia_study.scoring import Fits, portfolio_rows
from premia_study.settings import changed
from premia_study.strategies import STRATEGIES
from premia_study.system import absolute, explaining_os_errors

PAGE = "sweep.html"
SCORES_VERSION = 1
"""Raise it when the same fits and settings would give other scores."""
_OF_PLAIN_DECILES = ("portfolios.cost_bps", "portfolios.weighting")
_COMPARED = ("sharpe", "net_sharpe", "r2_within", "rank_correlation")


class Scores(Record):
    """One model under one design."""

    accuracy: dict[str, float | None]
    traded: dict[str, dict[str, list[float]]]
    """By strategy: each month's gross, net and turnover."""
    sharpe: dict[str, float]
    """The Sharpe ratio of plain deciles before costs, by weighting."""


def needs_strategies(grid: Grid) -> bool:
    """Whether it varies a setting that only the strategies use."""
    return any(key.startswith("portfolios.") and key not in _OF_PLAIN_DECILES for key in grid)


class Scorer:
    """One panel's test years, put in order once for all the designs that share them."""

    def __init__(self, panel: Panel, years: Sequence[int]) -> None:
        rows = panel.rows("panel", years, ["stock", "month", "excess_return"])
        self._returns = rows["excess_return"].to_numpy()
        # The rows' numbers go through as if they were forecasts, and then tell where any forecasts would land.
        self._scored = scored_rows(rows.with_columns(market_cap=None, Row=pl.int_range(pl.len()).cast(float)), ["Row"])
        self._months = Month.cut(portfolio_rows(panel, rows.select("month")))

    def __call__(self, study: Fits, with_strategies: bool) -> Scores:
        """`study` has one model."""
        ((model, fits),), settings = study.fits.items(), study.settings.portfolios
        forecasts = np.concatenate([fit.forecasts for fit in fits.values()])
        scored = replace(self._scored, forecasts={model: forecasts[self._scored.forecasts["Row"].astype(np.intp)]})
        accuracy: dict[str, Any] = {
            "r2": pooled_r2(self._returns, forecasts),
            "r2_within": next(iter(within_month_fit(scored, study.panel.horizon)))[1],
            "rank_correlation": mean_test(monthly_rank_correlations(scored)[model]).mean,
        }
        weightings: list[Any] = ["equal", "value", *(["capped"] if settings.weighting == "capped" else [])]
        deciles = sorted_returns(self._months, forecasts, weightings=weightings, traded=True)
        ratios = {name: performance(months["spread"].to_numpy()).sharpe for name, months in deciles.items()}
        if with_strategies:
            alone = replace(study, settings=changed(study.settings, "portfolios", models=(model,)))
            returns = alone.outcome(STRATEGIES).tables.get("strategy_returns")
            traded = {} if returns is None else returns.partition_by("strategy", as_dict=True)
        else:
            net = pl.col("spread") - settings.cost_bps * BASIS_POINT * pl.col("turnover")
            months = deciles.get(settings.weighting)
            traded = {} if months is None else {("deciles",): months.with_columns(gross="spread", net=net)}
        return Scores(
            accuracy=accuracy,
            traded={
                name: rows["gross", "net", "turnover"].to_dict(as_series=False) for (name,), rows in traded.items()
            },
            sharpe={name: ratio for name, ratio in ratios.items() if ratio is not None},
        )


def sweep_table(
    grid: Grid, scored: Sequence[tuple[Mapping[str, Any], str, Scores]], earlier: Sequence[float]
) -> tuple[pl.DataFrame, int]:
    """From each design's choices, model and scores. `earlier` are the Sharpe ratios of other designs that were tried.

    Also returns how many distinct trials that makes.
    """
    gross = [np.array(series["gross"]) for _, _, scores in scored for series in scores.traded.values()]
    trials = distinct([*earlier, *filter(None, (performance(returns).sharpe for returns in gross))])
    lines, chosen = list[dict[str, Any]](), []
    for choices, model, scores in scored:
        portfolios = [{"strategy": name, **_traded(series, trials)} for name, series in scores.traded.items()]
        for figures in portfolios or [{"strategy": "deciles", "months": 0}]:
            lines.append({"model": model, **scores.accuracy, **figures})
            chosen.append(choices)
    keys = pl.DataFrame([_key_column(key, [choices[key] for choices in chosen]) for key in grid])
    return SWEEP.checked(keys.hstack(pl.DataFrame(lines, SWEEP.types))), len(trials)


def _traded(series: Mapping[str, list[float]], trials: Sequence[float]) -> dict[str, Any]:
    gross, net = np.array(series["gross"]), np.array(series["net"])
    figures = {"months": len(gross), "turnover": np.mean(series["turnover"]), "net_sharpe": performance(net).sharpe}
    if (sharpe := performance(gross).sharpe) is None:
        return figures
    error, chance = newey_west_standard_error(sharpe_influence(gross), horizon=1), deflated_sharpe(gross, trials)
    return figures | {"sharpe": sharpe, "sharpe_se": error, "t": mean_test(gross).t, "deflated_probability": chance}


def _key_column(key: str, values: Sequence[Any]) -> pl.Series:
    """Numbers stay numbers, and a setting that is unset beside them is null."""
    given = [None if value == "none" else value for value in values]
    kinds = {type(value) for value in given if value is not None}
    if kinds and (kinds <= {int, float} or kinds == {bool}):
        return pl.Series(key, given, pl.Float64 if float in kinds else None, strict=False)
    return pl.Series(key, list(map(as_text, values)))


def varied_keys(table: pl.DataFrame) -> list[str]:
    return [name for name in table.columns if name not in SWEEP.columns]


def _non_standard_errors(table: pl.DataFrame) -> Records:
    """Designs that give a model the very same figure, such as seeds that it ignores, count once."""
    groups = {str(model): rows for (model,), rows in table.group_by("model", maintain_order=True)}
    for model, rows in (groups | ({EVERY_MODEL: table} if len(groups) > 1 else {})).items():
        for name in _COMPARED:
            if len(designs := rows.drop_nulls(name).filter(pl.col(name).round(9).is_first_distinct())):
                error = designs["sharpe_se"].mean() if name == "sharpe" else None
                yield model, name, len(designs), *_spread(designs[name].to_numpy()), error


def _spread(values: Doubles) -> tuple[float | None, ...]:
    lowest, low, median, high, highest = np.quantile(values, [0, 0.25, 0.5, 0.75, 1])
    return lowest, median, highest, *((values.std(ddof=1), high - low) if len(values) > 1 else (None, None))


def _choices(table: pl.DataFrame) -> Records:
    for key in (*(key for key in varied_keys(table) if key != "models"), "model", "strategy"):
        if key in varied_keys(table) or table[key].n_unique() > 1:
            for value, *means in table.group_by(key, maintain_order=True).agg(pl.mean(*_COMPARED)).rows():
                yield key, as_text(value), *means


@dataclass(frozen=True, repr=False)
class SweepResult(NamedTables):
    """What `Study.sweep` returns: the tables `sweep`, `non_standard_errors` and `choices`, by name.

    Attributes:
        findings: What they say, in sentences.
        fitted: How many fits had to be made.
        trials: How many distinct designs this study has now tried, in all its runs and sweeps.
        notes: What to bear in mind.
    """

    name: str
    tables: dict[str, pl.DataFrame]
    fitted: int
    trials: int
    notes: list[str]
    simulated: bool

    @staticmethod
    def tables_of(sweep: pl.DataFrame) -> dict[str, pl.DataFrame]:
        errors = NON_STANDARD_ERRORS.of(_non_standard_errors(sweep))
        return {SWEEP.name: sweep, NON_STANDARD_ERRORS.name: errors, CHOICES.name: CHOICES.of(_choices(sweep))}

    @property
    def findings(self) -> list[str]:
        return list(sweep_findings(self.tables, self.trials))

    def table(self, name: str = "sweep") -> pl.DataFrame:
        """One of its tables, as a polars frame."""
        return super().table(name)

    def save(self, folder: str | PathLike[str], figures: bool = False) -> Path:
        """Writes a page with the specification curve, and each table as CSV and as LaTeX. Returns the page's path.

        Args:
            folder: It is made if need be. Files that premia did not write are never replaced.
            figures: Whether to write the curve as a PDF too.
        """
        from premia_report.folders import write_results
        from premia_report.sweep.page import sweep_page

        page = sweep_page(self.name, self.tables, self.trials, self.notes, self.simulated)
        with explaining_os_errors():
            return write_results(absolute(folder) / PAGE, page, self.tables, figures)

    def __repr__(self) -> str:
        return "\n".join([str(self.table()), *self.findings])

    def _repr_html_(self) -> str:
        return notebook_view("Sweep", {"": self.table()}, [*self.findings, *self.notes], self.simulated)
