"""A table as an Excel workbook."""

import io
import math
import re
from datetime import date, datetime

import polars as pl
import xlsxwriter

from premia_schemas.errors import SettingsError

_LONGEST_TEXT = 32_767
_LONGEST_SHEET_NAME = 31
_FIRST_YEAR = 1900
_WIDTHS = (12, 50)


def workbook(table: pl.DataFrame, title: str, simulated: bool) -> bytes:
    """Each cell is written as its own type. The library's general `write` would make a formula of {=1+1}."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"constant_memory": True, "remove_timezone": True}) as book:
        sheet = book.add_worksheet(_sheet_name(title, " (simulated)" if simulated else ""))
        sheet.set_row(0, None, book.add_format({"bold": True, "bottom": 1}))
        days, times = (book.add_format({"num_format": shown}) for shown in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm"))
        for place, column in enumerate(table):
            sheet.set_column(place, place, _width(column))
            _write_text(sheet, 0, place, column.name)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, table.height, table.width - 1)
        for row, values in enumerate(table.iter_rows(), 1):
            for place, value in enumerate(values):
                if isinstance(value, bool):
                    sheet.write_boolean(row, place, value)
                elif isinstance(value, int | float) and math.isfinite(value):
                    sheet.write_number(row, place, value)
                elif isinstance(value, date) and value.year >= _FIRST_YEAR:
                    sheet.write_datetime(row, place, value, times if isinstance(value, datetime) else days)
                elif value is not None:
                    _write_text(sheet, row, place, str(value))
    return buffer.getvalue()


def _write_text(sheet: "xlsxwriter.worksheet.Worksheet", row: int, place: int, text: str) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # The library takes such text for markup of its own, and copies it into the file unescaped.
        sheet.write_rich_string(row, place, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, place, text)


def _sheet_name(title: str, suffix: str) -> str:
    return re.sub(r"[][:*?/\\']", " ", title)[: _LONGEST_SHEET_NAME - len(suffix)] + suffix


def _width(column: pl.Series) -> int:
    is_long = column.dtype in (pl.String, pl.Datetime)
    longest = int(column.cast(pl.String).str.len_chars().fill_null(0).to_numpy().max(initial=0)) if is_long else 0
    if longest > _LONGEST_TEXT:
        raise SettingsError(f"The column {column.name} has text longer than a cell can hold. Use .csv or .parquet.")
    return min(max(longest + 1, len(column.name) + 3, _WIDTHS[0]), _WIDTHS[1])
