"""Drafts the [[inputs]] entry of a table that is in no vendor's layout, as far as its names and values show.

When its rows were known and its returns earned cannot be seen in a table, so that is always asked.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import ValidationError

from premia_schemas.accounting import RowAccounting
from premia_schemas.errors import EntryError, SettingsError
from premia_schemas.input_settings import COLUMNS_BY_ROLE, InputFile
from premia_sources.any_table.kinds import is_named_as_identifier
from premia_sources.cells.bad_cell import BadCellError
from premia_sources.cells.codes import StockNames
from premia_sources.cells.kinds import Kind, kind_of
from premia_sources.cells.numbers import find_decimal_mark, finite, parse_numbers
from premia_sources.column_names import (
    AHEAD,
    LIKE_MARKET_CAP,
    MENTIONS_RETURN,
    NEXT_RETURN,
    PLAIN_RETURN,
    bare_name,
    plain_name,
)
from premia_sources.containers.header import key_names
from premia_sources.containers.opening import open_tables
from premia_sources.containers.table import Table
from premia_sources.layouts.features import numeric_columns
from premia_sources.layouts.recognition import CHARACTERISTICS_LAYOUTS, PRICE_LAYOUTS, RETURN_LAYOUTS, Layout, recognise
from premia_sources.messages import listing
from premia_sources.reshaping import in_long_form, market_data_apart, months_across
from premia_sources.returns.recognition import return_column
from premia_sources.source import Source, first_cells

_CELLS_SEEN, _FILES_SEEN = 2**23, 4
# Ranks and logs of size have a far narrower range than sizes do.
_SIZE_RANGE, _LARGEST_RANK = 10, 100_000
# A few rows of an export are often repeated.
_NEARLY_ALL = 0.98
_USERS_FEATURES = (Layout.LONG_TABLE, Layout.SIGNALS)
_WITHOUT_KEYS = (
    Layout.GOYAL, Layout.FRENCH, Layout.FACTORS, Layout.MACRO, Layout.LINKS, Layout.INDUSTRIES, Layout.DELISTINGS,
    Layout.CRSP_DAILY,
)  # fmt: skip
_ROLE_OF_SETTING = {"known_at": "characteristics", "return_month": "characteristics", "rate_period": "factors"}
_TICKER = re.compile(r"\^?([A-Z]{1,5}|\d{4,6})([-./_ ]\w{1,6})*")
_FEWEST_STOCKS, _COLUMNS_SEEN = 10, 200
_WIDE_TABLE = (
    'What does it hold: each stock\'s "prices" or "returns"; one feature, as "characteristics" or "signals"; or '
    '"factors" or "macro" variables?'
)
_QUESTIONS = {
    "role": 'What does the table hold: "characteristics" (the study\'s own rows, one a stock and month), '
    '"signals" (to add to other data, at any dates), or only "returns" (each earned in its own row\'s month)?',
    "known_at": 'When in its month was a row known: "month_start" or "month_end"?',
    "return_month": 'Was a row\'s return earned in the row\'s own month ("same") or in the "next"?',
    "return_kind": 'Is the return "total", or in "excess" of the risk-free rate?',
    "lag_months": "How many months after its date is a value known? 0 is by the end of its own month. Signals may "
    "instead map a column as release_date.",
    "max_age_months": "Once known, for how many months may a value be used?",
}


@dataclass
class Draft:
    entry: dict[str, Any]
    """What was given, and what was drafted."""
    is_known: bool = False
    """Whether the table is recognised as it stands, so that nothing was drafted."""
    remaining: dict[str, str] = field(default_factory=dict)
    """The question for each setting that is still needed, such as known_at or columns.stock."""
    notes: list[str] = field(default_factory=list)
    gives_features: bool = False
    is_crsp_with_more: bool = False
    """Whether it is CRSP's file with columns added, which need a dating only if they are the study's features."""
    is_narrow: bool = False
    """Whether it passes for the prices of too few stocks for a study. Beside other data, it may be macro variables."""


def draft_entries(given: Sequence[tuple[Mapping[str, Any], Any]]) -> list[Draft]:
    """Of all a study's entries, each with its frame or None."""
    drafts = [draft_entry(*pair) for pair in given]
    if not any(draft.gives_features and not (draft.is_crsp_with_more or draft.is_narrow) for draft in drafts):
        return drafts
    for draft in (draft for draft in drafts if draft.is_narrow):
        draft.remaining["role"] = _WIDE_TABLE
    pairs = zip(given, drafts, strict=True)
    return [Draft(dict(entry), is_known=True) if draft.is_crsp_with_more else draft for (entry, _), draft in pairs]


