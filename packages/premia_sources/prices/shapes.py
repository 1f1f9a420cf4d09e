"""Reads prices in any of their shapes: long, wide, or one file a ticker."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import polars as pl

from premia_schemas.errors import EntryError, InputError
from premia_sources.cells.bad_cell import BadCellError
from premia_sources.cells.codes import parse_words
from premia_sources.column_names import USUAL_NAMES, bare_name
from premia_sources.containers.table import LINE
from premia_sources.fields import Field, Label, Number
from premia_sources.messages import IN_ENTRY, listing
from premia_sources.prices.downloads import separate_downloads
from premia_sources.prices.price_file import FILE, IS_LONE, LAST_TRADE, OTHER, PriceFile
from premia_sources.prices.recognition import columns_for, has_close, has_failed, other_numbers
from premia_sources.repeats import drop_repeats
from premia_sources.return_values import positive
from premia_sources.source import Source, no_rows_error

_LEVELS = ("close", "traded_close", "high", "low", "shares", "market_cap")
# Bad ticks are rare, but nearly half of all returns are negative.
_MOST_NEGATIVE_SHARE = 0.1
_MOST_OTHERS = 30
# What a wide file holds, by its name.
_FIELD_OF_FILE = {
    "close": "closes?", "adjusted_close": "adj(usted)?(close|price)s?", "open": "opens?", "high": "highs?",
    "low": "lows?", "volume": "volumes?", "shares": "shares(outstanding)?", "market_cap": "(market|mkt)caps?",
}  # fmt: skip

# What vendors, browsers and people add to a ticker in a file's name.
_WORDS = r"daily|monthly|weekly|adj|adjusted|prices?|stocks?|history|historical|data|quotes|ohlcv?"
_DATE = r"(19|20)\d\d([-_.]?(0\d|1[0-2])([-_.]?[0-3]\d)?)?"
_VERSIONS = rf"(to[-_ ])?{_DATE}|copy( \d+)?|(?-i:new|old)|1d|1mo|us_[dm]"
_ENDINGS = r"(\.(csv|txt|tsv|parquet|xlsx?|dta|sas7bdat|xpt|gz|zip))*"
_AFTER = re.compile(rf"(?<=.)([-_ ]+({_WORDS}|{_VERSIONS})| ?\(\d+\))*{_ENDINGS}$", re.I)
_BEFORE = re.compile(rf"^(({_WORDS}|{_DATE})[-_ ]+)+(?=.)", re.I)
_FOUR_DIGITS = re.compile(r"(?<![\d-])\d{4}(?!\d|-\d)")
_YEARS = range(1900, 2100)


def wide_fields(sources: Sequence[Source]) -> dict[Source, str]:
    """Of a study's wide files, those that are named for what they add to its prices, such as volume.csv."""
    named = {source: field for source in sources if (field := _field_in_name(source))}
    prices = "adjusted_close" if "adjusted_close" in named.values() else "close"
    return {source: field for source, field in named.items() if field != prices}


def _field_in_name(source: Source) -> str | None:
    stem = bare_name(source.table.name.rpartition("/")[2].partition(".")[0])
    patterns = {
        field: rf"(daily|monthly|stock)*({name})(daily|monthly|data|\d+)*" for field, name in _FIELD_OF_FILE.items()
    }
    return next((field for field, pattern in patterns.items() if re.fullmatch(pattern, stem)), None)


def _wide(source: Source) -> list[pl.DataFrame]:
    return wide_cells(source, _field_in_name(source) or "close")


def read_wide_fields(fields: Mapping[Source, str]) -> list[pl.DataFrame]:
    """stock, date and the value, for each field."""
    by_field = defaultdict(list)
    for source, field in fields.items():
        cells = pl.concat(wide_cells(source, field))
        source.accounting.keep(source.table.name, cells[LINE].n_unique())
        source.accounting.note(f"{source.table.name} was read as each stock's {field.replace('_', ' ')}, by its name.")
        by_field[field].append(cells.filter(pl.col(field) >= 0))
    by_field.pop("open", None)
    for blocks in by_field.values():
        drop_repeats(blocks, ("stock", "date"))
    return [pl.concat(blocks).drop(LINE, "input") for blocks in by_field.values()]


def read_prices(sources: Sequence[Source], is_wide: bool, beside: Sequence[pl.DataFrame] = ()) -> list[PriceFile]:
    """One for each download in the input. Only a folder or a zip can hold several."""
    read = read_files(sources, _wide if is_wide else _long, has_failed)
    tables = []
    for place, blocks in enumerate(read.values()):
        rows = pl.concat(blocks)
        for values in (values for values in beside if values.columns[-1] not in rows.columns):
            rows = rows.join(values, ["stock", "date"], "left", maintain_order="left")
        tables.append(_with_adjusted_close(rows, place))
    downloads = separate_downloads(tables)
    files = [_with_positive_prices(PriceFile(next(iter(read)), rows, is_wide)) for rows in downloads]
    if not any(file.rows.height for file in files):
        raise InputError(f"{sources[0].name} has no positive price. Check that its close column is filled in.")
    return [file for file in files if file.rows.height]


