"""Reads chosen columns of a table as numbers and labels, a block at a time, and gathers all their faults."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from premia_schemas.input_settings import InputFile
from premia_sources.cells.bad_cell import BadCellError, Fault
from premia_sources.cells.codes import plain_code
from premia_sources.cells.numbers import NotNumbersError, code_words, find_decimal_mark, finite, parse_numbers
from premia_sources.containers.table import LINE, MISFIT_WIDTH, ColumnTypes, Table, width_problem, without_blank_rows
from premia_sources.messages import IN_ENTRY

_RUN_ROWS = 2**17
_RUN_CELLS = 2**22
# A column of numbers with more distinct words than this does not just have codes for missing.
_MOST_CODES = 8
# Leaving one of these out would change the returns, so that is never advised.
_RETURNS = ("ret", "close", "adjusted_close", "dlret")


@dataclass(frozen=True)
class Number:
    place: int
    dtype: type[pl.DataType] = pl.Float64
    letters_are_missing: bool = False
    in_percent: bool = False
    is_log_return: bool = False
    is_optional: bool = False
    """Read only in case it is of use, so that a cell that is no number is no fault."""


@dataclass(frozen=True)
class Label:
    """A column of few distinct values. They are parsed together, once each, after the file is read."""

    place: int
    dtype: type[pl.DataType] | pl.DataType
    parse: Callable[[Sequence[str]], Sequence[object]]


Field = Number | Label


def cell_address(table: Table, place: int, line: int) -> str:
    return f"{table.name}, column {table.header[place] or place + 1}, {table.row_word} {line}"


@dataclass
class _BadColumn:
    """A column of numbers with cells that are none."""

    first: Fault
    words: dict[str, None] = field(default_factory=dict)


class FieldReader:
    """After `read`, `faults` has the first fault of every column. The blocks are of no use if there is any."""

    def __init__(self, table: Table, fields: Mapping[str, Field], entry: InputFile) -> None:
        self._table, self._entry, self._fields = table, entry, fields
        self._numbers = {name: field for name, field in fields.items() if isinstance(field, Number)}
        self._labels = {name: field for name, field in fields.items() if isinstance(field, Label)}
        self._bad: dict[str, _BadColumn] = {}
        self._with_numbers: set[str] = set()
        self.faults: list[Fault] = []

    def read(self, ends_at_text: bool) -> list[pl.DataFrame]:
        """Blocks of `LINE` and the fields. With `ends_at_text`, the first row without a number ends the table."""
        mark = self._entry.decimal_mark or self._decimal_mark()
        types = _types_to_ask(self._fields, numbers_as_text=mark != "." or ends_at_text)
        categories = {name: pl.Categories.random() for name in self._labels}
        blocks, misfit = [], None
        runs = _in_long_runs(self._table.blocks(types))
        for cells in _up_to_text(runs) if ends_at_text else runs:
            if problem := width_problem(self._table, cells):
                misfit, cells = misfit or problem, cells.filter(pl.col(MISFIT_WIDTH).is_null())
            cells = without_blank_rows(cells)
            columns = {LINE: cells[LINE]}
            for name, label in self._labels.items():
                columns[name] = _coded(cells[str(label.place)], categories[name])
            numbers = {name: values for name in self._numbers if (values := self._parse(name, cells, mark)) is not None}
            if cells.height:
                blocks.append(pl.DataFrame(columns if self._bad else columns | numbers))
        if misfit:
            self.faults.append(Fault(misfit))

        meanings = {name: self._meanings(name, categories[name], blocks) for name in self._labels}
        self.faults += self._number_faults()
        for place, block in enumerate(blocks):
            columns = block.to_dict()
            for name, values in meanings.items():
                codes = columns.pop(name).to_physical()
                columns |= {} if values is None else {name: values.gather(codes)}
            blocks[place] = pl.DataFrame({name: columns[name] for name in block.columns if name in columns})
        return blocks

    def _decimal_mark(self) -> str:
        places = [number.place for number in self._numbers.values() if not number.is_optional]
        if self._table.separator is None or not places:
            return "."

        def blocks() -> Iterator[pl.DataFrame]:
            return self._table.blocks(dict.fromkeys(places, pl.String))

        try:
            columns = (block[str(place)] for block in blocks() for place in places)
            return find_decimal_mark(columns, default="." if self._table.separator == "," else None)
        except BadCellError as bad:
            self.faults.append(self._located(bad, {str(place): place for place in places}, blocks()))
            return "."

    def _parse(self, name: str, cells: pl.DataFrame, mark: str) -> pl.Series | None:
        number = self._numbers[name]
        column = cells[str(number.place)]
        try:
            values = parse_numbers(column, mark, number.letters_are_missing, number.in_percent, self._entry.missing)
        except BadCellError as bad:
            if number.is_optional:
                return finite(column.cast(pl.String).cast(number.dtype, strict=False))
            if name not in self._bad:
                self._bad[name] = _BadColumn(self._located(bad, {column.name: number.place}, [cells]))
            if isinstance(bad, NotNumbersError) and len(self._bad[name].words) <= _MOST_CODES:
                words = bad.refused.str.strip_chars().unique(maintain_order=True)
                self._bad[name].words |= dict.fromkeys(words.head(_MOST_CODES + 1))
                self._with_numbers |= {name} if bad.numbers else set()
            return None
        if values.count():
            self._with_numbers.add(name)
        values = values if values.dtype == number.dtype else values.cast(number.dtype)
        return finite(values.exp() - 1 if number.is_log_return else values)

    def _meanings(self, name: str, categories: pl.Categories, blocks: Sequence[pl.DataFrame]) -> pl.Series | None:
        label, texts = self._labels[name], categories.to_series().to_list()
        # A code for missing may also be a ticker.
        codes = set() if name == "stock" else set(code_words(self._entry.missing))
        present = [text for text in texts if plain_code(text).lower() not in codes] if codes else texts
        try:
            parsed = dict(zip(present, label.parse(present), strict=True))
        except BadCellError as bad:
            self.faults.append(self._located(bad, {name: label.place}, blocks))
            return None
        return pl.Series(name, [parsed.get(text) for text in texts], label.dtype)

    def _number_faults(self) -> list[Fault]:
        """Words among numbers may be codes for missing. A column of little else is text, to be left out."""
        unexplained = {name: bad for name, bad in self._bad.items() if not bad.first.setting}
        coded = [
            name for name, bad in unexplained.items() if name in self._with_numbers and len(bad.words) <= _MOST_CODES
        ]
        text = [name for name in unexplained if name not in coded and name not in _RETURNS]
        codes = [*self._entry.missing, *dict.fromkeys(word for name in coded for word in self._bad[name].words)]
        ignored = [*self._entry.ignore, *dict.fromkeys(self._table.header[self._numbers[name].place] for name in text)]
        faults = []
        for name, bad in self._bad.items():
            if name in coded:
                advice = f"Correct such cells, or if they stand for no value, set missing = {_toml(codes)} {IN_ENTRY}."
                faults.append(Fault(bad.first.problem, advice, "missing"))
            elif name in text:
                advice = f"To leave text unread, set ignore = {_toml(ignored)} {IN_ENTRY}."
                faults.append(Fault(bad.first.problem, advice, "ignore"))
            elif name in unexplained:
                faults.append(Fault(f"{bad.first.problem} Write the column as plain numbers."))
            else:
                faults.append(bad.first)
        return faults

    def _located(self, bad: BadCellError, places: Mapping[str, int], blocks: Iterable[pl.DataFrame]) -> Fault:
        place, line = next(
            (place, line)
            for block in blocks
            for name, place in places.items()
            for line in block[LINE].filter(block[name].cast(pl.String) == bad.text)
        )
        return bad.fault(cell_address(self._table, place, line))


def _toml(values: Sequence[str | float]) -> str:
    return json.dumps(values, ensure_ascii=False)


def _coded(cells: pl.Series, categories: pl.Categories) -> pl.Series:
    dtype = pl.Categorical(categories)
    if not (cells.dtype.is_temporal() or cells.dtype.is_numeric()) or not cells.count():
        return cells.cast(pl.String).cast(dtype)
    # Writing out a date or a number is slow, and a column has few distinct ones.
    distinct = cells.drop_nulls().unique(maintain_order=True)
    return cells.replace_strict(distinct, distinct.cast(pl.String).cast(dtype), return_dtype=dtype)


def _types_to_ask(fields: Mapping[str, Field], numbers_as_text: bool) -> ColumnTypes:
    types: dict[int, type[pl.DataType]] = {}
    for wanted in fields.values():
        is_text = isinstance(wanted, Label) or numbers_as_text or wanted.letters_are_missing
        # A column that serves two fields is read in the form that loses nothing.
        wishes = (types.get(wanted.place), pl.String if is_text else wanted.dtype)
        types[wanted.place] = next(dtype for dtype in (pl.String, pl.Float64, pl.Float32) if dtype in wishes)
    return types


def _up_to_text(blocks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    for block in blocks:
        block = without_blank_rows(block)
        cells = pl.exclude(LINE, MISFIT_WIDTH).cast(pl.String)
        has_number = pl.any_horizontal(cells.str.contains(r"^\s*-?\d[\d\s.,/:%-]*$").fill_null(False))
        end = block.select(has_number).to_series().index_of(False)
        yield block[:end]
        if end is not None:
            return


def _in_long_runs(blocks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Joins small blocks: each costs the same handling, and small arrays waste a fifth of their memory."""
    run: list[pl.DataFrame] = []
    for block in blocks:
        rows = sum(part.height for part in run)
        if run and (rows >= _RUN_ROWS or rows * block.width >= _RUN_CELLS or block.schema != run[0].schema):
            joined, run = pl.concat(run).rechunk(), []
            yield joined
        run.append(block)
    if run:
        yield pl.concat(run).rechunk()