def draft_entry(given: Mapping[str, Any], frame: Any = None) -> Draft:
    """`given` is an entry that may be unfinished, with an absolute path or else a `frame`. It always stands."""
    draft = Draft({key: value for key, value in given.items() if value is not None})
    name = Path(draft.entry["path"]).name
    entry = _unfinished(draft.entry)
    tables = open_tables(name, entry, key_names(entry), frame, for_study=True)
    drafter = _Drafter(name, [table for table in tables if table.header], draft)
    drafter.infer_role()
    layout = drafter.layout()
    if layout is Layout.LONG_TABLE and "role" not in draft.entry:
        draft.is_crsp_with_more = drafter.layout(beside_features=True) in RETURN_LAYOUTS
    if layout not in _WITHOUT_KEYS and drafter.map_keys():
        layout = drafter.layout()
    elif "role" not in draft.entry and drafter.ask_what_wide_table_holds(layout):
        return draft
    else:
        draft.is_known = layout is not None and layout not in _USERS_FEATURES
    draft.gives_features = layout in (*CHARACTERISTICS_LAYOUTS, *PRICE_LAYOUTS)
    if layout in (Layout.LONG_RETURNS, Layout.WIDE_RETURNS, Layout.LONG_PRICES):
        drafter.describe_market_data(layout)
    elif layout in _USERS_FEATURES or draft.remaining:
        drafter.describe_features()
    drafter.ask_for_dating(layout)
    return draft


def _unfinished(entry: Mapping[str, Any]) -> InputFile:
    """Each setting is checked by itself. Whether they are complete, and suit each other, is for later."""
    try:
        return InputFile(**entry)
    except ValidationError as error:
        for problem in error.errors():
            if problem["loc"]:
                reason = problem["msg"].removeprefix("Value error, ")
                raise SettingsError(f"{problem['loc'][0]} cannot be {problem['input']!r}. {reason}.") from error
    return InputFile.model_construct(**entry)


