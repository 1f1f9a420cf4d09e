"""Tells from its cells whether a column holds numbers, categories, identifiers or times."""

import re

import polars as pl

from premia_sources.cells.bad_cell import BadCellError
from premia_sources.cells.codes import plain_code
from premia_sources.cells.dates import parse_dates
from premia_sources.cells.numbers import (
    MISSING_WORDS,
    NotNumbersError,
    find_code_of_nines,
    finite,
    looks_like_number,
    parse_numbers,
    without,
)
from premia_sources.column_names import IDENTIFIERS, USUAL_NAMES, bare_name

_ENDS_IN_ID = re.compile(r"[\W_](id|ID|Id)$|[a-z](Id|ID)$")
_FIRM_CODES = {*USUAL_NAMES["stock"], "permco", "cik", "ncusip", "comnam", "conm", "name"}
_FIRM_WORDS = re.compile(r"(firm|company|issuer|stock)(name|id|code)?")
_MOSTLY = 0.9
_NUMBERS_A_WORD = 3
_MOST_DISTINCT_TEXTS = 500
_FEWEST_ROWS_TO_TELL = 20


def as_text(cells: pl.Series) -> pl.Series:
    """Without padding, and null where a word such as NA says that the value is missing."""
    texts = cells.cast(pl.String).str.normalize("NFKC").str.strip_chars()
    return without(texts, texts.str.to_lowercase().is_in(MISSING_WORDS))


def as_codes(cells: pl.Series) -> pl.Series:
    """As text, with one spelling for each value: 1 for 1.0, and the commonest of Big and BIG."""
    texts = as_text(cells)
    counts = texts.drop_nulls().alias("text").value_counts().sort("count", "text", descending=[True, False])
    codes = {text: plain_code(text) for text in counts["text"]}
    spelling = {code.lower(): code for code in reversed(codes.values())}
    return texts.replace({text: spelling[code.lower()] for text, code in codes.items()})


def as_numbers(cells: pl.Series, decimal_mark: str) -> tuple[pl.Series | None, list[str]]:
    """None for text, or else the numbers and the unfamiliar codes that were read as missing.

    A word that repeats among numbers is such a code. A stray one is an error, since it may be a typing slip.
    """
    if cells.dtype.is_temporal():
        return None, []
    values, words = numbers_and_words(cells, decimal_mark)
    codes = words.drop_nulls()
    if len(codes):
        # Counted both ways, since a flag has few distinct numbers, and a sparse ratio many empty rows.
        are_few = len(codes) <= (1 - _MOSTLY) * (len(codes) + values.count())
        are_alike = _NUMBERS_A_WORD * codes.n_unique() <= values.drop_nulls().n_unique()
        is_code = codes.str.starts_with("#") | (codes.is_duplicated() & ~codes.str.contains(r"\d"))
        # Codes such as CUSIPs are all digits in some rows, but never fractions.
        if not (are_few or (are_alike and (is_code.all() or (values % 1 != 0).any()))):
            return None, []
        if not is_code.all():
            raise BadCellError(codes.filter(~is_code)[0], "is not a number.")
    found: list[str] = codes.unique(maintain_order=True).to_list()
    if nines := find_code_of_nines([values]):
        return without(values, values == nines), [*found, f"{nines:g}"]
    return values, found


def numbers_and_words(cells: pl.Series, decimal_mark: str) -> tuple[pl.Series, pl.Series]:
    """The column twice: with only its numbers, and with only its other text."""
    try:
        return _parse(cells, decimal_mark), pl.repeat(None, len(cells), dtype=pl.String, eager=True)
    except BadCellError as bad:
        texts = cells.cast(pl.String)
        if isinstance(bad, NotNumbersError):
            is_word = texts.is_in(bad.refused.unique().implode())
            return _parse(without(texts, is_word), decimal_mark), without(texts.str.strip_chars(), ~is_word)
        if looks_like_number(texts).sum() >= _MOSTLY * texts.count():
            raise
        return pl.repeat(None, len(cells), dtype=pl.Float64, eager=True), as_text(texts)


def _parse(cells: pl.Series, decimal_mark: str) -> pl.Series:
    return finite(parse_numbers(cells, decimal_mark, letters_are_missing=False, in_percent=False).cast(pl.Float64))


def as_times(cells: pl.Series, decimal_mark: str) -> pl.Series:
    """Dates, quarters such as 2004Q1, or else any numbers that grow with time."""
    if cells.dtype == pl.Date:
        return cells
    texts = as_text(cells)
    distinct = texts.drop_nulls().unique(maintain_order=True)
    try:
        return texts.replace_strict(distinct, parse_dates(distinct.to_list(), None), return_dtype=pl.Date)
    except BadCellError:
        if (numbers := as_numbers(texts, decimal_mark)[0]) is None:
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
