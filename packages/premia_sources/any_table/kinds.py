"""Tells from its cells whether a column holds numbers, categories, identifiers or times."""

import re
from contextlib import suppress

import polars as pl

from premia_sources.cells.bad_cell import BadCellError
from premia_sources.cells.codes import plain_code
from premia_sources.cells.dates import parse_dates
from premia_sources.cells.numbers import MISSING_WORDS, finite, parse_numbers
from premia_sources.column_names import IDENTIFIERS, USUAL_NAMES, bare_name

_MISSING = (*MISSING_WORDS, "?", "-", "--")
_ENDS_IN_ID = re.compile(r"[\W_](id|ID|Id)$|[a-z](Id|ID)$")
_FIRM_CODES = {*USUAL_NAMES["stock"], "permco", "cik", "ncusip", "comnam", "conm", "name"}
_FIRM_WORDS = re.compile(r"(firm|company|issuer|stock)(name|id|code)?")
_MOSTLY = 0.9
_MOST_DISTINCT_TEXTS = 500
_FEWEST_ROWS_TO_TELL = 20


def as_text(cells: pl.Series) -> pl.Series:
    """Without padding, and null where a word such as NA says that the value is missing."""
    texts = cells.cast(pl.String).str.strip_chars()
    return texts.set(texts.str.to_lowercase().is_in(_MISSING).fill_null(False), None)


def as_codes(cells: pl.Series) -> pl.Series:
    texts = as_text(cells)
    return texts.replace({text: plain_code(text) for text in texts.drop_nulls().unique()})


def as_numbers(cells: pl.Series, decimal_mark: str) -> pl.Series | None:
    """None for text. A stray word among numbers is an error, lest a typing slip make categories of them."""
    if cells.dtype.is_temporal():
        return None
    with suppress(BadCellError):
        return _parse(cells, decimal_mark)
    texts = as_text(cells)
    try:
        return _parse(texts, decimal_mark)
    except BadCellError:
        numeric = texts.str.contains(r"^[-+−($€£ ]*[.,]?\d[\d.,' ]*([eE][-+]?\d+)?[-%) ]*$")
        if numeric.sum() >= _MOSTLY * texts.count():
            raise
        return None


def _parse(cells: pl.Series, decimal_mark: str) -> pl.Series:
    return finite(parse_numbers(cells, decimal_mark, letters_are_missing=False, in_percent=False).cast(pl.Float64))


def as_times(cells: pl.Series, decimal_mark: str) -> pl.Series:
    """Dates, quarters such as 2004Q1, or else any numbers that grow with time."""
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.cast(pl.Date)
    texts = as_text(cells)
    distinct = texts.drop_nulls().unique(maintain_order=True)
    try:
        return texts.replace_strict(distinct, parse_dates(distinct.to_list(), None), return_dtype=pl.Date)
    except BadCellError:
        if (numbers := as_numbers(texts, decimal_mark)) is None:
            raise
    return numbers.cast(pl.Int64) if ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all() else numbers


def is_named_as_firm(name: str) -> bool:
    return bare_name(name) in _FIRM_CODES or _FIRM_WORDS.fullmatch(bare_name(name)) is not None


def is_named_as_identifier(name: str) -> bool:
    is_usual = bare_name(name) in {*IDENTIFIERS, "row", "line"}
    return is_usual or is_named_as_firm(name) or _ENDS_IN_ID.search(name) is not None


def tells_rows_apart(values: pl.Series) -> bool:
    """Text with too many values for categories, or a row number, which in a sorted table gives the label away."""
    if values.dtype == pl.String:
        return values.drop_nulls().n_unique() > min(values.count() / 2, _MOST_DISTINCT_TEXTS)
    if len(values) < _FEWEST_ROWS_TO_TELL or values.has_nulls():
        return False
    return (values.diff() > 0).all() and (values % 1 == 0).all()
