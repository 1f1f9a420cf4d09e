"""Columns named on two levels, a field and a ticker, as yfinance and quantmod give them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import polars as pl

from premia_sources.column_names import CLOSE_NAMES, USUAL_NAMES, bare_name
from premia_sources.containers.table import LINE, MISFIT_WIDTH, ColumnTypes, Table, TableView

# How pandas names such a column in Parquet. Headers of three rows are brought to the same form.
_PAIR = re.compile(r"\('(.+)', '(.+)'\)")
_FIELDS = {"open", *CLOSE_NAMES, *(name for role in ("high", "low", "volume", "shares") for name in USUAL_NAMES[role])}
_JOINT = re.compile(r"[._ ]")
# What one stock's file may put beside a field's name, where a ticker would stand.
_QUALIFIER = re.compile(r"(un|non|split)?adj(usted)?|raw|traded|prev(ious)?|[hq]fq|px|last|bid|ask|usd|local")
_DATE, _TICKER = 0, 1


def paired_names(upper: Sequence[str], lower: Sequence[str], index: str) -> list[str] | None:
    """The columns' names, if the rows are the two levels. `index` is the lone cell of the row beneath them."""
    pairs = [(first.strip(), second.strip()) for first, second in zip(upper[1:], lower[1:], strict=False)]
    if len(upper) != len(lower) or not pairs or not all(pairs[0]) or bare_name(index) not in USUAL_NAMES["date"]:
        return None
    names, outer = [index], ""
    for first, second in pairs:
        # A workbook merges the upper level's equal cells.
        outer = first or outer
        names.append(f"('{outer}', '{second}')" if second else "")
    return names


def as_long_table(table: Table) -> Table:
    """The table itself, unless it is a column of dates beside such columns."""
    pairs = {place: match.groups() for place, name in enumerate(table.header) if (match := _PAIR.fullmatch(name))}
    pairs = pairs or _joined_pairs(table.header)
    others = [place for place, name in enumerate(table.header) if name and place not in pairs]
    if pairs and not others and not table.header[0]:
        others = [0]
    for level in (0, 1) if len(others) == 1 else ():
        if any(bare_name(pair[level]) in CLOSE_NAMES for pair in pairs.values()):
            places: dict[str, dict[str, int]] = defaultdict(dict)
            for place, pair in pairs.items():
                places[pair[1 - level]][pair[level]] = place
            return _LongTable(table, others[0], places)
    return table


def _joined_pairs(header: Sequence[str]) -> dict[int, tuple[str, ...]]:
    """Field and ticker for names such as `AAPL.Close` or `Adj Close_AAPL`, if all but the first are such."""
    for field_first in (False, True):
        found = [_field_and_ticker(name, field_first) for name in header[1:]]
        pairs: dict[int, tuple[str, ...]] = {place: pair for place, pair in enumerate(found, start=1) if pair}
        with_close = {ticker for field, ticker in pairs.values() if bare_name(field) in CLOSE_NAMES}
        if all(found) and with_close == {ticker for _, ticker in pairs.values()}:
            return pairs
    return {}


def _field_and_ticker(name: str, field_first: bool) -> tuple[str, str] | None:
    halves = [(name[: joint.start()], name[joint.end() :]) for joint in _JOINT.finditer(name)]
    # The longest field first, or `AAPL.Adj.Close` would be the close of AAPL.Adj.
    for field, ticker in reversed(halves) if field_first else ((after, before) for before, after in halves):
        if bare_name(field) in _FIELDS and bare_name(name) not in _FIELDS:
            return None if not ticker or _QUALIFIER.fullmatch(bare_name(ticker)) else (field, ticker)
    return None


class _LongTable(TableView):
    """A row for each date and ticker that has any value."""

    def __init__(self, wide: Table, date_place: int, places: dict[str, dict[str, int]]) -> None:
        date = wide.header[date_place]
        fields = dict.fromkeys(field for by_field in places.values() for field in by_field)
        super().__init__(wide, ["Date" if bare_name(date) in ("", "index") else date, "Ticker", *fields])
        self._date_place, self._places = date_place, places

    def blocks(self, types: ColumnTypes) -> Iterator[pl.DataFrame]:
        fields = {place: self.header[place] for place in types if place > _TICKER}
        wide_places = {
            ticker: {place: by_field[field] for place, field in fields.items() if field in by_field}
            for ticker, by_field in self._places.items()
        }
        wide_types = {wide: types[place] for places in wide_places.values() for place, wide in places.items()}
        for block in self._table.blocks({self._date_place: pl.String} | wide_types):
            shared = {name: block[name] for name in (LINE, MISFIT_WIDTH) if name in block.columns}
            shared[str(_DATE)] = block[str(self._date_place)]
            parts = [
                pl.DataFrame(
                    shared | {str(_TICKER): ticker} | {str(place): block[str(wide)] for place, wide in places.items()}
                )
                for ticker, places in wide_places.items()
            ]
            has_value = pl.any_horizontal(pl.exclude(LINE, str(_DATE), str(_TICKER)).is_not_null())
            yield pl.concat(parts, how="diagonal_relaxed").filter(has_value)
