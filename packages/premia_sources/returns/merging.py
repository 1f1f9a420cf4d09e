"""Makes one monthly table of all the inputs of returns, and one daily table of those that have days."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

import polars as pl

from premia_schemas.accounting import RowAccounting
from premia_schemas.errors import EntryError, InputError
from premia_schemas.reading_settings import ReadingSettings
from premia_sources.containers.table import LINE
from premia_sources.messages import IN_ENTRY, listing
from premia_sources.prices.levels import settle_levels
from premia_sources.prices.periods import PART_MONTH, TradingDays, part_months, spans
from premia_sources.prices.price_file import FILE
from premia_sources.repeats import collapse_repeats, stacked
from premia_sources.returns.delistings import DETAILS, INCLUDED, events_in, with_delistings
from premia_sources.returns.reading import ReturnFile

_BATCH_ROWS = 1_000_000
_DAILY = ("price", "high", "low", "volume", "shares")
_FIRST_WEEK = 7
_KEYS = ("stock", "month", "input", "ret")


@dataclass(frozen=True)
class ReturnTables:
    months: pl.DataFrame
    days: pl.DataFrame | None
    are_excess: bool


def merge_returns(files: Sequence[ReturnFile], settings: ReadingSettings, accounting: RowAccounting) -> ReturnTables:
    """Empties the files as it goes, so that a large one is never held twice."""
    apart = [file for file in files if "ret" not in file.blocks[0].columns]
    given = [file for file in files if "ret" in file.blocks[0].columns]
    _check_kinds(given, apart, accounting)
    inline = [events for file in given for events in _taken_events(file)]
    listed = [events for file in apart for events in _taken_events(file)]
    for file in apart:
        accounting.drop(file.name, "still listed", sum(block.remove("delisted").height for block in file.blocks))

    blocks = [block for file in given if not file.daily for block in _monthly_blocks(file)]
    collapse_repeats(blocks, ("stock", "month"), accounting, compared=("ret",))
    days = None
    if daily := [file for file in given if file.daily]:
        days, compounded = _days_and_months(daily, settings, accounting)
        # A monthly file's own returns stand, in the months that it has.
        known = {month for block in blocks for month in block["month"].unique()}
        blocks.append(compounded.filter(~pl.col("month").is_in(list(known))))
    months = stacked(blocks, _KEYS)
    if months.is_empty():
        raise InputError(
            f"No whole month of returns is in {listing(file.name for file in given)}. Give a longer history."
        )
    if inline or listed:
        months = with_delistings(months, inline, listed, settings, accounting)
    # Not `drop`, which would copy every column into one piece.
    months = months[[name for name in months.columns if name not in (INCLUDED, "high", "low")]]
    if not all(file.is_crsp for file in given):
        is_traded = settings.close_is_traded or all(file.price_is_traded for file in given)
        months = _with_traded_levels(months, is_traded, accounting)
        if days is not None:
            days = days.drop(
                [name for name in ("price", "volume", "shares") if name not in months.columns], strict=False
            )
    days = None if days is None else days.rename({"price": "close"}, strict=False)
    return ReturnTables(stacked([months], _KEYS), days, given[0].is_excess)


def _check_kinds(given: Sequence[ReturnFile], apart: Sequence[ReturnFile], accounting: RowAccounting) -> None:
    if not given:
        raise InputError(f"{apart[0].name} holds only delistings. Add the CRSP file of returns that they belong to.")
    kinds = {file.is_excess: file.name for file in given}
    if len(kinds) > 1:
        raise EntryError(
            f"{kinds[True]} holds excess returns and {kinds[False]} total ones. Use one kind, or correct return_kind "
            f"{IN_ENTRY}."
        )
    for file in given:
        if file.is_crsp and not apart and INCLUDED not in file.blocks[0].columns:
            accounting.caveat(
                f"There is no DLRET column beside the returns in {file.name.removeprefix('returns in ')}, so they lack "
                "CRSP's delisting returns, which flatters the results. Export DLRET, DLSTCD and DLPDT too, or add "
                "CRSP's file of delistings."
            )


def _taken_events(file: ReturnFile) -> Iterator[pl.DataFrame]:
    """Moves the delistings out of the file's rows, nearly all of which have none."""
    for place, block in enumerate(file.blocks):
        if "delisted" in block.columns:
            yield events_in(_with_month(block.filter("delisted")))
            file.blocks[place] = block.drop(*DETAILS, *(["delisted"] if "ret" in block.columns else []))


def _with_month(rows: pl.DataFrame) -> pl.DataFrame:
    # Calendar arithmetic is slow by the row, and there are few dates.
    days = rows["date"].unique()
    return rows.with_columns(month=pl.col("date").replace_strict(days, days.dt.month_end(), return_dtype=pl.Date))


