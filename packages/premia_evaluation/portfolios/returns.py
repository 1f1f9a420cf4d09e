"""Holds each portfolio from one month to the next, and records what it earned."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from premia_evaluation.portfolios.formation import Formed, Legs, form
from premia_evaluation.portfolios.months import Earned, Opening, Positions, follows
from premia_evaluation.sorting import DECILES
from premia_schemas.arrays import Doubles

BASIS_POINT = 1e-4
ROUNDING = 1e-12
"""Two legs that hold the same stocks differ by less than this, which must not pass for a return or a trade."""


class Book:
    """A dollar long and a dollar short. It starts from cash, as it does again after a month off."""

    def __init__(self) -> None:
        self._month = date.min
        self._stocks: Positions = np.empty(0, np.intp)
        self._weights: Doubles = np.empty(0)

    def trade(self, opening: Opening, legs: Legs, returns: Doubles, rate: float) -> tuple[float, float]:
        """The month's spread, and the dollars traded at its start: Σ|new weight − last month's, drifted|."""
        stocks, weights, earned = opening.stocks[legs.members], legs.long - legs.short, returns[legs.members]
        changes: NDArray[Any] = weights
        if follows(opening.month, self._month):
            changes = np.bincount(np.concatenate([stocks, self._stocks]), np.concatenate([weights, -self._weights]))
        growth = np.maximum(earned + (1 + rate), 0)
        self._month, self._stocks = opening.month, stocks
        self._weights = _drifted(legs.long, growth) - _drifted(legs.short, growth)
        return _unless_rounding((weights * earned).sum()), _unless_rounding(np.abs(changes).sum())


def _drifted(weights: Doubles, growth: Doubles) -> Doubles:
    grown = weights * growth
    return grown / (grown.sum() or 1)


def _unless_rounding(value: float) -> float:
    return float(value) if abs(value) > ROUNDING else 0.0


class SpreadMonth(NamedTuple):
    month: date
    spread: float
    turnover: float
    largest_position: float
    missing_returns: int = 0
    stressed: int = 0
    """The stocks held that were given the delisting return."""


def spread_rows(months: Sequence[SpreadMonth], cost_bps: float) -> pl.DataFrame:
    types = dict(zip(SpreadMonth._fields, (pl.Date, *[pl.Float64] * 3, pl.Int64, pl.Int64), strict=True))
    rows = pl.DataFrame(months, types, orient="row")
    return rows.with_columns(net_spread=pl.col("spread") - cost_bps * BASIS_POINT * pl.col("turnover"))


@dataclass(frozen=True)
class MonthlyReturns:
    deciles: dict[tuple[str, ...], dict[date, Doubles]] = field(default_factory=lambda: defaultdict(dict))
    """By model, weighting and universe: a row of returns, one of forecasts and one of numbers of stocks."""
    spreads: dict[tuple[str, ...], list[SpreadMonth]] = field(default_factory=lambda: defaultdict(list))
    """By those and the scenario."""
    counts: Counter[str] = field(default_factory=Counter)


def monthly_returns(months: Iterable[tuple[Opening, Earned]], delisting_return: float) -> MonthlyReturns:
    earned, before = MonthlyReturns(), None
    books: dict[tuple[str, ...], Book] = defaultdict(Book)
    for opening, outcome in months:
        portfolios, before = form(opening, before), opening
        if outcome.is_missing.all():
            earned.counts["months_without_returns"] += 1
            continue
        earned.counts.update(_counts(opening, outcome))
        stressed = np.where(outcome.is_lost, delisting_return - outcome.rate, outcome.returns)
        for formed in portfolios:
            portfolio = formed.model, formed.weighting, formed.universe
            scenarios = {formed.timing: outcome.returns}
            if formed.timing == "base":
                earned.deciles[portfolio][opening.month] = _deciles(formed, outcome.returns)
                scenarios["delisting"] = stressed
            if legs := formed.legs:
                is_held, largest = legs.long + legs.short > 0, legs.largest
                missing, lost = (
                    int(np.count_nonzero(is_held & hit[legs.members])) for hit in (outcome.is_missing, outcome.is_lost)
                )
                for scenario, returns in scenarios.items():
                    spread, turnover = books[*portfolio, scenario].trade(opening, legs, returns, outcome.rate)
                    counts = missing, lost if scenario == "delisting" else 0
                    earned.spreads[*portfolio, scenario].append(
                        SpreadMonth(opening.month, spread, turnover, largest, *counts)
                    )
    return earned


def _deciles(formed: Formed, returns: Doubles) -> Doubles:
    sort, sizes = formed.sort, formed.sizes
    sums = np.array([sort.totals(sizes * returns[formed.members]), sort.totals(sizes * formed.forecasts)])
    totals = sort.totals(sizes)
    return np.vstack([sums / np.where(totals > 0, totals, np.nan), sort.totals(np.sign(sizes))])


def _counts(opening: Opening, outcome: Earned) -> dict[str, int]:
    if len(opening.stocks) < DECILES:
        return {"months_too_small": 1}
    return {
        "months": 1,
        "months_with_nyse_cut": int(opening.microcap_rule == "nyse"),
        "months_with_median_cut": int(opening.microcap_rule == "median"),
        "rows": len(opening.stocks),
        "rows_without_cap": int((opening.caps == 0).sum()),
        "rows_without_return": int(outcome.is_missing.sum()),
        "rows_never_back": int(outcome.is_lost.sum()),
    }
