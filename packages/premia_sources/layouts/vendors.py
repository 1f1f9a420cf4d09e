"""What the columns of each vendor's table of characteristics mean, or the user's, and how its rows are dated."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from premia_schemas.errors import EntryError
from premia_schemas.input_settings import Role
from premia_schemas.inputs import DESCRIPTORS
from premia_sources.column_names import bare_name, is_unnamed, plain_name
from premia_sources.messages import IN_ENTRY
from premia_sources.prices.recognition import has_close, price_columns
from premia_sources.returns.recognition import DELISTING_DATES, DELISTING_RETURNS, crsp_columns, holds_crsp
from premia_sources.source import Source

_JKP_SCREENS = ("obs_main", "exch_main", "primary_sec", "common")
# Identifiers, flags, raw market data and returns: in JKP's files, but not among its predictors.
_JKP_NOT_FEATURES = frozenset((
    *_JKP_SCREENS, "iid", "excntry", "curcd", "fx", "conm", "source", "source_crsp", "size_grp", "comp_tpci",
    "comp_exchg", "crsp_shrcd", "crsp_exchcd", "primaryexch", "conditionaltype", "gics", "sic", "naics", "ff49",
    "adjfct", "shares", "me", "me_company", "me_lag1", "prc", "prc_local", "prc_high", "prc_low", "bidask", "tvol",
    "ret", "ret_local", "ret_exc", "ret_lag_dif", "ret_exc_wins",
))  # fmt: skip
# Spelled as `bare_name` leaves them.
_FULLER_RETURNS = (
    "retadj",
    "adjret",
    "retadjusted",
    "adjustedreturn",
    "returnadj",
    "totalreturn",
    "rettotal",
    "totret",
)
_OTHER_RETURNS = ("retx", "retexcess", "retexc", "excessreturn", "exret", "excessret", "retrf", "return", "returns")
_DELISTING_COLUMNS = (*DELISTING_RETURNS, *DELISTING_DATES, "dlstcd", "dlpdt", "dlprc")
_AT_CRSPS_MONTH_END = ("prc", "exchcd", "primaryexch", "siccd")
# CRSP's names, which people also give to features of their own.
_ALSO_FEATURES = {"vol", "spread"}


class Timing(NamedTuple):
    known_at: Literal["month_start", "month_end"]
    return_month: Literal["same", "next"] = "same"
    return_is_excess: bool = False


@dataclass(frozen=True)
class CharacteristicsLayout:
    name: str
    timing: Timing
    columns: dict[str, str | None]
    """The file's column for stock, date, ret and each descriptor; None where it has none."""
    not_features: frozenset[str] = frozenset()
    always_read: frozenset[str] = frozenset()
    """Features that are kept even when the study does not ask for them."""
    screens: tuple[str, ...] = ()
    """Flags that must be true for a row to stay."""
    returns: Source | None = None
    """The columns that are read as a table of returns would be, for CRSP's codes and delistings."""
    prices: Source | None = None
    """The columns that are read as a table of prices would be, where nothing else gives the returns."""


def _as_mapped(source: Source, usual: dict[str, str | None]) -> dict[str, str | None]:
    """A vendor's columns, with any that the user mapped in their place."""
    roles = ("stock", "date", "ret", *DESCRIPTORS)
    return usual | {role: source.column_for(role) for role in roles if role in source.entry.columns}


def datashare(source: Source) -> CharacteristicsLayout:
    source.accounting.note(f"{source.name} was read as GKX's datashare: each row was known when its month began.")
    columns = {
        "stock": "permno",
        "date": source.required("date"),
        "ret": source.find("ret"),
        "market_cap": source.find("mvel1", "mve"),
        "industry": source.find("sic2"),
    }
    # Unlike the rest of the row, these date from the month's end.
    not_features = frozenset(("prc", "shrout", "mve0", "ret", "retx"))
    layout = CharacteristicsLayout(
        "datashare", Timing("month_start"), _as_mapped(source, columns), not_features, frozenset(("mom1m",))
    )
    return _with_returns_apart(source, layout, set()) if _has_delistings(source, layout) else layout


