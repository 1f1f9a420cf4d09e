"""Cuts the rows into months, keeping what was known when each began apart from what it then brought."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from premia_evaluation.scored_rows import check_scored
from premia_schemas.arrays import Doubles, Mask
from premia_schemas.errors import PremiaError

MICROCAP_QUANTILE = 0.2
Positions = NDArray[np.intp]
MicrocapRule = Literal["nyse", "median"]


@dataclass(frozen=True)
class Opening:
    """All that a month's portfolios may be formed on."""

    month: date
    names: pl.Series
    stocks: Positions
    """A number for each name, the same in every month."""
    caps: Doubles
    """Zero where unknown."""
    on_nyse: Mask
    is_large: Mask
    microcap_rule: MicrocapRule | None
    forecasts: dict[str, Doubles]


@dataclass(frozen=True)
class Earned:
    returns: Doubles
    """Excess returns, and zero where there is none."""
    is_missing: Mask
    is_lost: Mask
    """Marks the first month from which a stock never has a return again."""
    rate: float


def months_of(
    rows: pl.DataFrame, models: Sequence[str], returning: Collection[str] = ()
) -> Iterator[tuple[Opening, Earned]]:
    """In order of month and stock, so that every sum is reproducible to the bit."""
    check_scored(rows, models)
    if unsortable := [model for model in models if not rows[model].is_finite().fill_null(False).all()]:
        raise PremiaError(f"Portfolios need a finite forecast for every row, which {unsortable[0]} does not give.")
    number = pl.col("month").to_physical()
    last_return = pl.when(pl.col("excess_return").is_not_null()).then(number).max().over("number")
    is_gone = (number > last_return).fill_null(True) & ~pl.col("stock").is_in(list(returning))
    keys = (
        rows.select(
            "month",
            "stock",
            pl.col("excess_return", "RiskFree").cast(pl.Float64),
            cap=pl.col("market_cap").cast(pl.Float64).fill_nan(None).fill_null(0).clip(0),
            on_nyse=pl.col("Exchange").cast(pl.String).eq_missing("NYSE"),
            number=pl.col("stock").cast(pl.Enum(rows["stock"].unique().sort())).to_physical(),
        )
        .with_row_index("position")
        .sort("month", "number")
        .with_columns(is_lost=is_gone)
        .with_columns(is_lost=pl.col("is_lost") & pl.struct("number", "is_lost").is_first_distinct())
    )
    forecasts = {model: rows[model].to_numpy() for model in models}
    first = 0
    for count, month in keys["month"].rle().struct.unnest().iter_rows():
        part, first = keys.slice(first, count), first + count
        caps, positions = part["cap"].to_numpy(), part["position"].to_numpy().astype(np.intp)
        returns, on_nyse = part["excess_return"], part["on_nyse"].to_numpy()
        yield (
            Opening(
                month,
                part["stock"],
                part["number"].to_numpy().astype(np.intp),
                caps,
                on_nyse,
                *large_stocks(caps, on_nyse),
                {model: values[positions].astype(np.float64) for model, values in forecasts.items()},
            ),
            Earned(
                returns.fill_null(0).to_numpy(),
                returns.is_null().to_numpy(),
                part["is_lost"].to_numpy(),
                part["RiskFree"][0] or 0,
            ),
        )


def follows(month: date, earlier: date) -> bool:
    return 12 * (month.year - earlier.year) + month.month - earlier.month == 1


def large_stocks(caps: Doubles, on_nyse: Mask) -> tuple[Mask, MicrocapRule | None]:
    known = caps > 0
    if (known & on_nyse).any():
        return caps >= np.quantile(caps[known & on_nyse], MICROCAP_QUANTILE), "nyse"
    if known.any():
        return caps >= np.median(caps[known]), "median"
    return known, None
