"""Makes one table of all the price inputs."""

from collections.abc import Sequence

import polars as pl

from premia_schemas.accounting import RowAccounting
from premia_schemas.errors import InputError
from premia_schemas.inputs import PricesTable
from premia_schemas.reading_settings import ReadingSettings
from premia_sources.messages import listing
from premia_sources.prices.adjusting import adjust_lone_closes, check_for_splits, note_likely_splits
from premia_sources.prices.downloads import chain, check_joins
from premia_sources.prices.levels import settle_levels
from premia_sources.prices.periods import drop_part_months, is_daily, note_stragglers
from premia_sources.prices.price_file import FILE, IS_LONE, IS_REBASED, LAST_TRADE, OTHER, PriceFile
from premia_sources.repeats import REPEATED, drop_repeats, stacked


def merge_prices(files: Sequence[PriceFile], accounting: RowAccounting, settings: ReadingSettings) -> PricesTable:
    daily = is_daily(files)
    period = "date" if daily else "month"
    drop_part_months(files, daily, settings, accounting)
    for file in files:
        if not daily:
            file.rows = file.rows.with_columns(month=pl.col("date").dt.month_end())
        blocks = [file.rows.drop(LAST_TRADE, strict=False)]
        drop_repeats(
            blocks, ("stock", period), blocks[0].select(pl.selectors.float() - pl.selectors.starts_with(OTHER)).columns
        )
        file.narrow(blocks[0], REPEATED)
    chain(files, period, accounting)
    for file in files:
        file.keep_the_rest()
    first = ("stock", "date", "input", "adjusted_close")
    rows = stacked([file.rows.drop("month", strict=False) for file in files], first)
    if rows.is_empty():
        names = listing(dict.fromkeys(file.name for file in files))
        raise InputError(f"No whole month of prices is in {names}. Give a longer history.")
    if len(files) > 1:
        rows = rows.sort("stock", "date")
    if daily and {"high", "low"} <= set(rows.columns):
        rows = rows.with_columns(close_over_mid=_close_over_mid(rows))
    is_vouched_for = settings.close_is_traded or (not settings.close_is_adjusted and bool(rows[IS_LONE].all()))
    rows = adjust_lone_closes(rows, files, daily, settings, accounting)
    if not settings.one_download:
        check_joins(rows, daily)
    if daily and settings.close_is_adjusted:
        check_for_splits(rows, files)
    note_stragglers(PricesTable(rows.drop("close_over_mid", strict=False), daily), accounting)
    note_likely_splits(rows, accounting)
    rows = settle_levels(rows, is_vouched_for, accounting)
    return PricesTable(stacked([rows.drop(FILE, IS_LONE, IS_REBASED, strict=False)], first), daily)


def _close_over_mid(rows: pl.DataFrame) -> pl.Expr:
    """Highs and lows may be as traded, restated or adjusted, and go with whichever close lies between them."""
    high, low = pl.col("high"), pl.col("low")
    closes = (pl.col(name) for name in ("close", "traded_close", "adjusted_close") if name in rows.columns)
    close = pl.coalesce(pl.when(close.is_between(low, high)).then(close) for close in closes)
    return (close / (high * low).sqrt()).log().cast(pl.Float32)
