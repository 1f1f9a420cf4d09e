"""Portfolios sorted on a signal, by the rules that a study's forecasts are sorted by."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from premia_evaluation.portfolios.formation import extreme_legs, position_sizes
from premia_evaluation.portfolios.months import Month, Opening
from premia_evaluation.portfolios.returns import ROUNDING, Book
from premia_evaluation.sorting import sort_into_groups
from premia_schemas.arrays import Doubles, Floats, Mask
from premia_schemas.portfolio_settings import Weighting

SORTS = {"deciles": 10, "quintiles": 5, "nyse_deciles": 10}


def sorted_returns(
    months: Sequence[Month],
    values: Floats | Doubles,
    sort: str = "deciles",
    weightings: Sequence[Weighting] = ("equal", "value"),
    among: Callable[[Opening], Mask] | None = None,
    traded: bool = False,
) -> dict[str, pl.DataFrame]:
    """By weighting: month, each portfolio's return under its number, spread, and if `traded` the turnover.

    Only stocks with a value are sorted. A month is left out if some portfolio would be empty.
    """
    lines: dict[Weighting, list[tuple[object, ...]]] = {weighting: [] for weighting in weightings}
    books, groups = {weighting: Book() for weighting in weightings}, SORTS[sort]
    for month in months:
        opening, earned = month.opening, month.earned
        is_sorted = ~np.isnan(signal := values[month.rows])
        members = np.flatnonzero(is_sorted & among(opening) if among else is_sorted)
        reference = opening.on_nyse[members] if sort == "nyse_deciles" else None
        count = len(members) if reference is None else reference.sum()
        if count < groups:
            continue
        sorting = sort_into_groups(signal[members].astype(np.float64), groups, reference)
        sizes = {weighting: position_sizes(opening.caps, weighting, opening.on_nyse)[members] for weighting in lines}
        legs = extreme_legs(sorting, members, {str(name): size for name, size in sizes.items()}) if traded else {}
        for weighting, size in sizes.items():
            if (held := sorting.totals(size)).all():
                means, turnover = sorting.totals(size * earned.returns[members]) / held, None
                spread = means[-1] - means[0] if abs(means[-1] - means[0]) > ROUNDING else 0.0
                if both := legs.get(weighting):
                    _, turnover = books[weighting].trade(opening, both, earned.returns, earned.rate)
                lines[weighting].append((opening.month, *means, spread, turnover))
    figures = dict.fromkeys([*map(str, range(1, groups + 1)), "spread", "turnover"], pl.Float64)
    return {
        name: pl.DataFrame(rows, {"month": pl.Date} | figures, orient="row") for name, rows in lines.items() if rows
    }


def size_third(third: int) -> Callable[[Opening], Mask]:
    """Of the month's stocks that have a market cap; 0 is the smallest."""

    def members(opening: Opening) -> Mask:
        known = opening.caps > 0
        if not known.any():
            return known
        low, high = np.quantile(opening.caps[known], [1 / 3, 2 / 3])
        in_third: Mask = known & ((opening.caps > low).astype(int) + (opening.caps > high) == third)
        return in_third

    return members


def market_returns(months: Sequence[Month]) -> Iterator[tuple[object, ...]]:
    """Each month, and the excess return of all its stocks: by value, if they have market caps."""
    for month in months:
        caps = month.opening.caps
        yield month.opening.month, np.average(month.earned.returns, weights=caps if caps.any() else None)


def spreads_side_by_side(spreads: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """month, and a column of each one's spread."""
    return pl.concat(
        [rows.select("month", pl.col("spread").alias(name)) for name, rows in spreads.items()], how="align"
    )
