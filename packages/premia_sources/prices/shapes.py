"""Reads prices in any of their shapes: long, wide, or one file a ticker."""

import re
from collections.abc import Sequence

import polars as pl

from premia_schemas.errors import InputError
from premia_schemas.input_settings import ReadingSettings
from premia_sources.column_names import USUAL_NAMES, bare_name
from premia_sources.containers.table import LINE
from premia_sources.fields import Field
from premia_sources.layouts.returns import positive
from premia_sources.prices.price_file import PriceFile
from premia_sources.source import Source, no_rows_error

LAST_TRADE = "last_trade"
_NUMBERS = ("adjusted_close", "close", "high", "low", "volume", "shares")
_FILE_ENDINGS = re.compile(r"(\.us)?(\.(csv|txt|tsv|parquet|xlsx?|dta|sas7bdat|xpt|gz|zip))*$", re.I)
# Bad ticks are rare, but nearly half of all returns are negative.
_MOST_NEGATIVE_SHARE = 0.1


def read_prices(sources: Sequence[Source], is_wide: bool, settings: ReadingSettings) -> PriceFile:
    name, ledger = sources[0].name, sources[0].ledger
    blocks = [block for source in sources for block in (_wide if is_wide else _long)(source)]
    if not blocks:
        raise no_rows_error(name)
    if any("adjusted_close" not in block.columns for block in blocks):
        ledger.note(_lone_close_note(settings))
        blocks = [_from_lone_close(block, settings) for block in blocks]
    file = PriceFile(name, pl.concat(blocks, how="diagonal"), is_wide, ledger)
    price = pl.col("adjusted_close")
    if (file.rows.select((price < 0).mean()).item() or 0) > _MOST_NEGATIVE_SHARE:
        raise InputError(
            f"{name} has many negative prices, so it may hold returns. Give prices, or a long table of "
            "characteristics and returns. If the sign marks a bid-ask midpoint, remove it."
        )
    file.drop(price.is_null(), "no price")
    file.drop(price <= 0, "price is not positive")
    if file.rows.is_empty():
        raise InputError(f"{name} has no positive price. Check that its close column is filled in.")
    others = [column for column in ("close", "high", "low", "shares") if column in file.rows.columns]
    file.rows = file.rows.with_columns(positive(pl.col(others)).name.keep()).sort("stock", "date")
    return file


def _long(source: Source) -> list[pl.DataFrame]:
    """A long table, or one ticker's file, which is a long table without the ticker."""
    if not source.column_for("adjusted_close"):
        source.required("close")
    fields: dict[str, Field] = {"date": source.date(source.required("date"))}
    if stock := source.column_for("stock"):
        fields = {"stock": source.stock(stock)} | fields
    columns = {role: column for role in _NUMBERS if (column := source.column_for(role))}
    fields |= {role: source.number(column) for role, column in columns.items()}
    if industry := source.column_for("industry"):
        fields["industry"] = source.industry(industry)
    if last_trade := source.find("lasttrade", "lasttradedate"):
        fields[LAST_TRADE] = source.date(last_trade)
    blocks = source.read(fields)
    for block in blocks:
        for line in block[LINE].filter(block["volume"] < 0) if "volume" in fields else ():
            raise source.error_at(columns["volume"], line, "a negative volume. Correct or empty the cell.")
    if stock:
        return blocks
    if any(block.height > 2 * block["date"].n_unique() for block in blocks):
        # Each date comes many times, so these are several stocks' prices.
        source.required("stock")
    [ticker] = source.stocks.parse([_FILE_ENDINGS.sub("", source.table.name.rpartition("/")[2], count=1)])
    return [block.with_columns(stock=pl.lit(ticker, pl.String)) for block in blocks]


def _wide(source: Source) -> list[pl.DataFrame]:
    date = source.required("date")
    columns = [column for column in source.columns if column != date and bare_name(column) not in USUAL_NAMES["date"]]
    if not columns:
        raise source.lacks("price", "Add one column for each stock.")
    prices = {f"PRICE_{place}": source.number(column) for place, column in enumerate(columns)}
    tickers = source.stocks.parse([source.table.header[field.place] for field in prices.values()])
    ticker = pl.col("stock").replace_strict(list(prices), tickers, return_dtype=pl.String)
    blocks = []
    for block in source.read({"date": source.date(date), **prices}):
        cells = block.unpivot(index=[LINE, "date", "input"], variable_name="stock", value_name="close")
        # Most cells are empty, from before a listing or after it. One a row is kept for the accounting.
        is_needed = pl.col("close").is_not_null() | (pl.col("stock") == "PRICE_0")
        blocks.append(cells.filter(is_needed).with_columns(ticker))
    return blocks


def _from_lone_close(block: pl.DataFrame, settings: ReadingSettings) -> pl.DataFrame:
    if "adjusted_close" in block.columns:
        return block
    if settings.close_is_adjusted:
        return block.rename({"close": "adjusted_close"})
    return block.with_columns(adjusted_close="close")


def _lone_close_note(settings: ReadingSettings) -> str:
    if settings.close_is_adjusted:
        return "The only price given is a close, taken as adjusted: whatever needs the traded price is left out."
    return (
        "The only price given is a close, taken both for returns and as the traded price. If it is "
        "adjusted for later splits and dividends, set close_is_adjusted = true; if it is not, returns miss "
        "them."
    )
