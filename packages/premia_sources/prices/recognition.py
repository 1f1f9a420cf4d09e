"""Tells the shape of a table of prices, and which of its columns is which."""

import re
from collections.abc import Sequence

import polars as pl

from premia_schemas.input_settings import COLUMNS_BY_ROLE
from premia_sources.column_names import IDENTIFIERS, USUAL_NAMES, bare_name, plain_name
from premia_sources.source import Source

_CLOSE = "(close|closing|price|prc|last)"
_AS_TRADED = "(unadj|nonadj|notadj|raw|traded)"
_NAMED_LIKE = {
    "traded_close": re.compile(rf"prc|{_AS_TRADED}(usted)?{_CLOSE}+|{_CLOSE}+(as)?{_AS_TRADED}(usted)?"),
    "adjusted_close": re.compile(
        rf"(?!.*({_AS_TRADED}|factor|ratio|open|high|low|prev))(?=.*(adj|[hq]fq)).*{_CLOSE}.*|tri|ri|tot(al)?returnindex.*"
        "|(tr|ret(urn)?)index"
    ),
    "close": re.compile("prcc[dm]"),
    "shares": re.compile("sharesout|shrout|outstandingshares|csho[cm]"),
    "volume": re.compile("cshtr[dm]"),
    "ret": re.compile("ret|returns?|tot(al)?ret(urn)?|trt1m|(daily|monthly)ret(urn)?"),
    "split": re.compile("(stock)?splits?(ratio|factor|coefficient|coeff)?"),
    "dividend": re.compile("(ex|cash)?div(idend)?s?(amount|amt|cash|pershare)?|dps"),
    "adjustment_factor": re.compile("(cum|price|split)*adj(ust|ustment)?(factor|fac)|cfacpr|ajex(di|m)|trf[dm]"),
}
_TRADING = re.compile(
    r"(adj|adjustment|price|px)?(open|high|low|volume|vwap|bid|ask)(price|adj)?|openint|capitalgains|time|lasttrade.*"
)
_FIELDS = {"open", *(name for role, names in USUAL_NAMES.items() if role != "date" for name in names)}
_VENDORS_SERIES = re.compile(r" equity$| - tot return ind$")
"""Bloomberg's name for a stock, and Datastream's for its total return index."""
_FEWEST_TICKERS = 5
_MOST_FIELDS = 9


def columns_for(source: Source, role: str) -> list[str]:
    """The column that is mapped to the role or has a usual name for it, or else all those named like it."""
    is_mapped = role in source.entry.columns
    if (is_mapped or role != "ret") and (column := source.column_for(role)):
        return [column]
    pattern, taken = _NAMED_LIKE.get(role), set(map(plain_name, source.entry.columns.values()))
    found = [name for name in source.columns if pattern and pattern.fullmatch(bare_name(name)) and name not in taken]
    # A close that is adjusted for splits alone lacks the dividends.
    return sorted(found, key=lambda name: "split" in name and "div" not in name)


def price_columns(source: Source) -> set[str]:
    """Those that the reader of prices knows, and the other prices and amounts of a day's trading."""
    known = {column for role in COLUMNS_BY_ROLE["prices"] for column in columns_for(source, role)}
    return known | {name for name in source.columns if _TRADING.fullmatch(bare_name(name))}


def other_numbers(source: Source) -> list[str]:
    known = price_columns(source)
    others = (name for name in source.columns if name not in known and bare_name(name) not in IDENTIFIERS)
    return [name for name in others if source.is_single(name) and source.kind(name) == "number"]


def has_close(source: Source) -> bool:
    return any(columns_for(source, role) for role in ("close", "adjusted_close", "traded_close"))


def has_failed(source: Source) -> bool:
    """Whether a folder's file is empty, or holds an error message in place of a table."""
    return not source.columns or (source.column_for("date") is None and not has_close(source))


def is_wide(source: Source) -> bool:
    """Whether each column is a stock's, even though one is called ID, RET or PRICE."""
    date = source.column_for("date")
    values = [column for column in source.columns if column != date]
    fields = [column for column in values if bare_name(column) in _FIELDS]
    if date is None or source.entry.columns.keys() - {"date"} or len(values) < max(_FEWEST_TICKERS, 3 * len(fields)):
        return False
    if stock := source.column_for("stock"):
        # A column of identifiers repeats itself, or holds whole numbers.
        cells = source.sample[stock].drop_nulls()
        if not (cells.is_empty() or cells.str.contains(r"[.,]\d*[1-9]").any() or _are_all_distinct(source, stock)):
            return False
    if any(source.kind(column) not in ("number", "empty") for column in values):
        return False
    # One stock's file has its open, high, low and volume.
    return bool(stock) or not fields or _are_tickers(source)


def _are_all_distinct(source: Source, stock: str) -> bool:
    """Whether no date comes twice, while the supposed stock changes from row to row."""
    date = source.column_for("date")
    if not date:
        return True
    distinct = source.sample.select(dates=pl.col(date).n_unique(), stocks=pl.col(stock).n_unique(), rows=pl.len())
    dates, stocks, rows = distinct.row(0)
    return bool(dates == rows and 4 * stocks > rows > 4)


def price_layout(sources: Sequence[Source]) -> str | None:
    """The layout of an input that is said to hold prices, or whose prices the usual names would hide."""
    first = sources[0]
    if first.entry.role not in (None, "prices"):
        return None
    if len(sources) > 1:
        return _folder_layout([source for source in sources if not has_failed(source)])
    values = [column for column in first.columns if column != first.column_for("date")]
    has_vendors_names = len(values) > 1 and all(_VENDORS_SERIES.search(column) for column in values)
    if has_vendors_names or (any(bare_name(column) in _FIELDS for column in values) and is_wide(first)):
        return "wide_prices"
    is_named_unusually = any(columns_for(first, role) for role in ("close", "adjusted_close")) and not any(
        first.column_for(role) for role in ("close", "adjusted_close", "ret")
    )
    if first.entry.role is None and not (is_named_unusually and len(values) <= _MOST_FIELDS):
        return None
    if first.column_for("stock"):
        return "long_prices"
    return "per_ticker_prices" if has_close(first) else "wide_prices"


def _folder_layout(sources: Sequence[Source]) -> str | None:
    if not sources or any(source.column_for("date") is None for source in sources):
        return None
    if all(map(is_wide, sources)) and _are_tickers(sources[0]):
        return "wide_prices"
    if all(map(has_close, sources)):
        return "per_ticker_prices"
    if any(source.column_for("stock") or source.column_for("ret") for source in sources):
        return None
    # Many narrow files with the same columns are each a stock's, whatever they call its close.
    headers = {source.columns for source in sources}
    if len(headers) == 1 and len(sources) >= _FEWEST_TICKERS and len(sources[0].columns) <= _MOST_FIELDS:
        return "per_ticker_prices"
    return "wide_prices" if sources[0].entry.role else None


def _are_tickers(source: Source) -> bool:
    """Whether the names beside the date are too many for one stock's fields, and written as tickers are."""
    names = [source.table.header[source.place(name)] for name in source.columns if name != source.column_for("date")]
    return len(names) > _MOST_FIELDS and all(re.fullmatch(r"[A-Z0-9^.-]{1,10}", name) for name in names)
