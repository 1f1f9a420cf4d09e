"""Excel workbooks, old and new."""

import fnmatch
import re
import struct
import zipfile
from collections.abc import Collection, Iterator
from functools import reduce
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

import fastexcel
import polars as pl

from premia_schemas.errors import EntryError, InputError
from premia_sources.column_names import CLOSE_NAMES, USUAL_NAMES, bare_name, plain_name
from premia_sources.containers import limits
from premia_sources.containers.header import LABELS, NOTES, ROWS_SEARCHED, Header, count_note_rows, read_header
from premia_sources.containers.table import ColumnTypes, Table, numbered
from premia_sources.containers.typed import readable
from premia_sources.messages import IN_ENTRY, listing

# A cell that closes at once has a format and no value, and takes no room.
_FILLED_CELL = re.compile(rb"""[<:]c\s[^>]*?\br=["']([A-Za-z]+)(\d+)[^>]*(?<!/)>""")
_BINARY_EXTENT = re.compile(rb"\x94\x01\x10(.{16})", re.DOTALL)
# Fewer sheets of prices are likelier to be the same stocks by day, week and month.
_FEWEST_TICKERS = 5
_STRAY_ADVICE = "Delete any stray cell outside the table, or save the table as CSV."


def sheet_tables(
    name: str, content: Path | bytes, keys: Collection[str], sheet: str | None, by_ticker: bool
) -> list[Table]:
    """The one sheet that has a table. Or, if they may be `by_ticker`, every sheet as if it were a file in a folder."""
    _check_binary_extents(name, content)
    workbook = fastexcel.read_excel(content)
    candidates = _candidates(name, workbook.sheet_names, sheet)
    _check_extents(name, content, candidates)
    tops = {title: _load(workbook, title, "string", ROWS_SEARCHED).fill_null("").rows() for title in candidates}
    headers = {title: read_header(rows, keys) for title, rows in tops.items() if rows}
    if not headers:
        raise InputError(f"{name} is empty. Check that it is the file you meant.")
    with_table = [title for title, header in headers.items() if header.is_familiar]
    if by_ticker and len(with_table) >= _FEWEST_TICKERS and all(_is_one_stocks(headers[title]) for title in with_table):
        empty = Header([], range(1), is_familiar=False)
        return [_SheetTable(f"{name}/{title}", workbook, title, headers.get(title, empty)) for title in candidates]
    if len(with_table) > 1:
        raise EntryError(f"{name} has tables on the sheets {listing(with_table)}.", f"Set sheet {IN_ENTRY}.", "sheet")
    title = (with_table or list(headers))[0]
    return [_SheetTable(name, workbook, title, headers[title])]


def _is_one_stocks(header: Header) -> bool:
    names = set(map(bare_name, header.names))
    return names.isdisjoint(USUAL_NAMES["stock"]) and not names.isdisjoint(CLOSE_NAMES)


class _SheetTable(Table):
    def __init__(self, name: str, workbook: fastexcel.ExcelReader, sheet: str, header: Header) -> None:
        super().__init__(name, header.names)
        self._workbook, self._sheet, self._rows_above = workbook, sheet, header.rows.stop
        if header.has_labels:
            self.passed_over.add(LABELS)

    def blocks(self, types: ColumnTypes) -> Iterator[pl.DataFrame]:
        texts, numbers = _load(self._workbook, self._sheet, "string"), _load(self._workbook, self._sheet, "float")
        last_rows = texts.slice(self._rows_above).tail(ROWS_SEARCHED).fill_null("").reverse().iter_rows()
        if notes := count_note_rows(self.header, last_rows):
            self.passed_over.add(NOTES)
        columns = {}
        for place in types:
            text, number = texts.to_series(place), numbers.to_series(place)
            # Loaded as text, a numeric cell is rounded to nine decimals.
            was_rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
            columns[str(place)] = number.cast(pl.String).zip_with(was_rounded, text)
        yield numbered(pl.DataFrame(columns), 1)[self._rows_above : texts.height - notes]


