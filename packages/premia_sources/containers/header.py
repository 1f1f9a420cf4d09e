"""Finds a table among the rows around it: titles above its names, labels under them, and notes at its end."""

import re
from collections.abc import Collection, Iterable, Sequence
from statistics import median_high
from typing import NamedTuple

from premia_schemas.input_settings import InputFile
from premia_sources.cells.dates import is_date
from premia_sources.cells.numbers import NO_NUMBER_WORDS
from premia_sources.column_names import USUAL_NAMES, bare_name
from premia_sources.containers.two_levels import paired_names

ROWS_SEARCHED = 200
_ROWS_COMPARED = 3
_MOST_LABEL_ROWS = 6
_FIGURE = re.compile(r"\W*\d[\d\W]*(e[-+]?\d+|[kmbtx])?\W*", re.IGNORECASE)
_NOTE = re.compile(r"\s*([#*©`]|(sources?|notes?|copyright|disclaimer)(:| .* )|.*\w(: |：)|(\S+ +){6})", re.IGNORECASE)
# A note's commas cut it into cells.
_WIDEST_NOTE = 3
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|average|mean|median|合计):?", re.IGNORECASE)
LABELS, NOTES = "rows of labels under the header", "notes or totals under the table"

Row = Sequence[str]


class Header(NamedTuple):
    names: Row
    rows: range
    is_familiar: bool
    """Whether a known name marked it, rather than its width."""
    has_labels: bool = False
    """Whether `rows` ends with rows of labels or units."""


def read_header(rows: Sequence[Row], keys: Collection[str]) -> Header:
    filled = [place for place, row in enumerate(rows) if width(row)]
    for first, second, third in zip(filled, filled[1:], filled[2:], strict=False):
        if width(rows[third]) == 1 and (names := paired_names(rows[first], rows[second], rows[third][0])):
            return Header(names, range(first, third + 1), is_familiar=True)
    found = _first_familiar_row(rows, filled, keys)
    place = _first_full_row(rows) if found is None else found
    below = rows[place + 1 :]
    labels = count_label_rows(below)
    if found is not None and len(below) > labels:
        # Names that repeat are told apart by a row of tickers: under them from yfinance, above from Bloomberg.
        for other in [place + 1] if labels else [above for above in reversed(filled) if above < place][:3]:
            if names := _told_apart(rows[place], rows[other], below[labels], is_above=other < place):
                return Header(names, range(min(place, other), place + 1 + labels), is_familiar=True)
    return Header(rows[place], range(place, place + 1 + labels), found is not None, has_labels=labels > 0)


def _told_apart(names: Row, tickers: Row, first_row: Row, is_above: bool) -> list[str] | None:
    date = next((place for place, cell in enumerate(first_row[:2]) if is_date(cell)), None)
    fields = [name for name in names if name.strip()]
    if date is None or len(set(fields)) == len(fields) or any(map(_is_figure, tickers[date + 1 :])):
        return None
    padded = [*tickers, *[""] * len(names)][: len(names)]
    upper, lower = (padded, names) if is_above else (names, padded)
    paired = paired_names(upper[date:], lower[date:], "Date") or []
    named = [name for name in paired if name]
    return [*[""] * date, *paired] if paired and len(set(named)) == len(named) else None


def count_label_rows(rows: Sequence[Row]) -> int:
    """How many of the first rows under a header describe the columns, as CSMAR's labels and units do.

    They come before the first date, or in a table without dates before the first figure.
    """
    top = rows[: _MOST_LABEL_ROWS + 1]
    for mark in (is_date, _is_figure):
        first = next((place for place, row in enumerate(top) if any(map(mark, row)) and not _is_named_label(row)), None)
        labels = list(filter(width, top[: first or 0]))
        if first == 0 or (first and all(_is_label(row, top[first], mark is is_date) for row in labels)):
            return first if labels else 0
    return 0


def _is_named_label(row: Row) -> bool:
    """Datastream's row of codes may be all digits, as FRED-MD's is. CODE, in capitals, is a ticker."""
    return bool(row) and row[0].strip() in ("Code", "CURRENCY", "Transform:")


def _is_label(row: Row, first_row: Row, is_dated: bool) -> bool:
    """Lest a firm with a fault or with missing figures pass for labels, words must stand in place of figures."""
    if _is_named_label(row) or not any(map(_is_word, row)):
        return True
    has_figure = any(map(_is_figure, row))
    pairs = zip(row, first_row, strict=False)
    words = sum(_is_figure(below) and _is_word(cell) and not _is_figure(cell) for cell, below in pairs)
    return words >= (2 if has_figure else 1) if is_dated else words >= 2 and not has_figure


def count_note_rows(names: Row, last_first: Iterable[Row]) -> int:
    """How many of a table's last rows are notes such as "Source: CRSP", undated totals, or blank rows among them."""
    dates = [place for place, name in enumerate(names) if bare_name(name) in USUAL_NAMES["date"]]
    notes = 0
    for count, row in enumerate(last_first, 1):
        if not (filled := [cell for cell in row if cell.strip()]):
            continue
        is_undated = bool(dates) and not any(_is_figure(row[place]) for place in dates if place < len(row))
        is_narrow = width(row) <= min(_WIDEST_NOTE, width(names) - 1)
        is_note = is_narrow and _NOTE.match(filled[0]) and not any(map(_is_figure, filled))
        if not (is_note or (is_undated and _TOTAL.fullmatch(filled[0].strip()))):
            break
        notes = count
    return notes


def _is_figure(cell: str) -> bool:
    return _FIGURE.fullmatch(cell) is not None or is_date(cell)


def _is_word(cell: str) -> bool:
    return cell.strip().lower() not in NO_NUMBER_WORDS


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
        heads_dates = not row[0].strip() and below and is_date(below[0][0])
        found = {name for name in map(bare_name, row) if name in keys}
        # ID and RIC are tickers too, in a row of figures that is as wide as the row above it.
        is_data = rank and width(rows[filled[rank - 1]]) >= width(row) and any(map(_is_figure, row))
        if heads_dates or (found and not (is_data and found.isdisjoint(USUAL_NAMES["date"]))):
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
