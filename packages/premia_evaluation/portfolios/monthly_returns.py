"""Walks through the months once, and records what every portfolio earned."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date

import numpy as np

from premia_evaluation.portfolios.formation import Formed, form
from premia_evaluation.portfolios.months import Opening, Outcome
from premia_evaluation.portfolios.trading import Book
from premia_evaluation.sorting import DECILES
from premia_schemas.arrays import Doubles


@dataclass(frozen=True)
class MonthlyReturns:
    deciles: dict[tuple[str, ...], dict[date, Doubles]] = field(default_factory=lambda: defaultdict(dict))
    """By model, weighting and universe: a row of returns, one of forecasts and one of numbers of stocks."""
    spreads: dict[tuple[str, ...], list[tuple[date, float, float, int]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    """By those and the scenario: month, spread, turnover and the stocks held that had no return."""
    counts: Counter[str] = field(default_factory=Counter)


def monthly_returns(months: Iterable[tuple[Opening, Outcome]], delisting_return: float) -> MonthlyReturns:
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
                unpriced = outcome.is_missing[legs.members]
                missing = int(np.count_nonzero(legs.long[unpriced] + legs.short[unpriced]))
                for scenario, returns in scenarios.items():
                    spread, turnover = books[*portfolio, scenario].trade(opening, legs, returns, outcome.rate)
                    earned.spreads[*portfolio, scenario].append((opening.month, spread, turnover, missing))
    return earned


def _deciles(formed: Formed, returns: Doubles) -> Doubles:
    sort, sizes = formed.sort, formed.sizes
    sums = np.array([sort.totals(sizes * returns[formed.members]), sort.totals(sizes * formed.forecasts)])
    totals = sort.totals(sizes)
    return np.vstack([sums / np.where(totals > 0, totals, np.nan), sort.totals(np.sign(sizes))])


def _counts(opening: Opening, outcome: Outcome) -> dict[str, int]:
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