def read_files(
    sources: Sequence[Source], reader: Callable[[Source], list[pl.DataFrame]], is_no_table: Callable[[Source], bool]
) -> dict[Source, list[pl.DataFrame]]:
    """The blocks of each of an input's files that has rows. A file without a stock column is named after its stock."""
    name, accounting = sources[0].name, sources[0].accounting
    read, damaged = {}, 0
    for source in (source for source in sources if len(sources) == 1 or not is_no_table(source)):
        try:
            read[source] = reader(source)
        except InputError as error:
            # A setting mends an EntryError, and a fault in many files is no failed download.
            damaged += 1
            if isinstance(error, EntryError) or damaged > len(sources) // 10 or not _is_one_stocks(source):
                raise
            accounting.caveat(f"{source.table.name} is left out. {error}")
    read = {source: blocks for source, blocks in read.items() if any(block.height for block in blocks)}
    if not read:
        raise no_rows_error(name)
    if failed := sorted(source.table.name for source in sources if source not in read):
        accounting.keep(f"files in {name}", len(read))
        accounting.drop(f"files in {name}", "empty, or a failed download", len(failed))
        accounting.caveat(f"There are no prices in {listing(failed, 20)}. A download may have failed.")
    nameless = [source for source, blocks in read.items() if "stock" not in blocks[0].columns]
    for source, ticker in zip(nameless, tickers_of_files([source.table.name for source in nameless]), strict=True):
        if any(block.height > 2 * block["date"].n_unique() for block in read[source]):
            # Each date comes many times, so these are several stocks' rows.
            source.required("stock")
        stock = pl.lit(_tickers(source, [ticker])[0], pl.String)
        read[source] = [block.with_columns(stock=stock) for block in read[source]]
    return read


def _is_one_stocks(source: Source) -> bool:
    stock = source.column_for("stock")
    return source.sample[stock].n_unique() == 1 if stock else has_close(source)


def _with_positive_prices(file: PriceFile) -> PriceFile:
    price = pl.col("adjusted_close")
    if (file.rows.select((price < 0).mean()).item() or 0) > _MOST_NEGATIVE_SHARE:
        raise EntryError(
            f'{file.name} has many negative prices, so it may hold returns. If it does, set role = "returns" '
            f"{IN_ENTRY}. If the sign marks a bid-ask midpoint, remove it."
        )
    file.drop(price.is_null(), "no price")
    file.drop(price <= 0, "price is not positive")
    others = [column for column in _LEVELS if column in file.rows.columns]
    file.rows = file.rows.with_columns(positive(pl.col(others)).name.keep()).sort("stock", "date")
    return file


def _long(source: Source) -> list[pl.DataFrame]:
    """A long table, or one ticker's file, which is a long table without the ticker."""
    if not has_close(source):
        source.required("close")
    fields: dict[str, Field] = {"date": source.date(source.required("date"))}
    if stock := source.column_for("stock"):
        fields = {"stock": Label(source.place(stock), pl.String, partial(_tickers, source))} | fields
    columns = {
        role: found[0] for role in ("adjusted_close", "volume", *_LEVELS) if (found := columns_for(source, role))
    }
    fields |= {role: source.number(column) for role, column in columns.items()}
    others = other_numbers(source)
    if "adjusted_close" not in columns:
        fields |= _adjustments(source)
        fields |= {OTHER + name: Number(source.place(name), is_optional=True) for name in others[:_MOST_OTHERS]}
    if others and stock:
        source.accounting.note(
            f"{source.name} is read as prices, so these are not features: {listing(others)}. If it has one row a "
            f'stock and month, role = "characteristics" and known_at {IN_ENTRY} make them so.'
        )
    if industry := source.column_for("industry"):
        fields["industry"] = source.industry(industry)
    if country := source.column_for("country"):
        fields["country"] = source.country(country)
    if last_trade := source.find("lasttrade", "lasttradedate"):
        fields[LAST_TRADE] = source.date(last_trade)
    blocks = source.read(fields)
    for block in blocks:
        for line in block[LINE].filter(block["volume"] < 0) if "volume" in fields else ():
            raise source.error_at(columns["volume"], line, "a negative volume. Correct or empty the cell.")
    if "traded_close" in fields:
        # In CRSP's PRC, a minus sign marks the midpoint of bid and ask.
        blocks = [block.with_columns(pl.col("traded_close").abs()) for block in blocks]
    return blocks


