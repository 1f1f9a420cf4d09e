"""Reads chosen columns of a table as numbers and labels, a block at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from premia_sources.cells.bad_cell import BadCellError
from premia_sources.cells.numbers import find_decimal_mark, finite, parse_numbers
from premia_sources.containers.table import LINE, ColumnTypes, Table
from premia_sources.odd_rows import check_widths, up_to_text, without_blank_rows

_RUN_ROWS = 2**15
_RUN_CELLS = 2**22


@dataclass(frozen=True)
class Number:
    place: int
    dtype: type[pl.DataType] = pl.Float64
    letters_are_missing: bool = False
    in_percent: bool = False


@dataclass(frozen=True)
class Label:
    """A column of few distinct values. They are parsed together, once each, after the file is read."""

    place: int
    dtype: type[pl.DataType]
    parse: Callable[[Sequence[str]], Sequence[object]]


Field = Number | Label


def cell_address(table: Table, place: int, line: int) -> str:
    return f"{table.name}, column {table.header[place] or place + 1}, {table.row_word} {line}"


def read_fields(
    table: Table, fields: Mapping[str, Field], decimal_mark: str | None, ends_at_text: bool
) -> list[pl.DataFrame]:
    """Blocks of `LINE` and the fields. With `ends_at_text`, the first row without a number ends the table."""
    numbers = {name: field for name, field in fields.items() if isinstance(field, Number)}
    labels = {name: field for name, field in fields.items() if isinstance(field, Label)}
    mark = decimal_mark or _decimal_mark(table, [field.place for field in numbers.values()])
    types = _types_to_ask(fields, numbers_as_text=mark != "." or ends_at_text)
    categories = {name: pl.Categories.random() for name in labels}
    blocks = []
    runs = _in_long_runs(table.blocks(types))
    for cells in up_to_text(runs) if ends_at_text else runs:
        check_widths(table, cells)
        cells = without_blank_rows(cells)
        columns = {LINE: cells[LINE]}
        for name, label in labels.items():
            columns[name] = cells[str(label.place)].cast(pl.String).cast(pl.Categorical(categories[name]))
        for name, number in numbers.items():
            columns[name] = _numbers(table, cells, number, mark)
        if cells.height:
            blocks.append(pl.DataFrame(columns))

    meanings = {}
    for name, label in labels.items():
        with _locating(table, {name: label.place}, lambda: iter(blocks)):
            texts = categories[name].to_series().to_list()
            meanings[name] = pl.Series(name, label.parse(texts), label.dtype)
    for place, block in enumerate(blocks):
        decoded = {name: values.gather(block[name].to_physical()) for name, values in meanings.items()}
        blocks[place] = pl.DataFrame(block.to_dict() | decoded)
    return blocks


def _types_to_ask(fields: Mapping[str, Field], numbers_as_text: bool) -> ColumnTypes:
    types: dict[int, type[pl.DataType]] = {}
    for field in fields.values():
        is_text = isinstance(field, Label) or numbers_as_text or field.letters_are_missing
        # A column that serves two fields is read in the form that loses nothing.
        wishes = (types.get(field.place), pl.String if is_text else field.dtype)
        types[field.place] = next(dtype for dtype in (pl.String, pl.Float64, pl.Float32) if dtype in wishes)
    return types


def _decimal_mark(table: Table, places: Sequence[int]) -> str:
    if table.separator is None or not places:
        return "."

    def blocks() -> Iterator[pl.DataFrame]:
        return table.blocks(dict.fromkeys(places, pl.String))

    with _locating(table, {str(place): place for place in places}, blocks):
        columns = (block[str(place)] for block in blocks() for place in places)
        return find_decimal_mark(columns, default="." if table.separator == "," else None)


def _numbers(table: Table, cells: pl.DataFrame, number: Number, mark: str) -> pl.Series:
    name = str(number.place)
    with _locating(table, {name: number.place}, lambda: iter([cells])):
        values = parse_numbers(cells[name], mark, number.letters_are_missing, number.in_percent)
    return finite(values if values.dtype == number.dtype else values.cast(number.dtype))


@contextmanager
def _locating(table: Table, places: Mapping[str, int], blocks: Callable[[], Iterator[pl.DataFrame]]) -> Iterator[None]:
    """Turns a parser's objection into an error that says where the cell is."""
    try:
        yield
    except BadCellError as bad:
        place, line = next(
            (place, line)
            for block in blocks()
            for name, place in places.items()
            for line in block[LINE].filter(block[name].cast(pl.String) == bad.text)
        )
        raise bad.at(cell_address(table, place, line)) from None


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
