"""Every portfolio table of one study."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import product

import numpy as np
import polars as pl

from premia_evaluation.portfolios.alphas import alphas
from premia_evaluation.portfolios.monthly_returns import monthly_returns
from premia_evaluation.portfolios.months import months_of
from premia_evaluation.portfolios.performance import BASIS_POINT, break_even_bps, max_drawdown, performance, t_statistic
from premia_evaluation.result_table import Records, result_table, stacked_table
from premia_evaluation.sorting import DECILES
from premia_schemas import portfolio_tables as schemas
from premia_schemas.arrays import Doubles
from premia_schemas.portfolio_settings import PortfolioSettings

Key = tuple[str, ...]


@dataclass(frozen=True)
class Backtest:
    tables: dict[str, pl.DataFrame]
    counts: dict[str, int]
    """How many months and rows were used, and how many of them lacked what."""


def backtest(
    rows: pl.DataFrame,
    models: Sequence[str],
    settings: PortfolioSettings,
    factors: pl.DataFrame | None = None,
    returning: Collection[str] = (),
) -> Backtest:
    """`rows` has stock, month, excess_return (over that month), market_cap, a column a model, Exchange and
    RiskFree. Those two have capitals so that no model, such as rf, can share their name.

    `returning` names the stocks that have a return after the last of these months. Without `factors` there is
    no table of alphas.
    """
    earned = monthly_returns(months_of(rows, models, returning), settings.delisting_return)
    portfolios: list[Key] = list(product(models, schemas.WEIGHTINGS, schemas.UNIVERSES))
    strategies = [(*portfolio, scenario) for portfolio, scenario in product(portfolios, schemas.SCENARIOS)]
    deciles = {key: _decile_rows(earned.deciles[key]) for key in portfolios if key in earned.deciles}
    spreads = {key: _spread_rows(earned.spreads[key], settings) for key in strategies if key in earned.spreads}
    tables = {
        "portfolios": stacked_table(schemas.PORTFOLIOS, deciles),
        "decile_summary": result_table(
            schemas.DECILE_SUMMARY, ((*key, *line) for key, own in deciles.items() for line in _by_decile(own))
        ),
        "long_short": stacked_table(schemas.LONG_SHORT, spreads),
        "portfolio_summary": result_table(
            schemas.PORTFOLIO_SUMMARY, ((*key, *_summary(own)) for key, own in spreads.items())
        ),
    }
    if factors is not None:
        base = {key[:-1]: own for key, own in spreads.items() if key[-1] == "base"}
        records = ((*key, *line) for key, own in base.items() for line in alphas(own, factors))
        tables["alphas"] = result_table(schemas.ALPHAS, records)
    return Backtest(tables, dict(earned.counts))


def _decile_rows(by_month: dict[date, Doubles]) -> pl.DataFrame:
    returns, forecasts, stocks = np.hstack(list(by_month.values()))
    month, decile = np.divmod(np.arange(len(returns)), DECILES)
    columns = {"decile": decile + 1, "excess_return": returns, "forecast": forecasts, "stocks": stocks}
    return pl.DataFrame({"month": pl.Series(list(by_month)).gather(month)} | columns, nan_to_null=True)


def _spread_rows(records: Records, settings: PortfolioSettings) -> pl.DataFrame:
    rows = pl.DataFrame(records, ["month", "spread", "turnover", "missing_returns"], orient="row")
    return rows.with_columns(net_spread=pl.col("spread") - settings.cost_bps * BASIS_POINT * pl.col("turnover"))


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
    )
