"""Columns named on two levels, a field and a ticker, as yfinance gives them and pandas saves them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import polars as pl

from premia_sources.column_names import USUAL_NAMES, bare_name
from premia_sources.containers.table import LINE, MISFIT_WIDTH, ColumnTypes, Table

# How pandas names such a column in Parquet. Headers of three rows are brought to the same form.
_PAIR = re.compile(r"\('(.+)', '(.+)'\)")
_CLOSES = {*USUAL_NAMES["close"], *USUAL_NAMES["adjusted_close"]}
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
    others = [place for place, name in enumerate(table.header) if name and place not in pairs]
    for level in (0, 1) if len(others) == 1 else ():
        if any(bare_name(pair[level]) in _CLOSES for pair in pairs.values()):
            places: dict[str, dict[str, int]] = defaultdict(dict)
            for place, pair in pairs.items():
                places[pair[1 - level]][pair[level]] = place
            return _LongTable(table, others[0], places)
    return table


class _LongTable(Table):
    """A row for each date and ticker that has any value."""

    def __init__(self, wide: Table, date_place: int, places: dict[str, dict[str, int]]) -> None:
        fields = dict.fromkeys(field for by_field in places.values() for field in by_field)
        super().__init__(wide.name, [wide.header[date_place], "Ticker", *fields])
        self.row_word, self.separator = wide.row_word, wide.separator
        self._wide, self._date_place, self._places = wide, date_place, places

    def blocks(self, types: ColumnTypes) -> Iterator[pl.DataFrame]:
        fields = {place: self.header[place] for place in types if place > _TICKER}
        wide_places = {
            ticker: {place: by_field[field] for place, field in fields.items() if field in by_field}
            for ticker, by_field in self._places.items()
        }
        wide_types = {wide: types[place] for own in wide_places.values() for place, wide in own.items()}
        for block in self._wide.blocks({self._date_place: pl.String} | wide_types):
            shared = {name: block[name] for name in (LINE, MISFIT_WIDTH) if name in block.columns}
            shared[str(_DATE)] = block[str(self._date_place)]
            parts = [
                pl.DataFrame(
                    shared | {str(_TICKER): ticker} | {str(place): block[str(wide)] for place, wide in own.items()}
                )
                for ticker, own in wide_places.items()
            ]
            has_value = pl.any_horizontal(pl.exclude(LINE, str(_DATE), str(_TICKER)).is_not_null())
            yield pl.concat(parts, how="diagonal_relaxed").filter(has_value)