def _adjustments(source: Source) -> dict[str, Field]:
    """The columns that may turn a lone close into returns. Compustat has two factors."""
    fields: dict[str, Field] = {}
    for role in ("ret", "dividend"):
        for column in columns_for(source, role)[:1]:
            fields[role] = source.number(column)
    for column in columns_for(source, "split")[:1]:
        fields["split"] = Label(source.place(column), pl.Float64, _parse_ratios)
    for place, column in enumerate(columns_for(source, "adjustment_factor")):
        fields[f"factor_{place}"] = source.number(column)
    return fields


def _parse_ratios(texts: Sequence[str]) -> list[float | None]:
    ratios: list[float | None] = []
    number = r"(\d+(?:\.\d*)?(?:e-?\d+)?)"
    for text, word in zip(texts, parse_words(texts), strict=True):
        match = re.fullmatch(rf"{number}(?:[ -]*(?:[:/]|for)[ -]*{number})?", (word or "0").replace(",", "."))
        if not match:
            raise BadCellError(text, "is not a split ratio.", "Write 2 or 2:1 for two new shares for each old one.")
        ratios.append(float(match[1]) / (float(match[2] or 1) or 1) or None)
    return ratios


def wide_cells(source: Source, name: str, field: Callable[[str], Number] | None = None) -> list[pl.DataFrame]:
    """A table of one column a stock, as rows of stock, date and the value, under `name`."""
    date = source.required("date")
    # A second column of dates is passed over, but MONTH or YM may be a ticker.
    columns = [
        column
        for column in source.columns
        if column != date and (bare_name(column) not in USUAL_NAMES["date"] or _has_fractions(source, column))
    ]
    if remarks := [column for column in columns if _has_only_words(source, column)]:
        source.accounting.note(f"In {source.name}, columns of text were passed over: {listing(remarks)}.")
        columns = [column for column in columns if column not in remarks]
    if failed := sum(written.startswith("#ERROR") for written in source.table.header):
        source.accounting.caveat(f"In {source.name}, {failed:,} of the series failed to download, and went unread.")
    if not columns:
        raise source.lacks("stock's", "Add one column for each stock.")
    values = {f"VALUE_{place}": (field or source.number)(column) for place, column in enumerate(columns)}
    tickers = _tickers(source, [source.table.header[value.place] for value in values.values()])
    ticker = pl.col("stock").replace_strict(list(values), tickers, return_dtype=pl.String)
    blocks = []
    for block in source.read({"date": source.date(date), **values}):
        cells = block.unpivot(index=[LINE, "date", "input"], variable_name="stock", value_name=name)
        # Most cells are empty, from before a listing or after it. One a row is kept for the accounting.
        is_needed = pl.col(name).is_not_null() | (pl.col("stock") == "VALUE_0")
        blocks.append(cells.filter(is_needed).with_columns(ticker))
    return blocks


def _has_only_words(source: Source, column: str) -> bool:
    return source.kind(column) == "text" and not source.sample[column].str.contains(r"^\W*\d").any()


def _has_fractions(source: Source, column: str) -> bool:
    return source.kind(column) == "number" and bool(source.sample[column].str.contains(r"[.,]\d*[1-9]").any())


def _with_adjusted_close(rows: pl.DataFrame, place: int) -> pl.DataFrame:
    # yfinance adds an empty adjusted close when any of its tickers fails.
    is_lone = not ("adjusted_close" in rows.columns and rows["adjusted_close"].count())
    if is_lone and (close := next((name for name in ("close", "traded_close") if name in rows.columns), None)):
        rows = rows.with_columns(adjusted_close=close)
    return rows.with_columns(pl.lit(place, pl.UInt32).alias(FILE), pl.lit(is_lone).alias(IS_LONE))


def _tickers(source: Source, written: Sequence[str]) -> list[str | None]:
    """Stooq writes AAPL.US, and Datastream APPLE - TOT RETURN IND."""
    return source.stocks.parse([re.sub(r"(?i)(\.us| - tot return ind)$", "", text) for text in written])


def tickers_of_files(names: Sequence[str]) -> list[str]:
    """`AAPL (1).csv`, `AAPL_2016-11.csv` and `daily_AAPL.csv` are all AAPL, or a new download would be a new stock.

    Where the files show that tickers are numbers, as in Tokyo and Taipei, `2002_TW.csv` is not TW in 2002.
    """
    names = [name.rpartition("/")[2] for name in names]
    codes = [_FOUR_DIGITS.search(name) for name in names]
    if all(codes) and any(int(code[0]) not in _YEARS for code in codes if code):
        names = [_FOUR_DIGITS.sub(r"\0\g<0>\0", name, count=1) for name in names]
    return [_BEFORE.sub("", _AFTER.sub("", name, count=1)).replace("\0", "") for name in names]
