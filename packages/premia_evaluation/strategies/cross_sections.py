"""The months that the strategies walk through, a block of rows at a time, so that a long study is never held whole."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from premia_evaluation.portfolios.months import Positions
from premia_evaluation.scored_rows import month_runs
from premia_schemas.arrays import Doubles, Integers, Mask

NO_CODE = -1


@dataclass(frozen=True)
class Block:
    """Whole months, sorted by month and stock. The three frames have the same rows."""

    rows: pl.DataFrame
    """stock, month and excess_return; and any of market_cap, industry, country, traded_value, bid_ask_spread,
    RiskFree, daily_returns, and is_halted, which marks a return that was not yet known when its month ended."""
    features: pl.DataFrame
    """Scaled to −1..1."""
    forecasts: pl.DataFrame
    """A column a model. Without any, the months only teach the risk model."""


@dataclass(frozen=True)
class CrossSection:
    """All that was known when a month began. An unknown figure is NaN."""

    month: date
    names: pl.Series
    stocks: Positions
    """A number for each name, the same in every month."""
    features: dict[str, Doubles]
    industries: Integers
    countries: list[str | None]
    """Empty if the data has none."""
    caps: Doubles
    traded_value: Doubles
    spreads: Doubles
    forecasts: dict[str, Doubles]


@dataclass(frozen=True)
class Realised:
    """What the month brought."""

    returns: Doubles
    """Excess returns, and zero where there is none."""
    is_missing: Mask
    is_known: Mask
    """The returns that could be seen at the month's end. The move across a halt is earned, but teaches nothing."""
    rate: float
    days: Doubles | None
    """Stocks by days, where the study has daily returns."""

    @property
    def seen(self) -> Doubles:
        return np.where(self.is_known, self.returns, 0)


class ByStock:
    """Running figures for each stock, which start at zero."""

    def __init__(self, width: int) -> None:
        self.values = np.zeros((0, width))

    def of(self, stocks: Positions) -> Doubles:
        if (lacking := int(stocks.max()) + 1 - len(self.values)) > 0:
            self.values = np.vstack([self.values, np.zeros((lacking, self.values.shape[1]))])
        return self.values[stocks]


def cross_sections(blocks: Iterable[Block]) -> Iterator[tuple[CrossSection, Realised]]:
    numbers: dict[str, int] = {}
    for block in blocks:
        rows = block.rows
        for name in rows["stock"].unique(maintain_order=True):
            numbers.setdefault(name, len(numbers))
        stocks = rows["stock"].cast(pl.Enum(list(numbers))).to_physical().to_numpy().astype(np.intp)
        industries = np.nan_to_num(_figures(rows, "industry"), nan=NO_CODE).astype(np.int64)
        caps, traded, spreads = (_figures(rows, name) for name in ("market_cap", "traded_value", "bid_ask_spread"))
        caps, traded = np.where(caps > 0, caps, np.nan), np.where(traded > 0, traded, np.nan)
        returns, rates = _figures(rows, "excess_return"), np.nan_to_num(_figures(rows, "RiskFree"))
        is_missing = np.isnan(returns)
        is_known = ~is_missing & (_figures(rows, "is_halted") != 1)
        returns = np.nan_to_num(returns)
        days = rows["daily_returns"].to_numpy() if "daily_returns" in rows else None
        features, forecasts = ({c.name: c.to_numpy() for c in frame} for frame in (block.features, block.forecasts))
        for month, part in month_runs(rows["month"]):
            yield (
                CrossSection(
                    month,
                    rows["stock"][part],
                    stocks[part],
                    _sliced(features, part),
                    industries[part],
                    rows["country"][part].to_list() if "country" in rows else [],
                    caps[part],
                    traded[part],
                    spreads[part],
                    _sliced(forecasts, part),
                ),
                Realised(
                    returns[part],
                    is_missing[part],
                    is_known[part],
                    float(rates[part.start]),
                    None if days is None else days[part].astype(np.float64),
                ),
            )


def as_matrix(columns: Sequence[Doubles]) -> Doubles:
    return np.array(columns).T


def _figures(rows: pl.DataFrame, name: str) -> Doubles:
    return rows[name].cast(pl.Float64).to_numpy() if name in rows else np.full(len(rows), np.nan)


def _sliced(columns: dict[str, Doubles], part: slice) -> dict[str, Doubles]:
    return {name: values[part].astype(np.float64) for name, values in columns.items()}
