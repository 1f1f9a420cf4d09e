"""Cuts the rows into months, keeping what was known when each began apart from what it then brought."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from premia_evaluation.scored_rows import check_scored, month_runs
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


@dataclass(frozen=True)
class Month:
    opening: Opening
    earned: Earned
    rows: slice
    """Where its stocks lie among all the rows."""

    @classmethod
    def cut(cls, rows: pl.DataFrame) -> list["Month"]:
        """The months that have returns. `rows` are as for `backtest`, but a panel's: checked, and in order of month."""
        return [month for month in _months(rows, stock_numbers(rows["stock"])) if not month.earned.is_missing.all()]


def stock_numbers(names: pl.Series) -> Positions:
    return names.cast(pl.Enum(names.unique().sort())).to_physical().to_numpy().astype(np.intp)


def _months(rows: pl.DataFrame, stocks: Positions) -> Iterator[Month]:
    """Without forecasts, and with no stock marked as lost."""
    returns = rows["excess_return"].cast(pl.Float64)
    earned, is_missing = returns.fill_null(0).to_numpy(), returns.is_null().to_numpy()
    caps = rows["market_cap"].cast(pl.Float64).fill_nan(None).fill_null(0).clip(0).to_numpy()
    on_nyse = rows["Exchange"].cast(pl.String).eq_missing("NYSE").to_numpy()
    for month, part in month_runs(rows["month"]):
        sizes, rate = (caps[part], on_nyse[part]), rows["RiskFree"][part.start] or 0
        opening = Opening(month, rows["stock"][part], stocks[part], *sizes, *large_stocks(*sizes), {})
        yield Month(opening, Earned(earned[part], is_missing[part], np.zeros_like(is_missing[part]), rate), part)


def months_of(
    rows: pl.DataFrame, models: Sequence[str], returning: Collection[str] = ()
) -> Iterator[tuple[Opening, Earned]]:
    """In order of month and stock, so that every sum is reproducible to the bit."""
    check_scored(rows, models)
    if unsortable := [model for model in models if not rows[model].is_finite().fill_null(False).all()]:
        raise PremiaError(f"Portfolios need a finite forecast for every row, which {unsortable[0]} does not give.")
    when = pl.col("month").to_physical()
    last_return = pl.when(pl.col("excess_return").is_not_null()).then(when).max().over("number")
    keys = (
        rows.select("month", "stock", "excess_return", "RiskFree", "market_cap", "Exchange")
        .with_columns(number=stock_numbers(rows["stock"]))
        .with_row_index("position")
        .sort("month", "number")
        .with_columns(is_gone=(when > last_return).fill_null(True) & ~pl.col("stock").is_in(list(returning)))
        .with_columns(is_lost=pl.col("is_gone") & pl.struct("number", "is_gone").is_first_distinct())
    )
    forecasts = {model: rows[model].to_numpy() for model in models}
    positions, is_lost = keys["position"].to_numpy().astype(np.intp), keys["is_lost"].to_numpy()
    for month in _months(keys, keys["number"].to_numpy().astype(np.intp)):
        sorted_on = {model: values[positions[month.rows]].astype(np.float64) for model, values in forecasts.items()}
        yield replace(month.opening, forecasts=sorted_on), replace(month.earned, is_lost=is_lost[month.rows])


def follows(month: date, earlier: date) -> bool:
    return 12 * (month.year - earlier.year) + month.month - earlier.month == 1


def large_stocks(caps: Doubles, on_nyse: Mask) -> tuple[Mask, MicrocapRule | None]:
    known = caps > 0
    if (known & on_nyse).any():
        return caps >= np.quantile(caps[known & on_nyse], MICROCAP_QUANTILE), "nyse"
    if known.any():
        return caps >= np.median(caps[known]), "median"
    return known, None
