"""Reads prices in any of their shapes: long, wide, or one file a ticker."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from premia_schemas.errors import InputError
from premia_schemas.ledger import Ledger
from premia_schemas.reading_settings import ReadingSettings
from premia_sources.column_names import USUAL_NAMES, bare_name
from premia_sources.containers.table import LINE
from premia_sources.fields import Field, Label
from premia_sources.layouts.returns import positive
from premia_sources.prices.downloads import separate_downloads
from premia_sources.prices.price_file import PriceFile
from premia_sources.prices.tickers import ticker_of_file, without_market
from premia_sources.source import Source, no_rows_error
from premia_sources.wording import listing

LAST_TRADE = "last_trade"
_NUMBERS = ("adjusted_close", "close", "high", "low", "volume", "shares")
# Bad ticks are rare, but nearly half of all returns are negative.
_MOST_NEGATIVE_SHARE = 0.1


def read_prices(sources: Sequence[Source], is_wide: bool, settings: ReadingSettings) -> list[PriceFile]:
    """One for each download in the input. Only a folder or a zip can hold several."""
    name, ledger = sources[0].name, sources[0].ledger
    blocks = {source.table.name: (_wide if is_wide else _long)(source) for source in sources}
    tables = {table: pl.concat(own) for table, own in blocks.items() if any(block.height for block in own)}
    if not tables:
        raise no_rows_error(name)
    if empty := sorted(blocks.keys() - tables.keys()):
        ledger.note(f"There are no prices in {listing(empty)}. A download may have failed.")
    if any(map(_has_lone_close, tables.values())):
        _note_lone_close(settings, ledger)
    downloads = separate_downloads([_with_adjusted_close(rows, settings) for rows in tables.values()])
    files = [_with_positive_prices(PriceFile(name, rows, is_wide, ledger)) for rows in downloads]
    if not any(file.rows.height for file in files):
        raise InputError(f"{name} has no positive price. Check that its close column is filled in.")
    return [file for file in files if file.rows.height]


def _with_positive_prices(file: PriceFile) -> PriceFile:
    price = pl.col("adjusted_close")
    if (file.rows.select((price < 0).mean()).item() or 0) > _MOST_NEGATIVE_SHARE:
        raise InputError(
            f"{file.name} has many negative prices, so it may hold returns. Give prices, or a long table of "
            "characteristics and returns. If the sign marks a bid-ask midpoint, remove it."
        )
    file.drop(price.is_null(), "no price")
    file.drop(price <= 0, "price is not positive")
    others = [column for column in ("close", "high", "low", "shares") if column in file.rows.columns]
    file.rows = file.rows.with_columns(positive(pl.col(others)).name.keep()).sort("stock", "date")
    return file


def _long(source: Source) -> list[pl.DataFrame]:
    """A long table, or one ticker's file, which is a long table without the ticker."""
    if not source.column_for("adjusted_close"):
        source.required("close")
    fields: dict[str, Field] = {"date": source.date(source.required("date"))}
    if stock := source.column_for("stock"):
        fields = {"stock": Label(source.place(stock), pl.String, partial(_tickers, source))} | fields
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
    [ticker] = _tickers(source, [ticker_of_file(source.table.name)])
    return [block.with_columns(stock=pl.lit(ticker, pl.String)) for block in blocks]


def _wide(source: Source) -> list[pl.DataFrame]:
    date = source.required("date")
    columns = [column for column in source.columns if column != date and bare_name(column) not in USUAL_NAMES["date"]]
    if not columns:
        raise source.lacks("price", "Add one column for each stock.")
    prices = {f"PRICE_{place}": source.number(column) for place, column in enumerate(columns)}
    tickers = _tickers(source, [source.table.header[field.place] for field in prices.values()])
    ticker = pl.col("stock").replace_strict(list(prices), tickers, return_dtype=pl.String)
    blocks = []
    for block in source.read({"date": source.date(date), **prices}):
        cells = block.unpivot(index=[LINE, "date", "input"], variable_name="stock", value_name="close")
        # Most cells are empty, from before a listing or after it. One a row is kept for the accounting.
        is_needed = pl.col("close").is_not_null() | (pl.col("stock") == "PRICE_0")
        blocks.append(cells.filter(is_needed).with_columns(ticker))
    return blocks


def _tickers(source: Source, written: Sequence[str]) -> list[str | None]:
    return source.stocks.parse([without_market(text) for text in written])


def _has_lone_close(rows: pl.DataFrame) -> bool:
    """yfinance adds an empty adjusted close when any of its tickers fails."""
    return "close" in rows.columns and not ("adjusted_close" in rows.columns and rows["adjusted_close"].count())


def _with_adjusted_close(rows: pl.DataFrame, settings: ReadingSettings) -> pl.DataFrame:
    if not _has_lone_close(rows):
        return rows
    both = rows.with_columns(adjusted_close="close")
    return both.drop("close") if settings.close_is_adjusted else both


def _note_lone_close(settings: ReadingSettings, ledger: Ledger) -> None:
    if settings.close_is_adjusted:
        ledger.note(
            "The only price given is a close, taken as adjusted for splits and dividends. Market caps, the price "
            "filter and dollar volumes need the traded price. To have them, give both a close and an adjusted close, "
            "or set close_is_adjusted = false under [reading]."
        )
    else:
        ledger.caveat(
            "The only price given is a close, taken both for returns and as the traded price. If it is adjusted, "
            "its level carries later splits and dividends into the features. If it is not, returns miss them."
        )