def _candidates(name: str, titles: list[str], sheet: str | None) -> list[str]:
    chosen = [title for title in titles if plain_name(title) == plain_name(sheet or "monthly")]
    if sheet and not chosen:
        raise InputError(f"{name} has no sheet {sheet}. Set sheet to one of: {listing(titles)}.")
    return chosen or titles


def _load(workbook: fastexcel.ExcelReader, sheet: str, dtype: fastexcel.DType, rows: int | None = None) -> pl.DataFrame:
    loaded = workbook.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=rows, dtypes=dtype)
    batch, faults = loaded.to_arrow_with_errors()
    cells = pl.DataFrame(batch)
    # A formula's error would load as an empty cell. Only #N/A means that a value is missing.
    for fault in faults.errors if faults and dtype == "string" else ():
        if (error := re.search(r"Error\((\w+)\)", fault.detail)) and error[1] != "NA":
            cells[fault.offset_position] = f"#{error[1].upper()}!"
    return cells


def _check_extents(name: str, content: Path | bytes, sheets: Collection[str]) -> None:
    """A sheet is loaded as one full rectangle, so a lone cell far from the table could ask for any memory."""
    if not zipfile.is_zipfile(readable(content)):
        return
    with zipfile.ZipFile(readable(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return
        for title, member in _sheet_members(archive).items():
            if title not in sheets:
                continue
            with archive.open(member) as stream:
                filled, lowest, rightmost = _extent(stream)
            area = lowest[1] * rightmost[0]
            if area > min(limits.MAX_SHEET_CELLS, max(limits.ALWAYS_LOADED_CELLS, limits.MAX_EMPTINESS * filled)):
                far = " and ".join(dict.fromkeys(cell[2] for cell in (lowest, rightmost)))
                raise InputError(
                    f"{name}, sheet {title}, reaches to {far}: {area:,} cells, of which {filled:,} are filled. "
                    f"{_STRAY_ADVICE}"
                )


def _check_binary_extents(name: str, content: Path | bytes) -> None:
    """The same for .xlsb, where a sheet begins by stating its first and last row and column."""
    if not zipfile.is_zipfile(readable(content)):
        return
    with zipfile.ZipFile(readable(content)) as archive:
        for member in fnmatch.filter(archive.namelist(), "xl/worksheets/*.bin"):
            with archive.open(member) as stream:
                found = _BINARY_EXTENT.search(stream.read(1024))
            _, row, _, column = struct.unpack("<4I", found[1]) if found else (0, 0, 0, 0)
            if (row + 1) * (column + 1) > limits.MAX_SHEET_CELLS:
                raise InputError(f"{name} has a sheet of {row + 1:,} rows by {column + 1:,} columns. {_STRAY_ADVICE}")


def _sheet_members(archive: zipfile.ZipFile) -> dict[str, str]:
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    return {
        sheet.get("name", ""): "xl/" + targets[value].lstrip("/").removeprefix("xl/")
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        for key, value in sheet.items()
        if key.endswith("}id")
    }


_Cell = tuple[int, int, str]
"""Column, row and address."""


def _extent(sheet: IO[bytes]) -> tuple[int, _Cell, _Cell]:
    """The number of filled cells, the lowest of them and the one furthest right."""
    filled, rest = 0, b""
    lowest = rightmost = (1, 1, "A1")
    while chunk := sheet.read(limits.MIB):
        text, closing, rest = (rest + chunk).rpartition(b">")
        if cells := _FILLED_CELL.findall(text + closing):
            filled += len(cells)
            lowest = max(lowest, _cell(*max(cells, key=lambda cell: int(cell[1]))), key=lambda cell: cell[1])
            rightmost = max(rightmost, *(_cell(*cell) for cell in dict(cells).items()))
    return filled, lowest, rightmost


def _cell(letters: bytes, row: bytes) -> _Cell:
    column = reduce(lambda number, letter: 26 * number + letter - ord("@"), letters.upper(), 0)
    return column, int(row), (letters + row).decode()
