"""Finds the row of column names beneath any titles and notes."""

import re
from collections.abc import Collection, Sequence
from statistics import median_high
from typing import NamedTuple

from premia_schemas.input_settings import InputFile
from premia_sources.column_names import USUAL_NAMES, bare_name
from premia_sources.containers.two_levels import paired_names

ROWS_SEARCHED = 200
_ROWS_COMPARED = 3
_DATE_LIKE = re.compile(r"\s*(\d{6}|\d{8}|\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}.*|\d{4}-\d\d)\s*")

Row = Sequence[str]


class Header(NamedTuple):
    names: Row
    rows: range
    is_familiar: bool
    """Whether a known name marked it, rather than its width."""


def read_header(rows: Sequence[Row], keys: Collection[str]) -> Header:
    filled = [place for place, row in enumerate(rows) if width(row)]
    for first, second, third in zip(filled, filled[1:], filled[2:], strict=False):
        if width(rows[third]) == 1 and (names := paired_names(rows[first], rows[second], rows[third][0])):
            return Header(names, range(first, third + 1), is_familiar=True)
    found = _first_familiar_row(rows, filled, keys)
    place = _first_full_row(rows) if found is None else found
    return Header(rows[place], range(place, place + 1), is_familiar=found is not None)


def key_names(entry: InputFile) -> set[str]:
    """Names that mark a row as the header. Goyal's other frequencies are there to be refused by name."""
    mapped = map(bare_name, entry.columns.values())
    return {*USUAL_NAMES["stock"], *USUAL_NAMES["date"], "yyyyq", "yyyy", "dlycaldt", *mapped}


def width(row: Row) -> int:
    """The number of cells up to the last one that is filled."""
    return next((place for place in range(len(row), 0, -1) if row[place - 1].strip()), 0)


def _first_familiar_row(rows: Sequence[Row], filled: Sequence[int], keys: Collection[str]) -> int | None:
    """The first row that names a key column, or that leaves a column of dates unnamed as French does."""
    named = []
    for rank, place in enumerate(filled):
        row, below = rows[place], [rows[later] for later in filled[rank + 1 : rank + 1 + _ROWS_COMPARED]]
        if width(row) < 2:
            continue
        heads_dates = not row[0].strip() and below and _DATE_LIKE.fullmatch(below[0][0])
        if heads_dates or any(bare_name(cell) in keys for cell in row):
            # A title such as "Date, 5 May 2024" names a key too, but is narrower than the table.
            if all(width(row) >= width(other) for other in below):
                return place
            named.append(place)
    return max(named, key=lambda place: width(rows[place]), default=None)


def _first_full_row(rows: Sequence[Row]) -> int:
    """The header, where no name is familiar: titles are narrower than most rows, and it is not."""
    widths = [width(row) for row in rows]
    usual = median_high([count for count in widths if count] or [0])
    return next(place for place, count in enumerate(widths) if count >= usual)


def count_words(row: Row) -> int:
    return sum(cell.strip()[:1].isalpha() for cell in row)
