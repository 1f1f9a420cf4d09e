"""A table with a row for each stock, date and variable, as melting a panel leaves it."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import polars as pl

from premia_schemas.errors import InputError
from premia_schemas.input_settings import InputFile
from premia_sources.column_names import USUAL_NAMES, bare_name, is_unnamed
from premia_sources.containers.table import LINE, ColumnTypes, Table, TableView, even_blocks, without_blank_rows

_NAMES = ("variable", "characteristic", "feature", "signalname", "signal", "field", "item", "name")
_FEWEST_NAMES_A_ROW = 1.5
_REPEATS = "lines that repeat another"


def with_a_column_a_name(table: Table, entry: InputFile) -> Table:
    """The table itself, unless its stocks have several names on a date. A firm's name beside its `value` is one."""
    mapped = {role: bare_name(column) for role, column in entry.columns.items()}
    spoken_for = {*mapped.values(), *map(bare_name, entry.ignore)}
    places = {bare_name(column): place for place, column in enumerate(table.header)}

    def first(names: Sequence[str]) -> int | None:
        return next((places[name] for name in names if name in places), None)

    keys = [first([mapped[role]] if role in mapped else USUAL_NAMES[role]) for role in ("stock", "date")]
    others = [first([name for name in names if name not in spoken_for]) for names in (_NAMES, ["value"])]
    found = [place for place in (*keys, *others) if place is not None]
    if len(found) < 4:
        return table
    stock, date, name, value = found
    rows = _whole(table, dict.fromkeys((stock, date, name), pl.String)).drop(LINE)
    if rows.is_empty() or rows.n_unique() < _FEWEST_NAMES_A_ROW * rows.drop(str(name)).n_unique():
        return table
    return _PivotedTable(table, name, value, rows[str(name)].cast(pl.String).drop_nulls().unique().sort().to_list())


def _whole(table: Table, types: ColumnTypes) -> pl.DataFrame:
    blocks = list(map(without_blank_rows, even_blocks(table, types)))
    return pl.concat(blocks, how="diagonal_relaxed") if blocks else pl.DataFrame(schema={LINE: pl.UInt32})


class _PivotedTable(TableView):
    """The other columns, and then one for each name. It is held whole, since a row's values may lie far apart."""

    def __init__(self, long: Table, name: int, value: int, names: list[str]) -> None:
        kept = [place for place, text in enumerate(long.header) if place not in (name, value) and not is_unnamed(text)]
        super().__init__(long, [*(long.header[place] for place in kept), *names])
        self.row_word = f"for the stock and date of {long.row_word}"
        self._kept, self._name, self._value, self._names = kept, name, value, names

    def blocks(self, types: ColumnTypes) -> Iterator[pl.DataFrame]:
        yield self._rows.select(LINE, *map(str, types))

    @cached_property
    def _rows(self) -> pl.DataFrame:
        keys, name, value = list(map(str, self._kept)), str(self._name), str(self._value)
        lines = _whole(self._table, dict.fromkeys((*self._kept, self._name, self._value), pl.String))
        for line in lines[LINE].filter(lines[name].is_null()).head(1):
            raise InputError(f"{self._at(line)}: {self._table.header[self._name]} is empty. Fill it in.")
        distinct = lines.cast({name: pl.String}).unique([*keys, name, value], keep="first", maintain_order=True)
        if distinct.height < lines.height:
            self.passed_over.add(_REPEATS)
        for line, text in distinct.filter(~pl.struct(*keys, name).is_first_distinct()).select(LINE, name).iter_rows():
            raise InputError(f"{self._at(line)}: the stock already has another {text} on this date. Remove one.")
        places = {text: str(place) for place, text in enumerate(self._names, len(keys))}
        cells = distinct.select(
            pl.col(LINE).min().over(keys),
            *(pl.col(key).alias(str(place)) for place, key in enumerate(keys)),
            NAME=pl.col(name).replace_strict(places),
            VALUE=value,
        )
        return cells.pivot("NAME", values="VALUE", maintain_order=True)

    def _at(self, line: int) -> str:
        return f"{self.name}, {self._table.row_word} {line}"