def jkp(source: Source) -> CharacteristicsLayout:
    columns = {
        "stock": "id",
        "date": "eom",
        "ret": source.find("retexclead1m", "retexc"),
        "market_cap": source.find("me"),
        "price": source.find("prc"),
        "industry": source.find("sic"),
        "exchange": source.find("crspexchcd", "primaryexch"),
        "common_stock": source.find("common"),
        "country": source.find("excntry"),
    }
    not_features = _JKP_NOT_FEATURES | {column for column in source.columns if "_lead" in column}
    screens = tuple(name for name in _JKP_SCREENS if name in source.columns)
    if screens:
        source.accounting.note(
            f"As JKP do, only rows of {source.name} with 1 in {', '.join(screens)} are kept. To lift a screen, list "
            f"its column under ignore {IN_ENTRY}."
        )
    columns = _as_mapped(source, columns)
    is_same_month, is_total = columns["ret"] in ("ret_exc", "ret", "ret_local"), columns["ret"] in ("ret", "ret_local")
    if is_same_month:
        source.accounting.caveat(
            f"The returns in {source.name} are each row's own month's, so a stock that JKP screen out in a month "
            "loses that month's return. Export ret_exc_lead1m, which keeps it."
        )
    timing = Timing("month_end", "same" if is_same_month else "next", not is_total)
    return CharacteristicsLayout("jkp", timing, columns, not_features, screens=screens)


def chen_zimmermann(source: Source) -> CharacteristicsLayout:
    source.accounting.note(
        f"{source.name} was read as Chen and Zimmermann's signals: each row was known when its month ended."
    )
    # Their Price is a signal, minus the log of the price, and its name is one that a feature cannot have.
    columns = _as_mapped(source, {"stock": "permno", "date": "yyyymm"})
    return CharacteristicsLayout("chen_zimmermann", Timing("month_end"), columns, frozenset(("price",)))


def long_table(source: Source) -> CharacteristicsLayout:
    entry = source.entry
    stock, date = source.required_all("stock", "date")
    columns = {"stock": stock, "date": date} | {role: source.column_for(role) for role in ("ret", *DESCRIPTORS)}
    columns["ret"] = columns["ret"] or source.find("mthret")
    if entry.known_at is None:
        raise EntryError(
            f"{source.name} is not in a vendor's layout, so its dating must be stated {IN_ENTRY}. For a "
            'table of characteristics, set role = "characteristics" and known_at = "month_start" (a row '
            'was known when its month began) or "month_end"; if it has returns, also return_month = "same" '
            'or "next" and return_kind = "total" or "excess". For signals to add to other data, set role = '
            '"signals", lag_months and max_age_months. If it holds only returns, set role = "returns".'
        )
    if entry.return_month is not None and columns["ret"] is None:
        source.required("ret")
    if entry.return_month is None and columns["ret"]:
        raise EntryError(
            f"{source.name} has returns in the column {columns['ret']}. Say {IN_ENTRY} when they were earned "
            '(return_month = "same" or "next") and what they are (return_kind = "total" or "excess").'
        )
    timing = Timing(entry.known_at, entry.return_month or "same", entry.return_kind == "excess")
    layout = CharacteristicsLayout("long_table", timing, columns, _other_returns(source, columns["ret"]))
    has_delistings = _has_delistings(source, layout)
    # A table with just permno, ret and prc may have been lagged by hand. Only CRSP's own rows have these too.
    if entry.return_month == "same" and holds_crsp(source) and source.find("shrout", "dlret", "retx", "mthret"):
        crsp = crsp_columns(source) - {columns[role] for role in DESCRIPTORS}.difference(_AT_CRSPS_MONTH_END)
        return _with_returns_apart(source, layout, crsp - _ALSO_FEATURES if entry.known_at == "month_end" else crsp)
    return _with_returns_apart(source, layout, set()) if has_delistings else layout


