"""Every portfolio table of one study."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import product

import numpy as np
import polars as pl

from premia_evaluation.portfolios.months import months_of
from premia_evaluation.portfolios.performance import (
    alphas,
    break_even_bps,
    factor_models,
    max_drawdown,
    performance,
    t_statistic,
)
from premia_evaluation.portfolios.returns import monthly_returns, spread_rows
from premia_evaluation.portfolios.variants import other_sorts, subperiods
from premia_evaluation.sorting import DECILES
from premia_schemas.arrays import Doubles
from premia_schemas.portfolio_settings import PortfolioSettings
from premia_schemas.records import PortfolioCounts, PortfolioRecord
from premia_schemas.result_tables import (
    CONSTANT_MODEL,
    SCENARIOS,
    TABLES,
    UNIVERSES,
    WEIGHTINGS,
    Records,
)

Key = tuple[str, ...]


@dataclass(frozen=True)
class Backtest:
    tables: dict[str, pl.DataFrame]
    record: PortfolioRecord


def backtest(
    rows: pl.DataFrame,
    models: Sequence[str],
    settings: PortfolioSettings,
    factors: pl.DataFrame | None = None,
    returning: Collection[str] = (),
    other_models: Mapping[str, tuple[str, ...]] | None = None,
    *,
    with_other_sorts: bool = True,
) -> Backtest:
    """`rows` has stock, month, excess_return (over that month), market_cap, a column a model, Exchange and
    RiskFree. Those two have capitals so that no model, such as rf, can share their name.

    `returning` names the stocks that have a return after the last of these months. Without `factors` there is
    no table of alphas. `other_models` names sets of factors besides French's.
    """
    cut = list(months_of(rows, models, returning))
    earned = monthly_returns(cut, settings.delisting_return)
    portfolios: list[Key] = list(product(models, WEIGHTINGS, UNIVERSES))
    scenarios = [(*portfolio, scenario) for portfolio, scenario in product(portfolios, SCENARIOS)]
    deciles = {key: _decile_rows(earned.deciles[key]) for key in portfolios if key in earned.deciles}
    spreads = {key: spread_rows(earned.spreads[key], settings.cost_bps) for key in scenarios if key in earned.spreads}
    base = {key[:-1]: months for key, months in spreads.items() if key[-1] == "base"}
    tables = {
        "portfolios": TABLES["portfolios"].stacked(deciles),
        "decile_summary": TABLES["decile_summary"].of(
            (*key, *line) for key, months in deciles.items() for line in _by_decile(months)
        ),
        "long_short": TABLES["long_short"].stacked(spreads),
        "portfolio_summary": TABLES["portfolio_summary"].of(
            (*key, *_summary(months)) for key, months in spreads.items()
        ),
        "subperiods": TABLES["subperiods"].of(
            (*key, *line) for key, months in base.items() for line in subperiods(months)
        ),
    }
    if with_other_sorts:
        tables["other_sorts"] = other_sorts(cut, [model for model in models if model != CONSTANT_MODEL], settings)
    if factors is not None:
        regressors = factor_models(factors.columns, other_models or {})
        tables["alphas"] = _alphas("alphas", base, factors, regressors)
        tables["alphas_by_leg"] = _alphas("alphas_by_leg", _legs_and_net(deciles, base), factors, regressors)
    counts = PortfolioCounts(**earned.counts)
    caveats, cost, loss = _delisting_caveats(tables["portfolio_summary"]), settings.cost_bps, settings.delisting_return
    return Backtest(tables, PortfolioRecord(counts=counts, caveats=caveats, cost_bps=cost, delisting_return=loss))


def _delisting_caveats(summary: pl.DataFrame) -> list[str]:
    if summary.is_empty() or summary["stressed"].sum():
        return []
    return [
        "The delisting stress could not bite: no stock that was held went without a return for good. Its figures "
        "repeat the base ones, and say nothing about stocks that failed."
    ]


def _alphas(
    name: str, returns: Mapping[Key, pl.DataFrame], factors: pl.DataFrame, models: Mapping[str, tuple[str, ...]]
) -> pl.DataFrame:
    schema = TABLES[name]
    lines = [
        dict(zip(schema.keys, key, strict=False)) | line
        for key, months in returns.items()
        for line in alphas(months, factors, models)
    ]
    found = pl.concat([schema.of(()), pl.DataFrame(lines, infer_schema_length=None)], how="diagonal_relaxed")
    return schema.checked(found if schema.has_more_columns else found.select(*schema.columns))


def _legs_and_net(deciles: Mapping[Key, pl.DataFrame], spreads: Mapping[Key, pl.DataFrame]) -> dict[Key, pl.DataFrame]:
    """Over the spread's own months, so that its alpha is the long leg's less the short leg's."""
    parts: dict[Key, pl.DataFrame] = {}
    for key, months in spreads.items():
        for leg, decile in (("long", DECILES), ("short", 1)):
            earned = deciles[key].filter(pl.col("month").is_in(months["month"].implode()), decile=decile)
            parts[*key, leg] = earned.select("month", spread="excess_return")
        parts[*key, "net"] = months.select("month", spread="net_spread")
    return parts


def _decile_rows(by_month: dict[date, Doubles]) -> pl.DataFrame:
    returns, forecasts, stocks = np.hstack(list(by_month.values()))
    month, decile = np.divmod(np.arange(len(returns)), DECILES)
    columns = {"decile": decile + 1, "excess_return": returns, "forecast": forecasts, "stocks": stocks}
    return pl.DataFrame({"month": pl.Series(list(by_month)).gather(month)} | columns, nan_to_null=True)


def _by_decile(rows: pl.DataFrame) -> Records:
    returns, forecasts = (rows[name].to_numpy().reshape(-1, DECILES).T for name in ("excess_return", "forecast"))
    for decile, known in enumerate(~np.isnan(returns)):
        if known.any():
            yield decile + 1, float(forecasts[decile, known].mean()), *performance(returns[decile, known])


def _summary(rows: pl.DataFrame) -> tuple[object, ...]:
    spreads, turnover, net = (rows[name].to_numpy() for name in ("spread", "turnover", "net_spread"))
    after_costs = performance(net)
    return (
        len(rows),
        *performance(spreads),
        t_statistic(spreads),
        max_drawdown(spreads),
        float(spreads.min()),
        float(turnover.mean()),
        after_costs.mean,
        after_costs.sharpe,
        t_statistic(net),
        break_even_bps(spreads, turnover),
        rows["missing_returns"].sum(),
        rows["stressed"].sum(),
        rows["largest_position"].max(),
    )
