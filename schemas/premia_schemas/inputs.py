"""The input files as tidy tables: what the readers hand to the feature builders.

Readers never lag anything. Each value stays at the date its file gave it, so that all lagging happens in
one place, which the audit can test. `stock` is text, `month` a calendar month-end, and `input` the name of
the file a row came from. Missing values are null, never NaN or infinite.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import polars as pl

# Optional columns that describe a stock and are never predictors:
# market_cap (Float64), price (Float64, traded), industry (Int16, two-digit SIC),
# exchange (String: NYSE, AMEX, Nasdaq or other) and common_stock (Boolean).
DESCRIPTORS = ("market_cap", "price", "industry", "exchange", "common_stock")


class Count(NamedTuple):
    """One line of the row accounting."""

    input: str
    outcome: str
    rows: int


class YearRows(NamedTuple):
    """A calendar year's count of stock-months, and of those that have a return."""

    rows: int
    scored: int


@dataclass(frozen=True)
class CharacteristicsTable:
    """stock, month, input, one Float32 column a feature, any descriptors, and perhaps `ret` (Float64)."""

    rows: pl.DataFrame
    features: tuple[str, ...]
    layout: str
    """datashare, jkp, chen_zimmermann, long_table or prices."""
    known_at: Literal["month_start", "month_end"]
    """When in the row's month its features and descriptors were known."""
    return_month: Literal["same", "next"] = "same"
    """Whether `ret` was earned in the row's month or the one after."""
    return_is_excess: bool = False


@dataclass(frozen=True)
class PricesTable:
    """stock, date, input, adjusted_close; where given: close (traded), high, low, volume, shares, industry.

    Sorted by stock and date, with no repeats, only positive prices, and no final part month.
    """

    rows: pl.DataFrame
    daily: bool


@dataclass(frozen=True)
class SignalsTable:
    """stock, date, input and one Float32 column a feature."""

    rows: pl.DataFrame
    features: tuple[str, ...]
    lag_months: int
    """A value is known this many months after its date."""
    max_age_months: int
    """A value is used for at most this many months once known."""


@dataclass(frozen=True)
class Inputs:
    characteristics: CharacteristicsTable | None = None
    returns: pl.DataFrame | None = None
    """CRSP: stock, month, input, ret (total, delisting included), any descriptors as of the month's END,
    and perhaps start_market_cap (MthPrevCap)."""
    prices: PricesTable | None = None
    macro: pl.DataFrame | None = None
    """Goyal: month, input, price, d12, e12, bm, ntis, tbl, lty, baa, aaa, svar, as of the month's end."""
    factors: pl.DataFrame | None = None
    """French: month and any of mkt_rf, smb, hml, rmw, cma, mom, rf, as fractions."""
    industries: pl.DataFrame | None = None
    """stock, industry: one code a stock, for all time."""
    signals: tuple[SignalsTable, ...] = ()
    accounting: tuple[Count, ...] = ()
    """Every row of every file, except those still in `characteristics`, `returns` and `signals`: the
    panel decides what becomes of these."""
    layouts: dict[str, str] = field(default_factory=dict)
    """For each input's name, what it was recognised as."""
    notes: tuple[str, ...] = ()
    """Assumptions and findings that the user should read."""
    caveats: tuple[str, ...] = ()
    """Faults of the files that bias the results."""
    simulated: bool = False