def _has_delistings(source: Source, layout: CharacteristicsLayout) -> bool:
    """Whether there are some to compound with the return. Beside one that has been reworked, the user must say."""
    column, returns = source.column_for("delisting_return") or source.find(*DELISTING_RETURNS), layout.columns["ret"]
    if column is None or returns is None:
        return False
    is_mapped = source.entry.columns.keys() & {"delisting_return", "dlret"}
    is_untouched = bare_name(returns) == "ret" and not source.find("mve0")
    if layout.timing.return_month == "same" and (is_mapped or is_untouched):
        return True
    otherwise = f'add delisting_return = "{column}" to its columns'
    raise EntryError(
        f"{source.name} has delisting returns in {column}, which {returns} may already include. If it does, list "
        f"{column} under ignore {IN_ENTRY}; if not, "
        f"{otherwise if layout.timing.return_month == 'same' else 'give the returns as an input of their own'}."
    )


def _with_returns_apart(source: Source, layout: CharacteristicsLayout, crsp: set[str]) -> CharacteristicsLayout:
    """Hands the return, the delisting columns and CRSP's others to the reader of returns."""
    keys = {role: layout.columns[role] for role in ("stock", "date", "ret")}
    keys |= {role: source.column_for(role) for role in ("delisting_return", "delisting_code")}
    moved = {*crsp, *map(source.find, _DELISTING_COLUMNS), *keys.values()} - {None, keys["stock"], keys["date"]}
    # The exchange decides what stands in for an unknown delisting return.
    seen = {*moved, *keys.values(), source.year_beside(keys["date"]), source.find("exchcd", "primaryexch")}
    return replace(_without(layout, moved), returns=_part(source, "returns", seen))


def with_prices_apart(source: Source, layout: CharacteristicsLayout) -> CharacteristicsLayout:
    """For a table that has a close at each month's end, in a study that has no other returns."""
    if layout.name != "long_table" or layout.timing.known_at != "month_end" or not has_close(source):
        return layout
    keys = {layout.columns[role] for role in ("stock", "date", "market_cap", "industry", "country")}
    moved = price_columns(source) - keys
    seen = {*moved, *keys, source.year_beside(layout.columns["date"])}
    return replace(_without(layout, moved), prices=_part(source, "prices", seen))


def _part(source: Source, role: Role, columns: Collection[str | None]) -> Source:
    """Some of the table's columns, as an input with another role."""
    written = {source.table.header[source.place(column)] for column in source.columns if column in columns}
    mapped = {key: name for key, name in source.entry.columns.items() if plain_name(name) in map(plain_name, written)}
    unread = tuple(name for name in source.table.header if name not in written and not is_unnamed(name))
    return source.recast(f"{role} in {source.name}", source.table, role=role, columns=mapped, ignore=unread)


def _without(layout: CharacteristicsLayout, moved: Collection[str | None]) -> CharacteristicsLayout:
    columns = {role: None if column in moved else column for role, column in layout.columns.items()}
    return replace(layout, columns=columns, not_features=layout.not_features | set(filter(None, moved)))


def _other_returns(source: Source, chosen: str | None) -> frozenset[str]:
    """Further forms of the return that is forecast. As features they would give it away."""
    if chosen is None:
        return frozenset()
    names: tuple[str, ...] = _OTHER_RETURNS
    if "ret" in source.entry.columns:
        # Beside ret_lead, ret_excess is last month's return, and a fair feature.
        is_plain = bare_name(chosen) in ("ret", *_FULLER_RETURNS, *_OTHER_RETURNS)
        names = ("ret", *_FULLER_RETURNS, *_OTHER_RETURNS) if is_plain else ()
    elif fuller := source.find(*_FULLER_RETURNS):
        raise EntryError(
            f"{source.name} has two columns of returns, {chosen} and {fuller}. Name the one to forecast, with "
            f'dividends and delistings, as in columns = {{ ret = "{fuller}" }} {IN_ENTRY}.'
        )
    others = [column for column in source.columns if column != chosen and bare_name(column) in names]
    if others:
        source.accounting.note(f"In {source.name}, {chosen} is the return, and {', '.join(others)} went unread.")
    return frozenset(others)
