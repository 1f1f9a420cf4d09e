"""The long-short portfolio as referees ask to see it: under other sorts and weights, and period by period."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product
from typing import get_args

import numpy as np
import polars as pl

from premia_evaluation.portfolios.formation import extreme_legs, position_sizes
from premia_evaluation.portfolios.months import Earned, Opening
from premia_evaluation.portfolios.performance import performance, t_statistic
from premia_evaluation.portfolios.returns import Book, SpreadMonth, spread_rows
from premia_evaluation.sorting import DECILES, sort_into_groups
from premia_schemas.portfolio_settings import PortfolioSettings, Weighting
from premia_schemas.result_tables import TABLES, Records

Design = tuple[str, int, str, str]
"""Model, number of groups, whose breakpoints, and weighting."""
_SORTS = tuple(product((DECILES, 5), ("all", "nyse")))
_DECADE_MONTHS = 120


def other_sorts(
    months: Iterable[tuple[Opening, Earned]], models: Sequence[str], settings: PortfolioSettings
) -> pl.DataFrame:
    """A design that the data does not allow, for want of market caps or NYSE stocks, has no row."""
    earned, lines = _earned(months, models), []
    for model, sort, weighting in product(models, _SORTS, get_args(Weighting)):
        if traded := earned[model, *sort, weighting]:
            rows = spread_rows(traded, settings.cost_bps)
            trading = rows["turnover"].mean(), rows["largest_position"].max()
            lines.append((model, *sort, weighting, *_gross_and_net(rows), *trading))
    return TABLES["other_sorts"].of(lines)


def subperiods(rows: pl.DataFrame) -> Records:
    """One portfolio's figures in each half of its months, and in each decade if there are more than ten years."""
    half = len(rows) // 2
    periods = {"first half": rows[:half], "second half": rows[half:]} if half else {}
    if len(rows) > _DECADE_MONTHS:
        decades = rows.group_by(pl.col("month").dt.year().alias("decade") // 10, maintain_order=True)
        periods |= {f"{decade}0s": part for (decade,), part in decades}
    for name, part in periods.items():
        yield name, part["month"][0], part["month"][-1], *_gross_and_net(part)


def _gross_and_net(rows: pl.DataFrame) -> list[float | None]:
    figures: list[float | None] = [len(rows)]
    for returns in (rows["spread"].to_numpy(), rows["net_spread"].to_numpy()):
        mean, _, sharpe = performance(returns)
        figures += mean, t_statistic(returns), sharpe
    return figures


def _earned(months: Iterable[tuple[Opening, Earned]], models: Sequence[str]) -> dict[Design, list[SpreadMonth]]:
    earned: dict[Design, list[SpreadMonth]] = defaultdict(list)
    books: dict[Design, Book] = defaultdict(Book)
    for opening, outcome in months:
        if outcome.is_missing.all():
            continue
        everyone = np.arange(len(opening.stocks))
        sizes = {str(name): position_sizes(opening.caps, name, opening.on_nyse) for name in get_args(Weighting)}
        for model, (groups, breakpoints) in product(models, _SORTS):
            reference = opening.on_nyse if breakpoints == "nyse" else None
            if (len(everyone) if reference is None else reference.sum()) < groups:
                continue
            sort = sort_into_groups(opening.forecasts[model], groups, reference)
            for weighting, legs in extreme_legs(sort, everyone, sizes).items():
                if legs:
                    design = model, groups, breakpoints, weighting
                    spread, turnover = books[design].trade(opening, legs, outcome.returns, outcome.rate)
                    earned[design].append(SpreadMonth(opening.month, spread, turnover, legs.largest))
    return earned
