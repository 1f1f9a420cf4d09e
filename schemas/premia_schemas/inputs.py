"""The input files as tidy tables: what the readers hand to the feature builders.

Readers never lag anything. Each value stays at the date its file gave it, so that all lagging happens in
one place, which the audit can test. `stock` is text (categorical in characteristics and returns), `month` a
calendar month-end, and `input` the name of the file a row came from. Missing values are null, never NaN or infinite.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import polars as pl

# Optional columns that describe a stock and are never predictors:
# market_cap (Float64), price (Float64, traded), industry (Int16), exchange (EXCHANGE),
# common_stock (Boolean) and country (String, in capitals).
DESCRIPTORS = ("market_cap", "price", "industry", "exchange", "common_stock", "country")
EXCHANGE = pl.Enum(["AMEX", "NYSE", "Nasdaq", "other"])
# What trading a stock costs: the mean value traded in a day, and the full proportional spread. A table may have
# features of these names too, so its rows hold them under names in capitals.
COST_COLUMNS = {"traded_value": "TradedValue", "bid_ask_spread": "Spread"}
# Industries 1 to 99 are the files' own codes, such as two-digit SIC. From here on they count `Inputs.industry_names`.
FIRST_NAMED_INDUSTRY = 100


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
    """stock, month, input, one Float32 column a feature, any descriptors and costs, and perhaps `ret` (Float64)."""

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
    """stock, date, input, adjusted_close; where given: close (traded), high, low, volume, shares, industry,
    and close_over_mid: the log of the close over the midpoint of high and low, on whatever basis those share.

    Sorted by stock and date, with no repeats, only positive prices, and no final part month.
    """

    rows: pl.DataFrame
    daily: bool


@dataclass(frozen=True)
class SignalsTable:
    """stock, date, input, one Float32 column a feature, and perhaps release_date."""

    rows: pl.DataFrame
    features: tuple[str, ...]
    lag_months: int
    """A value without a release date is known this many months after its date."""
    max_age_months: int
    """A value is used for at most this many months once known."""
    links: pl.DataFrame | None = None
    """stock, firm, start, end (null while it lasts). With these, `stock` in `rows` names a firm."""


@dataclass(frozen=True)
class MacroTable:
    """The user's own macro variables: date, input and one Float64 column a variable."""

    rows: pl.DataFrame
    variables: tuple[str, ...]
    lag_months: int
    """A value is known this many months after its date."""


@dataclass(frozen=True)
class Inputs:
    characteristics: CharacteristicsTable | None = None
    returns: pl.DataFrame | None = None
    """CRSP: stock, month, input, ret (total, delisting included), any descriptors as of the month's END,
    and perhaps start_market_cap (MthPrevCap)."""
    daily_returns: pl.DataFrame | None = None
    """Behind `returns`, sorted: stock (Enum), date, ret, and any of close (traded), high, low, volume, shares."""
    returns_are_excess: bool = False
    prices: PricesTable | None = None
    macro: pl.DataFrame | None = None
    """Goyal: month, input, price, d12, e12, bm, ntis, tbl, lty, baa, aaa, svar, as of the month's end."""
    user_macro: tuple[MacroTable, ...] = ()
    factors: pl.DataFrame | None = None
    """month, any of mkt_rf, smb, hml, rmw, cma, mom and rf, and factors of other names: all monthly fractions."""
    factor_models: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For each input that has factors other than French's, all of its factors."""
    factor_rate_first: bool = False
    """Whether the user named the factors' `rf` as the risk-free rate, which then comes before Goyal's."""
    industries: pl.DataFrame | None = None
    """stock, industry: one code a stock, for all time."""
    industry_names: tuple[str, ...] = ()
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
