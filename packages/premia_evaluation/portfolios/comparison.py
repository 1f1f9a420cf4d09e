"""Two studies' long-short portfolios side by side, on the rows that both of them have."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np
import polars as pl

from premia_evaluation.portfolios.formation import extreme_legs
from premia_evaluation.portfolios.months import Month
from premia_evaluation.portfolios.performance import performance, t_statistic
from premia_evaluation.scored_rows import shared_rows
from premia_evaluation.sorting import DECILES, sort_into_deciles
from premia_schemas.result_tables import PORTFOLIO_COMPARISON

Spreads = dict[tuple[str, str], dict[date, float]]
"""By model and weighting."""


def compare_portfolios(a: pl.DataFrame, b: pl.DataFrame, models: Sequence[str]) -> pl.DataFrame:
    """Before costs, and by value if both have market caps. A positive `spread_t` means that b earned more.

    The rows are as for `Month.cut`.
    """
    first, second = (_spreads(rows, models) for rows in shared_rows(a, b))
    weighting = "value" if any(first[model, "value"].keys() & second[model, "value"] for model in models) else "equal"
    return PORTFOLIO_COMPARISON.of(
        (model, weighting, *_compared(first[model, weighting], second[model, weighting])) for model in models
    )


def _compared(first: Mapping[date, float], second: Mapping[date, float]) -> tuple[float | None, ...]:
    if not (months := [month for month in first if month in second]):
        return None, None, None
    a, b = (np.array([spreads[month] for month in months]) for spreads in (first, second))
    return performance(a).sharpe, performance(b).sharpe, t_statistic(b - a)


def _spreads(rows: pl.DataFrame, models: Sequence[str]) -> Spreads:
    spreads: Spreads = defaultdict(dict)
    months = [month for month in Month.cut(rows) if len(month.opening.stocks) >= DECILES]
    for model in models:
        forecasts = rows[model].cast(pl.Float64).to_numpy()
        for month in months:
            caps, sort = month.opening.caps, sort_into_deciles(forecasts[month.rows])
            sizes = {"equal": np.ones(len(caps)), "value": caps}
            for weighting, legs in extreme_legs(sort, np.arange(len(caps)), sizes).items():
                if legs:
                    earned = (legs.long - legs.short) * month.earned.returns[legs.members]
                    spreads[model, weighting][month.opening.month] = float(earned.sum())
    return spreads
