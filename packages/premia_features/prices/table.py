"""Assembles the table of characteristics from prices or returns, and says what the user should know of it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import polars as pl

from premia_features.months import month_ends
from premia_features.prices.definitions import DESCRIPTORS, FEATURES, Definition, Formulas
from premia_features.prices.history import (
    FLAT_MONTHS,
    LONGEST_PAUSE_DAYS,
    Calendar,
    History,
    PriceHistory,
    ReturnHistory,
)
from premia_features.prices.market_model import market_returns
from premia_features.prices.trading import trading_table
from premia_schemas.accounting import RowAccounting
from premia_schemas.arrays import Doubles, Mask
from premia_schemas.inputs import CharacteristicsTable, Count, Inputs, PricesTable
from premia_schemas.panel_settings import PanelSettings

# For the month in which a gap in a stock's prices starts: the move to its next price, and the months to that.
GAP_MOVE, GAP_MONTHS = "GapMove", "GapMonths"

_BATCH_ROWS = 1_000_000
_MOST_LISTED = 20
_LACKS = {
    "daily": "the {} are monthly, not daily",
    "close": "the {} come with no close but an adjusted one, whose level reflects later splits and dividends",
    "market_cap": "the {} come without market caps, or a traded close and shares outstanding",
    "shares": "the {} come without shares outstanding, or with none that can be used",
    "volume": "the {} come without volume",
    "high": "the {} come without highs and lows",
    "low": "the {} come without highs and lows",
    "industry": "no industry codes were given",
}


@dataclass(frozen=True)
class PriceCharacteristics:
    table: CharacteristicsTable
    notes: tuple[str, ...]
    padding: Count
    """The rows left out because their stock had stopped trading."""
    trading: pl.DataFrame | None = None
    """The `trading_table` of prices."""


def computed_characteristics(
    inputs: Inputs, settings: PanelSettings, accounting: RowAccounting
) -> PriceCharacteristics | None:
    """From the prices; or else from the returns, if there are no characteristics or the settings ask for more."""
    if inputs.prices is not None:
        computed = characteristics_from_prices(inputs.prices, inputs.industries, settings.reading.max_price_return)
    elif inputs.returns is not None and (inputs.characteristics is None or settings.features.add_computed):
        # CRSP pads nothing, and its thinly traded stocks do earn zero for months on end.
        may_be_padded = not any(layout.startswith("crsp") for layout in inputs.layouts.values())
        computed = characteristics_from_returns(inputs.returns, inputs.daily_returns, inputs.industries, may_be_padded)
    else:
        return None
    accounting.drop(*computed.padding)
    return computed


def characteristics_from_prices(
    prices: PricesTable, industries: pl.DataFrame | None, max_return: float
) -> PriceCharacteristics:
    """A stock has a row for each month that follows one in which it had a price.

    `ret` and the gap's columns say what was earned from the row's month on; all else comes from earlier prices.
    """
    calendar = Calendar(prices.rows["date"]) if prices.daily else None
    history = PriceHistory(prices.rows, calendar, industries, max_return)
    rows = _rows(history, FEATURES | DESCRIPTORS).with_columns(
        _column("ret", history.windows.at(history.targets, lag=0)),
        *map(_column, (GAP_MOVE, GAP_MONTHS), history.gaps()),
    )
    if "country" in history.columns:
        rows = rows.with_columns(prices.rows["country"].gather(history.month_ends))
    notes = [*_note_left_out(history.has, "prices"), *_note_faults(history)]
    return replace(_finished(rows, history.is_padding, "prices", notes), trading=trading_table(history))


def characteristics_from_returns(
    months: pl.DataFrame, days: pl.DataFrame | None, industries: pl.DataFrame | None, may_be_padded: bool
) -> PriceCharacteristics:
    """A stock has a row for each month that follows one in which it traded and did not delist."""
    months = _as_dated(months)
    history = ReturnHistory(months, None, industries)
    rows, has = _rows(history, FEATURES), history.has
    if days is not None:
        daily, has_daily = _daily_rows(days)
        rows = rows.join(daily, on=["stock", "month"], how="left", maintain_order="left")
        has = has | (has_daily & {"daily", "high", "low"})
    is_padding = history.is_padding if may_be_padded else np.zeros(len(rows), dtype=bool)
    if "delisted" in months.columns:
        is_listed = ~months["delisted"].fill_null(False)
        rows, is_padding = rows.filter(is_listed), is_padding[is_listed.to_numpy()]
    return _finished(rows, is_padding, "returns", list(_note_left_out(has, "returns")))


def trading_from_returns(months: pl.DataFrame, days: pl.DataFrame | None) -> pl.DataFrame | None:
    if days is not None:
        return pl.concat(map(trading_table, _in_batches(days)), rechunk=False)
    if {"price", "volume"} <= set(months.columns):
        return trading_table(ReturnHistory(_as_dated(months.select("stock", "month", "price", "volume")), None, None))
    return None


def _as_dated(months: pl.DataFrame) -> pl.DataFrame:
    return _traded(months.rename({"month": "date", "price": "close"}, strict=False)).sort("stock", "date")


def _traded(rows: pl.DataFrame) -> pl.DataFrame:
    """CRSP keeps empty rows for a stock that is halted, or not yet listed."""
    signs = (pl.col(name).is_not_null() for name in ("ret", "close", "market_cap") if name in rows.columns)
    return rows.filter(pl.any_horizontal(signs))


def _daily_rows(days: pl.DataFrame) -> tuple[pl.DataFrame, set[str]]:
    """The features that need days."""
    market = market_returns([history.weeks for history in _in_batches(days)])
    daily = {name: definition for name, definition in FEATURES.items() if "daily" in definition.needs}
    rows = pl.concat(_rows(history, daily, market) for history in _in_batches(days))
    return rows, {"daily", *days.columns}


def _in_batches(days: pl.DataFrame) -> Iterator[ReturnHistory]:
    """A batch of stocks at a time: all of CRSP's days at once would fill the memory."""
    ends = np.cumsum(days["stock"].rle().struct.field("len").to_numpy(), dtype=np.int64)
    calendar = Calendar(days["date"])
    for first, end in pairwise([0, *ends[np.diff(ends // _BATCH_ROWS, prepend=0) > 0], days.height]):
        yield ReturnHistory(_traded(days.slice(first, end - first)), calendar, None)


def _rows(history: History, definitions: Mapping[str, Definition], market: Doubles | None = None) -> pl.DataFrame:
    formulas = Formulas(history, market)
    return pl.DataFrame({"stock": history.names, "month": month_ends(history.month + 1)}).with_columns(
        _column(name, definition.formula(formulas))
        for name, definition in definitions.items()
        if history.has.issuperset(definition.needs)
    )


def _finished(rows: pl.DataFrame, is_padding: Mask, origin: str, notes: list[str]) -> PriceCharacteristics:
    name = f"stock-months from {origin}"
    padded = rows["stock"].filter(is_padding)
    if stocks := padded.unique().sort().to_list():
        notes.append(
            f"A stock whose price has stood still for {FLAT_MONTHS} months, with no sign of a trade, is out of the "
            f"study until it moves. That takes out {len(padded):,} stock-months, of {_listed(stocks, ', ')}."
        )
    rows = rows.filter(~is_padding).select("stock", "month", pl.lit(name).alias("input"), pl.exclude("stock", "month"))
    features = tuple(feature for feature in FEATURES if feature in rows.columns)
    return PriceCharacteristics(
        table=CharacteristicsTable(rows, features, layout="prices", known_at="month_start"),
        notes=tuple(notes),
        padding=Count(name, f"price unchanged for {FLAT_MONTHS} months", len(padded)),
    )


def _column(name: str, values: Doubles) -> pl.Series:
    column = pl.Series(name, values).cast(pl.Float32 if name in FEATURES else pl.Float64)
    column = column.set(~column.is_finite(), None)
    return column.cast(pl.Int16) if name in ("industry", GAP_MONTHS) else column


def _note_left_out(has: Collection[str], origin: str) -> Iterator[str]:
    left_out = defaultdict(list)
    for name, definition in FEATURES.items():
        if lacking := [need for need in definition.needs if need not in has]:
            left_out[_LACKS[lacking[0]].format(origin)].append(name)
    for reason, names in left_out.items():
        yield f"Left out {', '.join(names)}: {reason}."


def _note_faults(history: PriceHistory) -> Iterator[str]:
    returns = pl.DataFrame(
        {"stock": history.names, "month": month_ends(history.month), "ret": history.unscreened_returns}
    )
    false = returns.filter(history.is_false).sort(pl.col("ret").log1p().abs(), descending=True, maintain_order=True)
    if listed := [f"{stock} {month:%Y-%m} ({ret:+,.0%})" for stock, month, ret in false.iter_rows()]:
        yield (
            f"Monthly returns that come from bad ticks or changes of unit are missing ({len(listed):,} in all): "
            f"{_listed(listed, '; ')}."
        )
    # A monthly file's dates say nothing of this: vendors may stamp a month with its first day.
    if "daily" in history.has and (early := history.count_early_month_ends()):
        yield (
            f"In {early:,} of {len(history.month):,} stock-months the last price came more than "
            f"{LONGEST_PAUSE_DAYS} days before the market's. It stands for the month-end price."
        )


def _listed(items: list[str], separator: str) -> str:
    rest = [f"and {len(items) - _MOST_LISTED:,} more"] if len(items) > _MOST_LISTED else []
    return separator.join(items[:_MOST_LISTED] + rest)