class _Drafter:
    def __init__(self, name: str, tables: Sequence[Table], draft: Draft) -> None:
        self._name, self._tables, self._draft, self._entry = name, tables, draft, draft.entry
        self._seen: dict[str, pl.Series] = {}
        self._kinds: dict[str, Kind] = {}
        self._has_returns_apart = False
        self._source = self._sources(tables[:_FILES_SEEN])[0]

    def _sources(self, tables: Sequence[Table]) -> list[Source]:
        """As the entry now stands."""
        entry = _unfinished(self._entry)
        whole = [Source(self._name, table, entry, RowAccounting(), StockNames()) for table in tables]
        sources, apart = market_data_apart(whole)
        self._has_returns_apart |= any(source.entry.role == "returns" for source in apart)
        return in_long_form(sources)

    def _set(self, setting: str, value: object) -> None:
        self._entry[setting] = value
        self._source = self._sources(self._tables[:_FILES_SEEN])[0]

    def infer_role(self) -> None:
        """From a setting that only one role takes."""
        roles = [role for setting, role in _ROLE_OF_SETTING.items() if setting in self._entry]
        if roles and "role" not in self._entry:
            self._set("role", roles[0])
        elif self._entry.keys() & {"lag_months", "max_age_months"} and "role" not in self._entry:
            date = None if self._source.column_for("stock") else self._source.column_for("date")
            is_macro = date is not None and self._cells(date).is_unique().all() and len(self._unused()) < _FEWEST_STOCKS
            self._set("role", "macro" if is_macro and "max_age_months" not in self._entry else "signals")

    def layout(self, beside_features: bool = False) -> Layout | None:
        sources = self._sources(self._tables)
        with suppress(EntryError):
            return recognise(sources, beside_features)
        return None

    def map_keys(self) -> bool:
        """Finds a long table's stock and date, whatever they are called. True if that changed the draft."""
        source, before = self._source, dict(self._entry)
        has_stock = any(map(source.column_for, ("stock", "firm"))) or source.find("cik")
        date = source.column_for("date") or source.column_for("release_date")
        if has_stock and date:
            return False
        dates = [date] if date else self._of_kind("date")
        if len(dates) > 1:
            self._ask_column("date", "Which column dates the rows", dates)
        elif dates and not date and source.column_for("date") is None:
            self._map("date", dates[0], "it is the only column of dates")
        # In a wide table, or in one ticker's file, no date comes twice.
        if dates and not has_stock and self._cells(dates[0]).n_unique() < len(self._cells(dates[0])) / 2:
            if stock := self._stock_column(dates):
                self._map("stock", stock, "its values recur, once on each date")
            else:
                self._ask_column("stock", "Which column names the stock", self._of_kind("text"))
        return self._entry != before or bool(self._draft.remaining)

    def _stock_column(self, dates: Sequence[str]) -> str | None:
        """Of the columns that tell a date's rows apart, the one with fewest values: a code before a name."""
        found = {}
        for column in (*self._of_kind("text"), *self._of_kind("number")):
            cells = self._cells(column)
            if cells.count() < _NEARLY_ALL * len(cells) or (stocks := cells.n_unique()) > len(cells) / 2:
                continue
            texts = cells.unique().cast(pl.String)
            if self._kinds[column] == "number" and not texts.str.contains(r"^\s*\d+(\.0+)?\s*$").all():
                continue
            years = {"year": self._cells(year)} if (year := self._source.year_beside(dates[0])) else {}
            pairs = max(pl.DataFrame({"stock": cells, "date": self._cells(date), **years}).n_unique() for date in dates)
            # A rank tells a month's rows apart too, but a stock's number comes first or is named as one.
            is_placed = self._kinds[column] == "text" or self._source.columns.index(column) < 3
            is_placed |= is_named_as_identifier(self._written(column))
            if pairs >= _NEARLY_ALL * len(cells) and is_placed:
                found[column] = (texts.str.contains(" ").sum() > stocks / 2, stocks)
        return min(found, key=found.__getitem__, default=None)

    def ask_what_wide_table_holds(self, layout: Layout | None) -> bool:
        """Series by date pass for prices only if they are positive, and are many or are named as tickers."""
        source = self._source
        if layout is Layout.WIDE_PRICES:
            columns = self._unused()[:_COLUMNS_SEEN]
            negative = sum((self._numbers(name) < 0).sum() > 1 for name in columns) > len(columns) / 10
            are_tickers = all(_TICKER.fullmatch(self._written(name)) for name in columns)
            self._draft.is_narrow = len(columns) < _FEWEST_STOCKS and len(self._tables) == 1
            is_unsure = negative or (self._draft.is_narrow and not are_tickers)
        else:
            is_unsure = layout is None and months_across(source, source.column_for("stock")) is not None
        if is_unsure:
            self._draft.remaining["role"] = _WIDE_TABLE
        return is_unsure

    def describe_market_data(self, layout: Layout) -> None:
        if layout is Layout.WIDE_RETURNS:
            return self._find_return_unit(self._unused()[:_COLUMNS_SEEN])
        if layout is Layout.LONG_RETURNS and (column := return_column(self._source)):
            self._find_return_unit([column])
        elif layout is Layout.LONG_RETURNS:
            self._map_return()
        return self._map_market_cap()

    def describe_features(self) -> None:
        if self._entry.get("role", "characteristics") != "characteristics":
            return
        self._map_return()
        self._map_market_cap()
        if not any(setting.startswith("columns.") for setting in self._draft.remaining):
            self._ignore_other_returns()
        has_features = bool(numeric_columns(self._source, self._unused()))
        if self._has_return() and has_features:
            self._set("role", "characteristics")

    def _has_return(self) -> bool:
        return self._has_returns_apart or bool(self._source.column_for("ret")) or "columns.ret" in self._draft.remaining

    def _map_return(self) -> None:
        if "ret" not in self._source.entry.columns and not self._has_returns_apart:
            usual = self._source.column_for("ret")
            like = self._like_returns()
            ahead = [name for name in like if re.search(AHEAD, bare_name(name))]
            plain = [usual] if usual else [name for name in like if PLAIN_RETURN.fullmatch(bare_name(name))]
            candidates = [*plain, *ahead]
            if len(candidates) == 1 and (plain or NEXT_RETURN.fullmatch(bare_name(ahead[0]))):
                if not usual:
                    self._map("ret", candidates[0], "it is named like one, and its values fit")
            elif candidates or "return_month" in self._entry:
                self._ask_column("ret", "Which column is the one month's return to forecast", candidates or like)
                return
        if column := self._source.column_for("ret"):
            self._find_return_unit([column])

    def _find_return_unit(self, columns: Sequence[str]) -> None:
        values = pl.concat([pl.Series(dtype=pl.Float64), *(self._numbers(name).cast(pl.Float64) for name in columns)])
        # CRSP's codes for missing are whole numbers.
        if "return_unit" not in self._entry and ((values < -1) & (values % 1 != 0)).sum() > (values != 0).sum() / 10:
            self._set("return_unit", "percent")
            self._note("the returns are taken for percent, since many are below −1")

    def _like_returns(self) -> list[str]:
        named = [name for name in self._unused() if MENTIONS_RETURN.search(bare_name(name))]
        return [name for name in named if self._kind(name) == "number" and self._may_be_returns(name)]

    def _may_be_returns(self, column: str) -> bool:
        values = self._numbers(column)
        return 0.1 * len(values) < (values < 0).sum() < 0.9 * len(values) and (values % 1 != 0).any()

    def _map_market_cap(self) -> None:
        named = [name for name in self._unused() if LIKE_MARKET_CAP.fullmatch(bare_name(name))]
        sizes = list(filter(self._may_be_sizes, named))
        if len(sizes) == 1 and not self._source.column_for("market_cap"):
            self._map("market_cap", sizes[0], "it is named like one, and is neither a log nor a rank")

    def _may_be_sizes(self, column: str) -> bool:
        values = self._numbers(column)
        low, middle, high = (values.quantile(share) or 0 for share in (0, 0.5, 1))
        return low >= 0 and (high > _SIZE_RANGE * middle > 0 or middle > _LARGEST_RANK)

    def _ignore_other_returns(self) -> None:
        """As features, returns over later months would give the target away. No feature can be called ret."""
        target = re.sub(r"\d+", "#", bare_name(self._source.column_for("ret") or ""))
        others = [
            self._written(column)
            for column, name in ((column, bare_name(column)) for column in self._unused())
            if column in ("ret", "excess_return")
            or re.sub(r"\d+", "#", name) == target
            or (MENTIONS_RETURN.search(name) and re.search(AHEAD, name))
        ]
        if others:
            self._set("ignore", [*self._entry.get("ignore", ()), *others])
            self._note(f"these are named like the return to forecast, and left unread: {listing(others)}")

    def ask_for_dating(self, layout: Layout | None) -> None:
        entry, remaining = self._entry, self._draft.remaining
        needed: Sequence[str] = ()
        match entry.get("role"):
            case None if layout is Layout.LONG_TABLE or (remaining and layout in (None, Layout.WIDE_PRICES)):
                self._ask_for_role()
            case "characteristics" if not self._draft.is_known:
                needed = ["known_at", "return_month", "return_kind"] if self._has_return() else ["known_at"]
            case "signals":
                needed = ["lag_months", "max_age_months"]
                needed = needed[1:] if "release_date" in entry.get("columns", ()) else needed
            case "macro":
                needed = ["lag_months"]
        remaining |= {setting: _QUESTIONS[setting] for setting in needed if setting not in entry}

    def _ask_for_role(self) -> None:
        """With what each role goes on to need, so that one more command can finish the entry."""
        remaining = self._draft.remaining
        remaining["role"] = _QUESTIONS["role"]
        for case, settings in (
            ("characteristics", ["known_at"]),
            ("characteristics with returns", ["return_month", "return_kind"]),
            ("signals", ["lag_months", "max_age_months"]),
        ):
            remaining |= {setting: f"(For {case}.) {_QUESTIONS[setting]}" for setting in settings}
        if not self._has_return() and (like := self._like_returns()):
            self._ask_column("ret", "(If it has returns.) Which column holds them", like)

    def _unused(self) -> list[str]:
        source = self._source
        roles = COLUMNS_BY_ROLE[self._entry.get("role", "characteristics")]
        taken = {*map(source.column_for, roles), *map(plain_name, source.entry.columns.values())}
        return [column for column in source.columns if column not in taken]

    def _of_kind(self, kind: Kind) -> list[str]:
        return [column for column in self._unused() if self._kind(column) == kind]

    def _kind(self, column: str) -> Kind:
        if column not in self._kinds:
            self._kinds[column] = kind_of(self._cells(column), self._entry.get("missing", ()))
        return self._kinds[column]

    def _cells(self, column: str) -> pl.Series:
        if not self._seen:
            self._seen, date = first_cells([self._source], _CELLS_SEEN), self._source.column_for("date")
            # One cross-section does not show which values recur.
            if date is not None and self._cells(date).n_unique() == 1:
                self._seen = first_cells(self._sources(self._tables[:_FILES_SEEN]), _CELLS_SEEN)
        return self._seen[str(self._source.place(column))]

    def _numbers(self, column: str) -> pl.Series:
        """Empty for a column with faults, which reading will report."""
        cells, entry = self._cells(column), self._source.entry
        with suppress(BadCellError):
            mark = entry.decimal_mark or (find_decimal_mark([cells], ".") if cells.dtype == pl.String else ".")
            return finite(parse_numbers(cells, mark, True, False, entry.missing)).drop_nulls()
        return pl.Series(dtype=pl.Float64)

    def _written(self, column: str) -> str:
        return self._source.table.header[self._source.place(column)]

    def _map(self, role: str, column: str, reason: str) -> None:
        written = self._written(column)
        self._set("columns", {**self._entry.get("columns", {}), role: written})
        self._note(f"{written} is taken for the {role} column, since {reason}")

    def _ask_column(self, role: str, question: str, candidates: Sequence[str]) -> None:
        choices = listing(map(self._written, candidates or self._unused()))
        self._draft.remaining[f"columns.{role}"] = f"{question}: {choices}?" if choices else f"{question}? Add one."

    def _note(self, text: str) -> None:
        self._draft.notes.append(f"In {self._name}, {text}.")
