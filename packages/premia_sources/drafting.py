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

from premia_schemas.errors import EntryError
from premia_schemas.input_settings import COLUMNS_BY_ROLE, InputFile
from premia_schemas.ledger import Ledger
from premia_sources.cells.bad_cell import BadCellError
from premia_sources.cells.codes import StockNames
from premia_sources.cells.kinds import Kind, kind_of
from premia_sources.cells.numbers import find_decimal_mark, finite, parse_numbers
from premia_sources.column_names import IDENTIFIERS, USUAL_NAMES, bare_name, plain_name
from premia_sources.containers.header import key_names
from premia_sources.containers.opening import open_tables
from premia_sources.containers.table import Table, blaming
from premia_sources.layouts.recognition import Layout, recognise
from premia_sources.source import Source, no_rows_error
from premia_sources.wording import listing

_CELLS_SEEN = 2**23
_RETURN = re.compile(r"ret(?!ain|ail|ent|urno[nv])|rend|gain|^r\d|^r$|^y$|target")
_AHEAD = re.compile(r"lead|next|fwd|forward|future|ahead|target|^y$|tp1$")
_MARKET_CAP = re.compile(r"(me|mv|mve|mcap|cap|size|mkvalt|(market|mkt)(cap\w*|val\w*|equity))(usd|eur|local|mn?|bn)?")
_INDUSTRY = re.compile(r"(g?sector|industry|ind|gind|ggroup|ff\d\d)(name|code|id|group|\d+)?|(gics|icb|trbc|naics)\w*")
# Ranks and logs of size have a far narrower range than sizes do.
_SIZE_RANGE = 10
# A few rows of an export are often repeated.
_NEARLY_ALL = 0.98
_QUESTIONS = {
    "role": 'What does the table hold: "characteristics" (the study\'s own rows, one a stock and month), or '
    '"signals" (to add to other data, at any dates)?',
    "known_at": 'When in its month was a row known: "month_start" or "month_end"?',
    "return_month": 'Was a row\'s return earned in the row\'s own month ("same") or in the "next"?',
    "return_kind": 'Is the return "total", or in "excess" of the risk-free rate?',
    "lag_months": "How many months after its date is a value known? 0 is by the end of its own month.",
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


def draft_entry(given: Mapping[str, Any], frame: Any = None) -> Draft:
    """`given` is an entry that may be unfinished, with an absolute path or else a `frame`. It always stands."""
    draft = Draft({key: value for key, value in given.items() if value is not None})
    name = Path(draft.entry["path"]).name
    tables = open_tables(name, _unchecked(draft.entry), key_names(_unchecked(draft.entry)), frame, keep_unreadable=True)
    drafter = _Drafter(name, [table for table in tables if table.header], draft)
    layout = drafter.layout()
    if layout in (None, Layout.LONG_TABLE, Layout.SIGNALS, Layout.TICKER_PRICES) and drafter.map_keys():
        layout = drafter.layout()
    elif layout not in (Layout.LONG_TABLE, Layout.SIGNALS):
        draft.is_known = layout is not None
    if layout in (Layout.LONG_TABLE, Layout.SIGNALS) or draft.remaining:
        drafter.describe_features()
    drafter.ask_for_dating(layout)
    return draft


def _unchecked(entry: Mapping[str, Any]) -> InputFile:
    """An unfinished entry would not pass InputFile's checks."""
    settings = {key: entry[key] for key in InputFile.model_fields.keys() & entry.keys()}
    return InputFile.model_construct(**settings)


class _Drafter:
    def __init__(self, name: str, tables: Sequence[Table], draft: Draft) -> None:
        self._name, self._tables, self._draft, self._entry = name, tables, draft, draft.entry
        self._seen: dict[str, pl.Series] = {}
        self._kinds: dict[str, Kind] = {}

    @property
    def _source(self) -> Source:
        """As the entry now stands."""
        return self._sources(self._tables[:1])[0]

    def _sources(self, tables: Sequence[Table]) -> list[Source]:
        return [Source(self._name, table, _unchecked(self._entry), Ledger(), StockNames()) for table in tables]

    def layout(self) -> Layout | None:
        sources = self._sources(self._tables)
        with suppress(EntryError):
            return recognise(sources)
        return None

    def map_keys(self) -> bool:
        """Finds a long table's stock and date, whatever they are called. True if that changed the draft."""
        source = self._source
        if len(self._tables) > 1 or (source.column_for("stock") and source.column_for("date") is not None):
            return False
        if not {"stock", "date"} <= set(COLUMNS_BY_ROLE[self._entry.get("role", "signals")]):
            return False
        before = dict(self._entry)
        date = source.column_for("date")
        dates = self._of_kind("date") if date is None else [date]
        if len(dates) == 1 and date is None:
            self._map("date", dates[0], "it is the only column of dates")
        if not dates or "" in dates:
            return self._entry != before
        if len(dates) > 1:
            self._ask_column("date", "Which column dates the rows", dates)
        if not source.column_for("stock") and self._cells(dates[0]).n_unique() < len(self._cells(dates[0])) / 2:
            if stock := self._stock_column(dates):
                self._map("stock", stock, "its values recur, once on each date")
            else:
                self._ask_column("stock", "Which column names the stock", self._of_kind("text"))
        return self._entry != before or bool(self._draft.remaining)

    def _stock_column(self, dates: Sequence[str]) -> str | None:
        """Of the columns that tell a date's rows apart, the one with the fewest values. Codes outlast names."""
        found = {}
        for column in (*self._of_kind("text"), *self._of_kind("number")):
            cells = self._cells(column)
            if cells.count() < _NEARLY_ALL * len(cells) or (stocks := cells.n_unique()) > len(cells) / 2:
                continue
            texts = cells.unique().cast(pl.String)
            if self._kinds[column] == "number" and not texts.str.contains(r"^\s*\d+(\.0+)?\s*$").all():
                continue
            pairs = max(pl.DataFrame({"stock": cells, "date": self._cells(date)}).n_unique() for date in dates)
            # A rank tells a month's rows apart too, but seldom all of them, and is a number after the date.
            is_placed = self._kinds[column] == "text" or self._source.columns.index(column) < 3
            if pairs >= _NEARLY_ALL * len(cells) and is_placed:
                found[column] = (texts.str.contains(" ").mean() > 0.5, stocks)  # type: ignore[operator]
        return min(found, key=found.__getitem__, default=None)

    def describe_features(self) -> None:
        entry = self._entry
        if "role" not in entry and entry.keys() & {"lag_months", "max_age_months"}:
            entry["role"] = "signals"
        if entry.get("role", "characteristics") not in ("characteristics", "signals"):
            return
        if entry.get("role") != "signals":
            self._map_return()
            self._map_descriptors()
            has_return = self._source.column_for("ret") or "columns.ret" in self._draft.remaining
            if has_return or entry.keys() & {"known_at", "return_month"}:
                entry["role"] = "characteristics"
        self._ignore_the_rest()

    def _map_return(self) -> None:
        source = self._source
        usual = source.column_for("ret")
        if "ret" not in source.entry.columns:
            named = [name for name in self._of_kind("number") if _RETURN.search(bare_name(name))]
            like = [name for name in named if name != usual and self._may_be_returns(name)]
            ahead = [name for name in like if _AHEAD.search(bare_name(name))]
            # A lone ret_12m is a feature, unless the user has said that there are returns.
            others = ahead or (like if "return_month" in self._entry and not usual else [])
            candidates = [usual, *others] if usual else others
            if len(candidates) > 1 or (not candidates and "return_month" in self._entry):
                return self._ask_column("ret", "Which column is the return to forecast", candidates)
            if not usual and candidates:
                self._map("ret", candidates[0], "it is named like one, and its values fit")
        if (column := self._source.column_for("ret")) is None:
            return None
        moves = self._numbers(column).filter(self._numbers(column) != 0)
        if "return_unit" not in self._entry and len(moves) and (moves < -1).sum() > len(moves) / 10:
            self._entry["return_unit"] = "percent"
            self._note(f"the returns are taken for percent, since many in {self._written(column)} are below −1")
        return None

    def _may_be_returns(self, column: str) -> bool:
        values = self._numbers(column)
        return 0.1 * len(values) < (values < 0).sum() < 0.9 * len(values) and (values % 1 != 0).any()

    def _map_descriptors(self) -> None:
        source = self._source
        if not source.column_for("market_cap"):
            sizes = [name for name in self._of_kind("number") if _MARKET_CAP.fullmatch(bare_name(name))]
            if len(sizes := list(filter(self._may_be_sizes, sizes))) == 1:
                self._map("market_cap", sizes[0], "it is named like one, and is neither a log nor a rank")
        if not source.column_for("industry"):
            named = [name for name in self._unused() if _INDUSTRY.fullmatch(bare_name(name))]
            if codes := [name for name in named if self._may_be_codes(name)]:
                self._map("industry", codes[0], "it is named like one")

    def _may_be_sizes(self, column: str) -> bool:
        values = self._numbers(column)
        low, middle, high = (values.quantile(share) or 0 for share in (0, 0.5, 1))
        return low >= 0 and high > _SIZE_RANGE * middle > 0

    def _may_be_codes(self, column: str) -> bool:
        """Not so a score such as the industry's momentum."""
        if self._kind(column) != "number":
            return self._kind(column) == "text"
        return (self._numbers(column) % 1 == 0).all() and self._cells(column).n_unique() > 2

    def _ignore_the_rest(self) -> None:
        """Whatever is left would be a feature, which must be a number that was known at the time."""
        unused = [name for name in self._unused() if bare_name(name) not in IDENTIFIERS]
        returns = [
            name
            for name in unused
            if bare_name(name) in USUAL_NAMES["ret"] or all(part.search(bare_name(name)) for part in (_RETURN, _AHEAD))
        ]
        reasons = {
            "they hold text": [name for name in unused if self._kind(name) == "text"],
            "they hold dates": [name for name in unused if self._kind(name) == "date"],
            "they are named like the return to forecast": returns,
        }
        # An answer may name one of these, and then all is drafted again.
        if any(setting.startswith("columns.") for setting in self._draft.remaining):
            return
        for reason, columns in reasons.items():
            if written := [self._written(name) for name in columns if name in self._source.columns]:
                self._entry["ignore"] = [*self._entry.get("ignore", ()), *written]
                self._note(f"{listing(written)} left unread, since {reason}")

    def ask_for_dating(self, layout: Layout | None) -> None:
        entry, remaining = self._entry, self._draft.remaining
        needed: Sequence[str] = ()
        match entry.get("role"):
            case None if layout is Layout.LONG_TABLE:
                needed = ["role"]
            case "characteristics" if not self._draft.is_known:
                has_return = self._source.column_for("ret") or "columns.ret" in remaining
                needed = ["known_at", "return_month", "return_kind"] if has_return else ["known_at"]
            case "signals":
                needed = ["lag_months", "max_age_months"]
                needed = needed[1:] if "release_date" in entry.get("columns", ()) else needed
            case "macro":
                needed = ["lag_months"]
        remaining |= {setting: _QUESTIONS[setting] for setting in needed if setting not in entry}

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
            self._seen = _first_rows(self._tables[0])
        return self._seen[str(self._source.place(column))]

    def _numbers(self, column: str) -> pl.Series:
        """Empty for a column with faults, which reading will report."""
        cells, entry = self._cells(column), self._source.entry
        with suppress(BadCellError):
            mark = entry.decimal_mark or (find_decimal_mark([cells], ".") if cells.dtype == pl.String else ".")
            return finite(parse_numbers(cells, mark, True, False, entry.missing)).drop_nulls()
        return pl.Series(dtype=pl.Float64)

    def _written(self, column: str) -> str:
        return self._tables[0].header[self._source.place(column)]

    def _map(self, role: str, column: str, reason: str) -> None:
        self._entry["columns"] = {**self._entry.get("columns", {}), role: self._written(column)}
        self._note(f"{self._written(column)} is taken for the {role} column, since {reason}")

    def _ask_column(self, role: str, question: str, candidates: Sequence[str]) -> None:
        choices = listing(map(self._written, candidates or self._unused()))
        self._draft.remaining[f"columns.{role}"] = f"{question}: {choices}?"

    def _note(self, text: str) -> None:
        self._draft.notes.append(f"In {self._name}, {text}.")


def _first_rows(table: Table) -> dict[str, pl.Series]:
    blocks, cells = [], 0
    with blaming(table.name, table.is_file):
        for block in table.blocks(dict.fromkeys(range(len(table.header)), pl.String)):
            blocks.append(block)
            if (cells := cells + block.height * block.width) >= _CELLS_SEEN:
                break
        if not cells:
            raise no_rows_error(table.name)
        return pl.concat(blocks, how="diagonal_relaxed").to_dict()