def _with_country_as_text(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(rows["country"].cast(pl.String)) if "country" in rows else rows


def _monthly_blocks(file: ReturnFile) -> Iterator[pl.DataFrame]:
    file.blocks.reverse()
    while file.blocks:
        block = _with_country_as_text(_with_month(file.blocks.pop()).drop("date"))
        yield block.with_columns(input=pl.lit(file.counted_as)) if file.counted_as else block


def _days_and_months(
    files: Sequence[ReturnFile], settings: ReadingSettings, accounting: RowAccounting
) -> tuple[pl.DataFrame, pl.DataFrame]:
    blocks = [block for file in files for block in file.blocks]
    market = TradingDays(pl.concat(block["date"].unique() for block in blocks).unique(), daily=True)
    stocks = spans(blocks).cast({"stock": pl.String})
    unwanted = part_months(stocks, market, settings, accounting)
    batch_count = sum(block.height for block in blocks) // _BATCH_ROWS + 1
    del blocks
    names = pl.Enum(stocks["stock"].sort())
    first_days = [
        day for day in {day.replace(day=1): day for day in reversed(market.dates)}.values() if day.day <= _FIRST_WEEK
    ]
    origin = f"stock-months from {listing(file.name for file in files)}"
    days, months = [], []
    for batch in _batches(files, names, batch_count):
        batch = [accounting.filter(rows, ~unwanted, PART_MONTH) for rows in batch]
        collapse_repeats(batch, ("stock", "date"), accounting, compared=("ret",))
        rows = pl.concat(batch, how="diagonal")
        accounting.count(rows.select("input"), pl.lit("kept"))
        rows = rows.drop("input", LINE).sort("stock", "date")
        months.append(_compounded(rows, first_days).with_columns(input=pl.lit(origin)))
        days.append(rows.select("stock", "date", "ret", *(name for name in _DAILY if name in rows.columns)))
    return pl.concat(days, how="diagonal", rechunk=False), pl.concat(months, how="diagonal")


def _batches(files: Sequence[ReturnFile], names: pl.Enum, count: int) -> Iterator[list[pl.DataFrame]]:
    """All the rows of a run of stocks at a time, in the stocks' order: one table for each file that has any."""
    size = len(names.categories) // count + 1
    pieces: dict[int, dict[str, list[pl.DataFrame]]] = defaultdict(lambda: defaultdict(list))
    for file in files:
        while file.blocks:
            block = file.blocks.pop().drop("input").with_columns(pl.col("stock").cast(pl.String).cast(names))
            block = block.with_columns(BATCH=pl.col("stock").to_physical().cast(pl.UInt32) // size)
            for (batch,), rows in block.partition_by("BATCH", as_dict=True, include_key=False).items():
                pieces[batch][file.counted_as or file.name].append(rows)
    for batch in sorted(pieces):
        yield [
            pl.concat(parts, how="diagonal").with_columns(input=pl.lit(name))
            for name, parts in pieces.pop(batch).items()
        ]


def _compounded(days: pl.DataFrame, first_days: Sequence[date]) -> pl.DataFrame:
    """Each stock-month's return and volume, and the rest as the month ended."""
    ret = pl.col("ret")
    special = {
        "ret": pl.when(ret.count() > 0).then((1 + ret).product() - 1),
        "volume": pl.when(pl.col("volume").count() > 0).then(pl.sum("volume")),
        "start_market_cap": pl.first("start_market_cap"),
    }
    columns = [name for name in days.columns if name not in ("stock", "date", "high", "low")]
    months = (
        _with_month(days)
        .group_by("stock", "month", maintain_order=True)
        .agg(
            *(special.get(name, pl.col(name).drop_nulls().last()).alias(name) for name in columns),
            start=pl.col("date").filter(ret.is_not_null()).first(),
        )
    )
    # A stock that first trades during a month has no return for the whole of it.
    is_whole = ~pl.col("stock").is_first_distinct() | pl.col("start").is_in(first_days)
    months = months.with_columns(pl.col("stock").cast(pl.Categorical), ret=pl.when(is_whole).then(ret))
    return _with_country_as_text(months.drop("start"))


def _with_traded_levels(months: pl.DataFrame, is_traded: bool, accounting: RowAccounting) -> pl.DataFrame:
    """Holds a table's prices, volumes and shares to the same test as a price file's."""
    if {"price", "shares", "market_cap"}.isdisjoint(months.columns):
        return months
    level = (1 + pl.col("ret").fill_null(0)).cum_prod().over("stock")
    rows = months.sort("stock", "month").rename({"month": "date", "price": "close"}, strict=False)
    rows = settle_levels(rows.with_columns(pl.lit(0).alias(FILE), adjusted_close=level), is_traded, accounting)
    if {"close", "shares"} <= set(rows.columns) and "market_cap" not in rows.columns:
        rows = rows.with_columns(market_cap=pl.col("close") * pl.col("shares"))
    rows = rows.drop(FILE, "adjusted_close", "restated_close", strict=False)
    return rows.rename({"date": "month", "close": "price"}, strict=False)
