"""Portfolios sorted on a signal, by the rules that a study's forecasts are sorted by."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from premia_evaluation.portfolios.formation import extreme_legs, position_sizes
from premia_evaluation.portfolios.months import Earned, Opening, Positions, large_stocks
from premia_evaluation.portfolios.returns import ROUNDING, Book
from premia_evaluation.sorting import sort_into_groups
from premia_schemas.arrays import Doubles, Floats, Mask
from premia_schemas.portfolio_settings import Weighting

SORTS = {"deciles": 10, "quintiles": 5, "nyse_deciles": 10}


@dataclass(frozen=True)
class Month:
    opening: Opening
    earned: Earned
    rows: slice
    """Where its stocks lie among all the rows."""

    @classmethod
    def cut(cls, rows: pl.DataFrame) -> list[Self]:
        """The months that have returns. `rows` are as for `backtest`, but a panel's: checked, and in order of month."""
        stocks, returns = stock_numbers(rows["stock"]), rows["excess_return"].cast(pl.Float64)
        caps = rows["market_cap"].cast(pl.Float64).fill_nan(None).fill_null(0).clip(0).to_numpy()
        on_nyse = rows["Exchange"].cast(pl.String).eq_missing("NYSE").to_numpy()
        earned, is_missing = returns.fill_null(0).to_numpy(), returns.is_null().to_numpy()
        months, first = [], 0
        for count, month in rows["month"].rle().struct.unnest().iter_rows():
            part, first = slice(first, first + count), first + count
            if not is_missing[part].all():
                sizes = caps[part], on_nyse[part]
                opening = Opening(month, rows["stock"][part], stocks[part], *sizes, *large_stocks(*sizes), {})
                outcome = Earned(
                    earned[part], is_missing[part], np.zeros(count, bool), rows["RiskFree"][part.start] or 0
                )
                months.append(cls(opening, outcome, part))
        return months


def stock_numbers(names: pl.Series) -> Positions:
    return names.cast(pl.Enum(names.unique().sort())).to_physical().to_numpy().astype(np.intp)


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
        sorting, returns = (
            sort_into_groups(signal[members].astype(np.float64), groups, reference),
            earned.returns[members],
        )
        sizes = {weighting: position_sizes(opening.caps, weighting, opening.on_nyse)[members] for weighting in lines}
        legs = extreme_legs(sorting, members, {str(name): size for name, size in sizes.items()}) if traded else {}
        for weighting, size in sizes.items():
            if (held := sorting.totals(size)).all():
                means, turnover = sorting.totals(size * returns) / held, None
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
