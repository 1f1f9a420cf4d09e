"""Forecasts and returns in one fixed order, so that every later sum is reproducible to the bit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from premia_schemas.arrays import Doubles, Integers, Mask
from premia_schemas.errors import PremiaError

LARGEST_GROUP = 1000


def size_groups(rows: pl.DataFrame) -> pl.DataFrame:
    """One Boolean column a group: all, top and bottom. Equal caps are told apart by row order."""
    cap = pl.col("market_cap").cast(pl.Float64).fill_nan(None)
    ranked = rows.select(rank=cap.rank("ordinal").over("month"), stocks=cap.count().over("month"))
    size = (pl.col("stocks") // 3).clip(upper_bound=LARGEST_GROUP)
    return ranked.select(
        all=pl.repeat(True, pl.len()),
        top=(pl.col("rank") > pl.col("stocks") - size).fill_null(False),
        bottom=(pl.col("rank") <= size).fill_null(False),
    )


@dataclass(frozen=True)
class ScoredRows:
    """The rows that have a return, by month and then by stock."""

    stocks: pl.Series
    months: NDArray[np.datetime64]
    returns: Doubles
    forecasts: dict[str, Doubles]
    groups: dict[str, Mask]


def scored_rows(scored: pl.DataFrame, models: Sequence[str]) -> ScoredRows:
    check_scored(scored, models)
    keys = scored.select("month", "stock", "excess_return", "market_cap").with_row_index("position")
    keys = keys.sort("month", "stock")
    # Groups are formed before rows without a return go: who will have one is not known in advance.
    groups = size_groups(keys)
    has_return = keys["excess_return"].is_not_null()
    keys = keys.filter(has_return)
    return ScoredRows(
        stocks=keys["stock"],
        months=keys["month"].to_numpy(),
        returns=_floats(keys["excess_return"]),
        forecasts={model: _floats(scored[model].gather(keys["position"])) for model in models},
        groups={group.name: group.filter(has_return).to_numpy() for group in groups},
    )


def check_scored(scored: pl.DataFrame, models: Sequence[str], what: str = "The study") -> None:
    """Refuses what would otherwise give a quietly wrong figure."""
    if absent := [model for model in models if model not in scored.columns]:
        raise PremiaError(f"{what} has no forecasts from {', '.join(absent)}.")
    keys = scored.select("stock", "month")
    # Hashes are far quicker to count, and the keys settle any that collide.
    if keys.hash_rows().n_unique() < len(keys) and len(repeated := keys.filter(keys.is_duplicated())):
        stock, month = repeated.row(0)
        raise PremiaError(f"{what} has more than one row for stock {stock} in {month:%Y-%m}.")
    has_return = scored["excess_return"].is_not_null()
    for column in ("excess_return", *models):
        if unusable := (has_return & ~scored[column].is_finite().fill_null(False)).sum():
            raise PremiaError(f"{what} has {unusable:,} scored rows where {column} is missing or not finite.")


def shared_rows(a: pl.DataFrame, b: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each one's rows for the stocks and months that both have, in the order of `a`."""
    ours, theirs = a.select("stock", "month"), b.select("stock", "month")
    if ours.equals(theirs):
        return a, b
    places = ours.with_row_index("a").join(theirs.with_row_index("b"), ours.columns, maintain_order="left")
    return a[places["a"]], b[places["b"]]


def run_starts(*keys: NDArray[np.generic]) -> NDArray[np.intp]:
    """Where each run of equal keys begins."""
    starts = np.arange(len(keys[0])) == 0
    for key in keys:
        starts[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(starts)


def month_bounds(rows: pl.DataFrame) -> Integers:
    """Where each month's rows begin, and where the last month's end."""
    return np.append(run_starts(rows["month"].to_numpy()), len(rows)).astype(np.int64)


def month_runs(months: pl.Series) -> Iterator[tuple[date, slice]]:
    """Each month of a sorted column, and its rows."""
    first = 0
    for count, month in months.rle().struct.unnest().iter_rows():
        yield month, slice(first, first + count)
        first += count


def month_slices(rows: ScoredRows) -> list[slice]:
    return [slice(*ends) for ends in pairwise([*run_starts(rows.months), len(rows.months)])]


def calendar_years(months: NDArray[np.datetime64]) -> Integers:
    return months.astype("datetime64[Y]").astype(np.int64) + 1970


def _floats(column: pl.Series) -> Doubles:
    return column.cast(pl.Float64).to_numpy()
