"""What the columns of each table of characteristics mean, and how its rows are dated."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from premia_schemas.errors import EntryError
from premia_schemas.inputs import DESCRIPTORS
from premia_sources.source import Source
from premia_sources.wording import IN_ENTRY

# Identifiers, screening flags, raw market data and returns: in JKP's files, but not among its predictors.
_JKP_NOT_FEATURES = frozenset((
    "iid", "excntry", "curcd", "fx", "conm", "obs_main", "exch_main", "common", "primary_sec", "source",
    "source_crsp", "size_grp", "comp_tpci", "comp_exchg", "crsp_shrcd", "crsp_exchcd", "gics", "sic", "naics",
    "ff49", "adjfct", "shares", "me_company", "me_lag1", "prc_local", "prc_high", "prc_low", "bidask", "tvol",
    "ret", "ret_local", "ret_exc", "ret_lag_dif",
))  # fmt: skip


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


def datashare(source: Source) -> CharacteristicsLayout:
    source.ledger.note(f"{source.name} was read as GKX's datashare: each row was known when its month began.")
    columns = {
        "stock": "permno",
        "date": source.required("date"),
        "ret": source.find("ret"),
        "market_cap": source.find("mve0", "mvel1", "mve"),
        "industry": source.find("sic2"),
    }
    # Unlike the rest of the row, prc and SHROUT may date from the month's end.
    not_features = frozenset(("prc", "shrout", "mve0"))
    return CharacteristicsLayout("datashare", Timing("month_start"), columns, not_features, frozenset(("mom1m",)))


def jkp(source: Source) -> CharacteristicsLayout:
    columns = {
        "stock": "id",
        "date": "eom",
        "ret": source.find("retexclead1m"),
        "market_cap": source.find("me"),
        "price": source.find("prc"),
        "industry": source.find("sic"),
        "exchange": source.find("crspexchcd"),
        "common_stock": source.find("common"),
    }
    leads = {column for column in source.columns if "_lead" in column}
    return CharacteristicsLayout("jkp", Timing("month_end", "next", True), columns, _JKP_NOT_FEATURES | leads)


def chen_zimmermann(source: Source) -> CharacteristicsLayout:
    source.ledger.note(
        f"{source.name} was read as Chen and Zimmermann's signals: each row was known when its month ended."
    )
    # Their Price is a signal, minus the log of the price, and its name is one that a feature cannot have.
    return CharacteristicsLayout(
        "chen_zimmermann", Timing("month_end"), {"stock": "permno", "date": "yyyymm"}, frozenset(("price",))
    )


def long_table(source: Source) -> CharacteristicsLayout:
    entry = source.entry
    columns: dict[str, str | None] = {role: source.required(role) for role in ("stock", "date")}
    columns |= {role: source.column_for(role) for role in ("ret", *DESCRIPTORS) if role != "country"}
    if entry.known_at is None:
        raise EntryError(
            f"{source.name} is not in a vendor's layout, so its dating must be stated {IN_ENTRY}. For a "
            'table of characteristics, set role = "characteristics" and known_at = "month_start" (a row '
            'was known when its month began) or "month_end"; if it has returns, also return_month = "same" '
            'or "next" and return_kind = "total" or "excess". For signals to add to other data, set role = '
            '"signals", lag_months and max_age_months.'
        )
    if entry.return_month is not None:
        source.required("ret")
    elif columns["ret"]:
        raise EntryError(
            f"{source.name} has returns in the column {columns['ret']}. Say {IN_ENTRY} when they were earned "
            '(return_month = "same" or "next") and what they are (return_kind = "total" or "excess").'
        )
    timing = Timing(entry.known_at, entry.return_month or "same", entry.return_kind == "excess")
    return CharacteristicsLayout("long_table", timing, columns)
