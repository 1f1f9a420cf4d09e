"""Tells what a table holds from its columns."""

import re
from collections.abc import Mapping, Sequence
from enum import StrEnum

from premia_schemas.errors import EntryError, InputError
from premia_schemas.registry import CHARACTERISTICS
from premia_sources.column_names import IDENTIFIERS, USUAL_NAMES, bare_name
from premia_sources.layouts.factors import holds_factors
from premia_sources.layouts.links import holds_links
from premia_sources.layouts.macro import holds_goyal
from premia_sources.messages import IN_ENTRY
from premia_sources.prices.recognition import has_close, price_layout
from premia_sources.returns.recognition import crsp_columns, returns_layout
from premia_sources.source import Source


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


CHARACTERISTICS_LAYOUTS = (Layout.DATASHARE, Layout.JKP, Layout.CHEN_ZIMMERMANN, Layout.LONG_TABLE)
PRICE_LAYOUTS = (Layout.LONG_PRICES, Layout.WIDE_PRICES, Layout.TICKER_PRICES)
RETURN_LAYOUTS = (
    Layout.CRSP_LEGACY, Layout.CRSP_CIZ, Layout.CRSP_DAILY, Layout.DELISTINGS, Layout.LONG_RETURNS, Layout.WIDE_RETURNS,
)  # fmt: skip
_MAY_BE_FOLDERS = (*CHARACTERISTICS_LAYOUTS, *RETURN_LAYOUTS, Layout.SIGNALS, Layout.LONG_PRICES)
_TYPICAL_OF_DATASHARE = {"mvel1", "mve", "mve0", "mom1m", "sic2"}
_TICKER = re.compile(r"\^?[a-z0-9]{1,8}([-./=_ ][a-z0-9]{1,3}){0,2}")
_ISIN = re.compile(r"[a-z]{2}[a-z0-9]{9}\d")
_FRENCH_PORTFOLIO = re.compile(r"(small|big|me\d+|lo|hi|dec|qnt) \w+")


def recognise_all(inputs: Mapping[str, Sequence[Source]]) -> dict[str, Layout]:
    """Columns added to CRSP's are characteristics that need a dating, unless another input gives the features."""
    layouts = {name: recognise(sources) for name, sources in inputs.items()}
    unknown = [name for name in inputs if layouts[name] is Layout.LONG_TABLE and not inputs[name][0].entry.role]
    if any(layouts[name] in (*CHARACTERISTICS_LAYOUTS, *PRICE_LAYOUTS) for name in inputs.keys() - unknown):
        layouts |= {name: recognise(inputs[name], beside_features=True) for name in unknown}
    return layouts


def recognise(sources: Sequence[Source], beside_features: bool = False) -> Layout:
    """The layout of one input: a single table, or a folder or zip of files of one kind."""
    if name := price_layout(sources):
        return Layout(name)
    readable = [source for source in sources if source.table.header]
    if len(readable) == 1:
        return _layout(readable[0], beside_features)
    # Files with one header are of one kind.
    first, *others = {source.table.header: source for source in reversed(readable)}.values()
    layout = _layout(first, beside_features)
    odd = next((source for source in others if _layout(source, beside_features) is not layout), None)
    if odd is None and layout in _MAY_BE_FOLDERS:
        return layout
    raise InputError(
        f"{first.name} holds several files, so they must be one kind of prices, returns, characteristics or signals. "
        + (f"{first.table.name} and {odd.table.name} are not alike: move one" if odd else f"Move {first.table.name}")
        + " out, or give it as an input of its own."
    )


def _layout(source: Source, beside_features: bool) -> Layout:
    match source.entry.role:
        case "signals" | "industries" | "factors" | "macro" | "links" as role:
            return Layout(role)
        case "characteristics":
            return (None if source.entry.known_at else _vendor_layout(source)) or Layout.LONG_TABLE
        case None if holds_links(source):
            return Layout.LINKS
        case None if layout := _vendor_layout(source):
            return layout
    if name := returns_layout(source, beside_features) or price_layout([source]):
        return Layout(name)
    return _by_stock(source) if source.column_for("stock") else _by_date(source)


def _vendor_layout(source: Source) -> Layout | None:
    columns = set(source.columns)
    if {"id", "eom"} <= columns and columns & {"ret_exc_lead1m", "me", "excntry"}:
        return Layout.JKP
    if {"permno", "date"} <= columns and columns & _TYPICAL_OF_DATASHARE:
        known = columns & {*CHARACTERISTICS, "mve"}
        others = columns - known - crsp_columns(source) - _TYPICAL_OF_DATASHARE - IDENTIFIERS
        if known and len(known) >= len(others):
            return Layout.DATASHARE
    is_market_data = source.column_for("ret") or source.find("close", "mthret", "mthcap", "mthcaldt")
    if {"permno", "yyyymm"} <= columns and not is_market_data and not returns_layout(source, True):
        return Layout.CHEN_ZIMMERMANN
    return None


def _by_stock(source: Source) -> Layout:
    if source.column_for("date") is None:
        if source.column_for("industry") and not source.find("ret", "mthret", "close", *CHARACTERISTICS):
            return Layout.INDUSTRIES
        source.required("date")
    # A column called price may just describe the stock, in a table of characteristics and returns.
    close = source.column_for("adjusted_close") or source.column_for("close")
    if (close and (close != "price" or not source.column_for("ret"))) or source.find("open", "high", "low"):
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
    if values & {"ret", "mthret", *_TYPICAL_OF_DATASHARE} and not has_close(source):
        source.required("stock")
    if not has_close(source) and (values >= {"high", "low"} or "volume" in values):
        source.required("close")
    if has_close(source) or (
        len(values) > 1 and all(_TICKER.fullmatch(name) or _ISIN.fullmatch(name) for name in values)
    ):
        return Layout.TICKER_PRICES if has_close(source) else Layout.WIDE_PRICES
    raise source.lacks(
        "stock",
        f'Add one, or say what it holds {IN_ENTRY}: role = "prices", "returns" or "signals" if each column is a '
        'stock, and otherwise "factors" or "macro".',
        EntryError,
    )
