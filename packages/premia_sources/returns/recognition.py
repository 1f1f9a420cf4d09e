"""Tells CRSP's files and other tables of returns from their columns."""

import re

import polars as pl

from premia_sources.cells.bad_cell import BadCellError
from premia_sources.column_names import IDENTIFIERS, USUAL_NAMES, bare_name
from premia_sources.prices.recognition import is_wide
from premia_sources.source import Source

DELISTING_DATES = ("dlstdt", "delistingdt", "delistingdate", "delistdate")
DELISTING_RETURNS = ("dlret", "delret", "delistingreturn", "delistret")
WITH_DELISTING = re.compile(r"(?=.*ret)(?=.*(adj|dl|del))(?!dl|del|.*(retx|exc|lag|lead|next|fwd)).*")
"""Names such as ret_adj, which people give the return once they have compounded the delisting return into it."""
EXCESS_RETURNS = ("retexcess", "excessreturn", "excessret", "retexc", "exret")

_ONLY_IN_CRSP = {
    "dlret", "dlstcd", "retx", "shrcd", "exchcd", "siccd", "hexcd", "hsiccd", "cfacpr", "altprc", "vwretd", "shrout",
}  # fmt: skip
_ALSO_IN_CRSP = {
    "permno", "permco", "date", "yyyymm", "ret", "prc", "vol", "bid", "ask", "bidlo", "askhi", "spread", "ticker",
    "comnam", "cusip", "ncusip", "naics", "shrcls", "primexch", "distcd", "divamt", "sprtrn", "ewretd", "index",
    "vwretx", "ewretx", "cfacshr", "facpr", "facshr", "altprcdt", "openprc", "numtrd", "issuno", "hsicmg", "hsicig",
    "namedt", "nameendt", "tsymbol", "trdstat", "secstat", "dclrdt", "paydt", "rcrddt", "exdt", "acperm", "accomp",
    "nwperm", "nwcomp", "nextdt", "dlamt", "dlpdt", "dlprc", "dlretx", "dlstdt", "shrflg", "shrenddt", "trtscd",
    "nmsind", "mmcnt", "nsdinx", "hdrcusip", "cusip9", "primaryexch", "conditionaltype", "tradingstatusflg",
    "tradingsymbol", "usincflg", "icbindustry", "uesindustry", "nasdcompno", "nasdissuno", "exchangetier",
    # The columns that people most often derive from CRSP's own.
    "mktcap", "mktcaplag", "marketcap", "exchange", "industry", *EXCESS_RETURNS,
}  # fmt: skip
_CURRENT_LAYOUT = re.compile(r"(mth|dly|secinfo|security|issuer).+|share(type|class)|shr(start|source|fac|adr).+")
_CURRENT_EVENTS = re.compile(
    r"del(ret|action|status|reason|payment|dt|next|amt|div|dis|perm|dly|isting).*"
    r"|dis(exdt|seqnbr|ordinary|type|freq|payment|detail|tax|origin|divamt|fac|declare|record|paydt|perm|amount).*"
)


def crsp_columns(source: Source) -> set[str]:
    patterns = (_CURRENT_LAYOUT, _CURRENT_EVENTS, WITH_DELISTING)
    return {
        column
        for column in source.columns
        if (name := bare_name(column)) in _ONLY_IN_CRSP | _ALSO_IN_CRSP or any(p.fullmatch(name) for p in patterns)
    }


def holds_crsp(source: Source) -> bool:
    """Whether the table has CRSP's returns and some more of its columns, whatever else has been added."""
    if source.find("mthret", "dlyret"):
        return True
    return bool(source.find("permno", "lpermno") and source.find("ret") and source.find("prc", *_ONLY_IN_CRSP))


def return_column(source: Source) -> str | None:
    if "ret" in source.entry.columns:
        return source.column_for("ret")
    totals = (name for name in USUAL_NAMES["ret"] if name not in EXCESS_RETURNS)
    adjusted = (name for name in map(bare_name, source.columns) if WITH_DELISTING.fullmatch(name))
    return source.find("mthret", "dlyret", *totals, "totalreturn", "totret", *adjusted, *EXCESS_RETURNS)


def date_column(source: Source) -> str | None:
    """A daily file may have a column of months too."""
    return ("date" not in source.entry.columns and source.find("dlycaldt")) or source.column_for("date")


def holds_only_delistings(source: Source) -> bool:
    has_delistings = source.find(*DELISTING_RETURNS, "dlstcd") or source.column_for("delisting_return")
    return bool(has_delistings and source.column_for("stock") and not return_column(source) and not source.find("prc"))


def holds_one_column_a_stock(source: Source) -> bool:
    return is_wide(source) or not (source.column_for("stock") or return_column(source))


def returns_layout(source: Source, beside_characteristics: bool) -> str | None:
    """None for a table that is not known to hold returns alone.

    Columns added to CRSP's are taken for characteristics, unless another input holds those.
    """
    role = source.entry.role
    if role not in (None, "returns"):
        return None
    ours = crsp_columns(source)
    added = [column for column in source.columns if column not in ours and bare_name(column) not in IDENTIFIERS]
    added = [column for column in added if column not in map(str.lower, source.entry.columns.values())]
    if holds_only_delistings(source) and (role or source.find(*DELISTING_DATES) or not added):
        return "delistings"
    has_permno = bool(source.find("permno")) and not source.find("close", "adjclose", "open", "high", "low")
    is_crsp = holds_crsp(source) or (has_permno and (not added or bool(source.find(*_ONLY_IN_CRSP))))
    is_industry_table = date_column(source) is None and not return_column(source)
    if is_crsp and not is_industry_table:
        has_features = any(source.kind(column) == "number" for column in added)
        if role is None and has_features and not beside_characteristics:
            return None
        if _has_days(source):
            return "crsp_daily"
        return "crsp_ciz" if any(column.startswith("mth") for column in ours) else "crsp_legacy"
    if role is None:
        return None
    return "wide_returns" if holds_one_column_a_stock(source) else "long_returns"


def _has_days(source: Source) -> bool:
    """As far as the first rows show. The reader judges by all of them."""
    date = date_column(source)
    if source.find("dlyret", "dlycaldt") or not date:
        return bool(date)
    try:
        days = [day for day in source.date(date).parse(source.sample[date].drop_nulls().unique().to_list()) if day]
    except BadCellError:
        # Later rows may settle the dates. If not, reading reports the cell with its line.
        return False
    step = pl.Series(days, dtype=pl.Date).sort().diff().dt.total_days()
    return bool(2 * (step == 1).sum() > len(days))
