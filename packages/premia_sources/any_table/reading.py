"""Reads any table, from a file or a frame, and sorts its columns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from premia_schemas.errors import InputError, SettingsError
from premia_sources.any_table import kinds
from premia_sources.any_table.opening import Cells, TableLike, advising_without_a_study, open_table, read_cells
from premia_sources.any_table.table import AnyTable, row_address
from premia_sources.any_table.totals import find_totals
from premia_sources.cells.bad_cell import BadCellError, Fault, refusal
from premia_sources.cells.numbers import find_decimal_mark
from premia_sources.messages import listing


def read_any_table(
    source: TableLike,
    *,
    label: str | None = None,
    time: str | None = None,
    ids: Sequence[str] = (),
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
) -> AnyTable:
    """Names match in any letter case. With `columns`, those alone are learnt from, whatever they look like."""
    named = [name for name in (label, time, *ids, *(columns or ()), *ignore) if name is not None]
    with advising_without_a_study():
        cells = read_cells(open_table(source, named, sheet, encoding))
        found = {name: cells.find(name) for name in named}
        spelled = [found[name] for name in named]
        if twice := [name for name in spelled if spelled.count(name) > 1]:
            raise SettingsError(f"The column {twice[0]} is named twice. Give each column one use.")
        left_out = {found[name] for name in ignore}
        for name, column in cells.columns.items():
            if name not in left_out and (column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary)):
                raise InputError(f"{cells.table.name}, column {name}: not numbers or text. Leave it out with --ignore.")
        return _sorted(
            cells,
            None if label is None else found[label],
            None if time is None else found[time],
            [found[name] for name in ids],
            None if columns is None else [found[name] for name in columns],
            [name for name in cells.columns if name not in spelled],
        )


def _sorted(
    cells: Cells, label: str | None, time: str | None, ids: list[str], chosen: list[str] | None, rest: list[str]
) -> AnyTable:
    guessed = [name for name in rest if name in cells.unnamed or kinds.is_named_as_identifier(name)]
    candidates = [name for name in rest if name not in guessed] if chosen is None else chosen
    mark = _decimal_mark(cells, candidates)
    notes = [f"Passed over: {rows}." for rows in sorted(cells.table.passed_over)]
    if totals := find_totals(cells.columns, candidates, mark):
        lines = listing(map(str, cells.lines.gather(totals)))
        notes.append(f"Left out, as totals or averages of the other rows: {cells.lines.name} {lines}.")
        cells = cells.without(totals)
    numbers: list[pl.Series] = []
    texts: list[pl.Series] = []
    faults: dict[str, Fault] = {}
    for name in candidates:
        column = cells.columns[name]
        try:
            values, codes = kinds.as_numbers(column, mark)
        except BadCellError as bad:
            faults[name] = _located(bad, cells, [name])
            continue
        if values is None:
            values = kinds.as_text(column)
        if chosen is None and (column.dtype.is_temporal() or kinds.tells_rows_apart(values)):
            guessed.append(name)
            continue
        if values.dtype == pl.String:
            texts.append(kinds.as_codes(values))
        else:
            numbers.append(values)
        if codes:
            notes.append(f"Read as missing in {name}: {listing(codes)}.")
    if faults:
        advice = f"Correct or empty such cells, or leave out {listing(faults, len(faults))} with --ignore."
        raise InputError(f"{refusal([Fault(fault.problem) for fault in faults.values()])} {advice}")
    if guessed and chosen is None:
        notes.insert(0, f"Taken for identifiers or dates, and not learnt from: {listing(guessed)}.")
    return AnyTable(
        name=cells.table.name,
        lines=cells.lines,
        numbers=pl.DataFrame(numbers),
        texts=pl.DataFrame(texts),
        ids=pl.DataFrame([cells.columns[name] for name in (*ids, *sorted(guessed, key=rest.index))]),
        label=None if label is None else kinds.as_codes(cells.columns[label]),
        time=None if time is None else _times(cells, time, mark),
        notes=tuple(notes),
    )


def _decimal_mark(cells: Cells, names: list[str]) -> str:
    if cells.table.separator is None:
        return "."
    with _locating(cells, names):
        default = "." if cells.table.separator == "," else None
        return find_decimal_mark((cells.columns[name] for name in names), default)


def _times(cells: Cells, name: str, decimal_mark: str) -> pl.Series:
    with _locating(cells, [name]):
        times = kinds.as_times(cells.columns[name], decimal_mark)
    if times.has_nulls():
        row = times.is_null().arg_true()[0]
        place = row_address(cells.table.name, cells.lines, name, row)
        raise InputError(f"{place}: no time. Fill it in, or remove the row.")
    return times


@contextmanager
def _locating(cells: Cells, names: list[str]) -> Iterator[None]:
    try:
        yield
    except BadCellError as bad:
        raise refusal([_located(bad, cells, names)]) from None


def _located(bad: BadCellError, cells: Cells, names: list[str]) -> Fault:
    name, row = next(
        (name, row)
        for name in names
        for row in (cells.columns[name].cast(pl.String).str.strip_chars() == bad.text.strip()).arg_true()
    )
    return bad.fault(row_address(cells.table.name, cells.lines, name, row))
