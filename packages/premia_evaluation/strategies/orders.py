"""A month's weights, and the trades that lead to them from the holdings that a fund has now."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from premia_evaluation.strategies.costs import Costs, describe_costs
from premia_evaluation.strategies.outlook import Outlook
from premia_evaluation.strategies.rules import (
    TARGET_TOLERANCE,
    WHY_BELOW_TARGET,
    Stance,
    benchmark_of,
    choose_weights,
    monthly_target,
)
from premia_evaluation.strategies.walk import TradedMonth
from premia_schemas.portfolio_settings import PortfolioSettings, Strategy

NOT_IN_DATA = "not in the data"
_STORED = ("standpoint_stocks", "standpoint_factors", "standpoint_stances")


@dataclass(frozen=True)
class Standpoint:
    """What the backtest knew as a month began. It is stored for the newest, so that trading replays nothing."""

    model: str
    outlook: Outlook
    stances: Mapping[str, Stance]

    @classmethod
    def of(cls, traded: TradedMonth, settings: PortfolioSettings) -> Self:
        funds = (position for position in traded.positions if position.capital == settings.capital)
        return cls(traded.model, traded.outlook, {position.strategy: position.stance for position in funds})

    @staticmethod
    def as_tables(standpoints: Sequence["Standpoint"]) -> dict[str, pl.DataFrame]:
        def frames(point: Standpoint) -> list[pl.DataFrame]:
            lines = [(name, *map(float, stance)) for name, stance in point.stances.items()]
            stances = pl.DataFrame(lines, ["strategy", *Stance._fields], orient="row")
            return [frame.with_columns(model=pl.lit(point.model)) for frame in (*point.outlook.as_frames(), stances)]

        return dict(zip(_STORED, map(pl.concat, zip(*map(frames, standpoints), strict=True)), strict=False))

    @classmethod
    def of_tables(cls, tables: Mapping[str, pl.DataFrame], model: str) -> Self:
        stocks, factors, stances = (tables[name].filter(model=model) for name in _STORED)
        by_strategy = {name: Stance(*figures) for name, *figures in stances.drop("model").rows()}
        return cls(model, Outlook.of_frames(stocks, factors), by_strategy)


def orders(
    point: Standpoint, strategy: Strategy, holdings: pl.DataFrame, settings: PortfolioSettings
) -> tuple[pl.DataFrame, dict[str, float], list[str]]:
    """A row for each stock that is held before or after, the whole portfolio's monthly figures, and notes.

    `holdings` has stock and weight. One that the month's data lacks is sold, at the flat charge.
    """
    outlook, costs = point.outlook, Costs.of(point.outlook, settings)
    stocks = outlook.names.to_frame("stock")
    held = stocks.join(holdings, "stock", "left", maintain_order="left")["weight"].fill_null(0).to_numpy(writable=True)
    weights, stance = choose_weights(strategy, outlook, held, costs, point.stances[strategy], settings)
    trades = weights - held
    paid = costs.spread_paid(trades) + costs.impact_paid(trades)
    known = stocks.with_columns(held=held, weight=weights, trade=trades, expected_return=outlook.expected, cost=paid)
    gone = holdings.join(stocks, "stock", "anti", maintain_order="left").select(
        "stock",
        held="weight",
        weight=0.0,
        trade=-pl.col("weight"),
        cost=Costs.flat(settings) * pl.col("weight").abs(),
        note=pl.lit(NOT_IN_DATA),
    )
    known = known.filter((weights != 0) | (held != 0)).sort(pl.col("trade").abs(), descending=True, maintain_order=True)
    table = pl.concat([gone, known], how="diagonal").select(*known.columns, "note")
    active = weights - benchmark_of(strategy, outlook)
    risk = stance.risk_scale * outlook.risk.volatility(active)
    figures: dict[str, Any] = {"expected_return": outlook.expected @ active, "volatility": risk}
    if strategy == "long_only":
        figures |= {"volatility": outlook.risk.volatility(weights), "tracking_error": risk}
    figures |= {
        "cost": table["cost"].sum() + costs.fee_paid(weights).sum(),
        "turnover": table["trade"].abs().sum(),
        "leverage": np.abs(weights).sum(),
        "largest_position": np.abs(weights).max(),
    }
    known_costs = (int(np.isfinite(values).sum()) for values in (outlook.spreads, outlook.traded_value))
    notes = list(describe_costs(settings, len(weights), *known_costs))
    is_optimised = strategy in ("optimal", "long_only")
    if not outlook.expected.any():
        notes.append(f"{point.model} gives every stock the same forecast, so there is nothing to bet on.")
    elif is_optimised and risk < (1 - 2 * TARGET_TOLERANCE) * monthly_target(strategy, settings):
        notes.append(f"The risk is below its target: {WHY_BELOW_TARGET}.")
    return table, {name: float(value) for name, value in figures.items()}, notes
