"""Excel workbooks, old and new."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

import fastexcel
import polars as pl

from premia_schemas.errors import EntryError, InputError
from premia_sources.column_names import plain_name
from premia_sources.containers.header import ROWS_SEARCHED, read_header
from premia_sources.containers.table import ColumnTypes, Table, numbered
from premia_sources.wording import IN_ENTRY, listing


class SheetTable(Table):
    def __init__(self, name: str, content: Path | bytes, keys: Collection[str], sheet: str | None) -> None:
        self._workbook = fastexcel.read_excel(content)
        tops = {title: self._top_rows(title) for title in self._candidates(name, sheet)}
        headers = {title: read_header(rows, keys) for title, rows in tops.items() if rows}
        if not headers:
            raise InputError(f"{name} is empty. Check that it is the file you meant.")
        with_table = [title for title, header in headers.items() if header.is_familiar]
        if len(with_table) > 1:
            raise EntryError(
                f"{name} has tables on the sheets {listing(with_table)}.", f"Set sheet {IN_ENTRY}.", "sheet"
            )
        self._sheet = (with_table or list(headers))[0]
        self._rows_above = headers[self._sheet].rows.stop
        super().__init__(name, headers[self._sheet].names)

    def blocks(self, types: ColumnTypes) -> Iterator[pl.DataFrame]:
        texts, numbers = self._load(self._sheet, "string"), self._load(self._sheet, "float")
        columns = {}
        for place in types:
            text, number = texts.to_series(place), numbers.to_series(place)
            # Loaded as text, a numeric cell is rounded to nine decimals.
            was_rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
            columns[str(place)] = number.cast(pl.String).zip_with(was_rounded, text)
        yield numbered(pl.DataFrame(columns), 1).slice(self._rows_above)

    def _candidates(self, name: str, sheet: str | None) -> list[str]:
        titles = self._workbook.sheet_names
        chosen = [title for title in titles if plain_name(title) == plain_name(sheet or "monthly")]
        if sheet and not chosen:
            raise InputError(f"{name} has no sheet {sheet}. Set sheet to one of: {listing(titles)}.")
        return chosen or titles

    def _top_rows(self, sheet: str) -> list[list[str]]:
        return [[cell or "" for cell in row] for row in self._load(sheet, "string", ROWS_SEARCHED).rows()]

    def _load(self, sheet: str, dtype: fastexcel.DType, rows: int | None = None) -> pl.DataFrame:
        loaded = self._workbook.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=rows, dtypes=dtype)
        batch, faults = loaded.to_arrow_with_errors()
        cells = pl.DataFrame(batch)
        # A formula's error would load as an empty cell. Only #N/A means that a value is missing.
        for fault in faults.errors if faults and dtype == "string" else ():
            if (error := re.search(r"Error\((\w+)\)", fault.detail)) and error[1] != "NA":
                cells[fault.offset_position] = f"#{error[1].upper()}!"
        return cells
