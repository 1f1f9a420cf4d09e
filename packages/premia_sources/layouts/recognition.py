"""Tells what a table holds from its columns."""

import re
from collections.abc import Sequence
from enum import StrEnum

from premia_schemas.errors import EntryError, InputError
from premia_schemas.registry import CHARACTERISTICS
from premia_sources.column_names import USUAL_NAMES, bare_name
from premia_sources.layouts.factors import holds_factors
from premia_sources.layouts.industries import industry_column
from premia_sources.layouts.links import holds_links
from premia_sources.layouts.macro import holds_goyal
from premia_sources.source import Source
from premia_sources.wording import IN_ENTRY


class Layout(StrEnum):
    CRSP_LEGACY = "crsp_legacy"
    CRSP_CIZ = "crsp_ciz"
    CRSP_DAILY = "crsp_daily"
    DELISTINGS = "delistings"
    LONG_RETURNS = "long_returns"
    WIDE_RETURNS = "wide_returns"
    DATASHARE = "datashare"
    JKP = "jkp"
    CHEN_ZIMMERMANN = "chen_zimmermann"
    LONG_TABLE = "long_table"
    LONG_PRICES = "long_prices"
    WIDE_PRICES = "wide_prices"
    TICKER_PRICES = "per_ticker_prices"
    SIGNALS = "signals"
    INDUSTRIES = "industries"
    GOYAL = "goyal"
    MACRO = "macro"
    FRENCH = "french"
    FACTORS = "factors"
    LINKS = "links"


_ONLY_IN_CRSP = {
    "dlret", "dlstcd", "retx", "shrcd", "exchcd", "siccd", "hexcd", "hsiccd", "cfacpr", "altprc", "vwretd",
}  # fmt: skip
_ALSO_IN_CRSP = {
    "permno", "permco", "date", "yyyymm", "ret", "prc", "shrout", "vol", "bid", "ask", "bidlo", "askhi",
    "spread", "ticker", "comnam", "cusip", "ncusip", "naics", "shrcls", "primexch", "distcd", "divamt",
    "sprtrn", "ewretd", "index",
}  # fmt: skip
_TYPICAL_OF_DATASHARE = {"mvel1", "mve", "mve0", "mom1m", "sic2"}
_TICKER = re.compile(r"\^?[a-z0-9]{1,8}([-./=_ ][a-z0-9]{1,3}){0,2}")
_FRENCH_PORTFOLIO = re.compile(r"(small|big|me\d+|lo|hi|dec|qnt) \w+")


_LONG_FEATURES = (Layout.DATASHARE, Layout.JKP, Layout.CHEN_ZIMMERMANN, Layout.LONG_TABLE, Layout.SIGNALS)


def recognise(sources: Sequence[Source]) -> Layout:
    """The layout of one input: a single table, or a folder or zip of files of one kind."""
    if len(sources) == 1:
        return _layout(sources[0])
    if all(source.column_for("stock") or source.entry.role == "signals" for source in sources):
        layouts = {_layout(source): source for source in sources}
        if len(layouts) == 1 and (layout := next(iter(layouts))) in _LONG_FEATURES:
            return layout
    for source in sources:
        if source.entry.role not in (None, "prices") or source.column_for("date") is None or not _has_close(source):
            raise InputError(
                f"{source.name} holds several files, so each must be a ticker's prices, but "
                f"{source.table.name} has no date and close columns. Move that file out, or give it as an input "
                "of its own."
            )
    return Layout.TICKER_PRICES


def _layout(source: Source) -> Layout:
    match source.entry.role:
        case "signals" | "industries" | "factors" | "macro" | "links" as role:
            return Layout(role)
        case "prices":
            return _price_layout(source)
        case "characteristics":
            return (None if source.entry.known_at else _vendor_layout(source)) or Layout.LONG_TABLE
    if holds_links(source):
        return Layout.LINKS
    if source.find("dlyret", "dlycaldt"):
        raise InputError(f"{source.name} is CRSP's daily stock file. Export the monthly one instead.")
    return _by_stock(source) if source.column_for("stock") else _by_date(source)


def _has_close(source: Source) -> bool:
    return bool(source.column_for("close") or source.column_for("adjusted_close"))


def _price_layout(source: Source) -> Layout:
    if source.column_for("stock"):
        return Layout.LONG_PRICES
    return Layout.TICKER_PRICES if _has_close(source) else Layout.WIDE_PRICES


def _vendor_layout(source: Source) -> Layout | None:
    columns = set(source.columns)
    if {"id", "eom"} <= columns and columns & {"ret_exc_lead1m", "me", "excntry"}:
        return Layout.JKP
    if {"permno", "date"} <= columns and columns & _TYPICAL_OF_DATASHARE:
        known = columns & {*CHARACTERISTICS, "mve"}
        if known and len(known) >= len(columns - known - _ALSO_IN_CRSP - _TYPICAL_OF_DATASHARE):
            return Layout.DATASHARE
    is_crsp = columns & (_ONLY_IN_CRSP | {"mthret", "mthcap", "mthcaldt"}) or columns <= _ALSO_IN_CRSP
    if {"permno", "yyyymm"} <= columns and not is_crsp and not source.column_for("ret") and not source.find("close"):
        return Layout.CHEN_ZIMMERMANN
    return None


def _by_stock(source: Source) -> Layout:
    columns = set(source.columns)
    if layout := _vendor_layout(source):
        return layout
    if not source.column_for("date"):
        if industry_column(source) and not source.find("ret", "mthret", "close", *CHARACTERISTICS):
            return Layout.INDUSTRIES
        source.required("date")
    if any(column.startswith("mth") for column in columns) and "permno" in columns:
        return Layout.CRSP_CIZ
    # A column called price may just describe the stock, in a table of characteristics and returns.
    if _has_close(source) and (source.column_for("close") != "price" or not source.column_for("ret")):
        return Layout.LONG_PRICES
    if "permno" in columns and (columns & _ONLY_IN_CRSP or columns <= _ALSO_IN_CRSP):
        return Layout.CRSP_LEGACY
    if columns & {"open", "high", "low"}:
        return Layout.LONG_PRICES
    return Layout.LONG_TABLE


def _by_date(source: Source) -> Layout:
    values = {column for column in source.columns if bare_name(column) not in USUAL_NAMES["date"]}
    if holds_goyal(source):
        return Layout.GOYAL
    if source.column_for("date") is None:
        raise source.lacks(
            "stock or date", f"If it is a table of your own, set its role and columns {IN_ENTRY}.", EntryError
        )
    if holds_factors(source):
        return Layout.FRENCH if source.find("mktrf", "smb", "mom", "umd", "wml") else Layout.FACTORS
    if any(map(_FRENCH_PORTFOLIO.fullmatch, values)):
        raise InputError(
            f"{source.name} holds French's portfolio returns, not his factors. "
            "Download the three factors, the five factors or momentum instead."
        )
    if values & {"ret", "mthret", *_TYPICAL_OF_DATASHARE} and not _has_close(source):
        source.required("stock")
    if not _has_close(source) and (values >= {"high", "low"} or "volume" in values):
        source.required("close")
    if _has_close(source) or (len(values) > 1 and all(map(_TICKER.fullmatch, values))):
        return _price_layout(source)
    raise source.lacks(
        "stock",
        f'Add one, or say what it holds {IN_ENTRY}: role = "prices", "returns" or "signals" if each column is a '
        'stock, and otherwise "factors" or "macro".',
        EntryError,
    )
