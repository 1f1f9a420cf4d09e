"""Numbers as people and spreadsheets write them."""

import math
from collections.abc import Iterable
from string import ascii_lowercase

import polars as pl

from premia_sources.cells.bad_cell import BadCellError
from premia_sources.wording import IN_ENTRY

MISSING_WORDS = ("", ".", "na", "n/a", "#n/a", "<na>", "nan", "null", "none")
_INFINITIES = [sign + word for sign in ("", "+", "-") for word in ("inf", "infinity")]
# CRSP's reasons for a missing return; SAS and Stata write them after a point.
_LETTERS = [point + letter for point in ("", ".") for letter in ascii_lowercase]
_GROUPS = r"[1-9]\d{0,2}(?:SEPARATOR\d{3})+"
# Spreadsheets leave the point in 1.5e-7 even where they write decimal commas.
_POINT_BEFORE_EXPONENT = r"\.(\d+[eE])"
_AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


def _pattern(decimal_mark: str) -> str:
    separator = "[,' ’\u00a0\u202f]" if decimal_mark == "." else "[.' ’\u00a0\u202f]"
    whole = rf"(?:\d+|{_GROUPS.replace('SEPARATOR', separator)})"
    number = rf"^[-+]?(?:{whole}(?:[{decimal_mark}]\d*)?|[{decimal_mark}]\d+)(?:[eE][-+]?\d+)?$"
    # Other scripts' digits would match, and then fail to convert.
    return number.replace(r"\d", "[0-9]")


def _undecorated(texts: pl.Series) -> pl.Series:
    """Without padding, currency and percent signs, and with a plain minus for − and for brackets."""
    return (
        texts.str.replace_all(r"\s*[$€£%]\s*", "")
        .str.strip_chars()
        .str.replace("−", "-", literal=True)
        .str.replace(r"^\((.+)\)$", "-${1}")
    )


def find_decimal_mark(columns: Iterable[pl.Series], default: str | None) -> str:
    """The mark of the first number that can be read in only one way."""
    ambiguous = None
    for column in columns:
        texts = _undecorated(column).str.replace(_POINT_BEFORE_EXPONENT, "")
        with_point, with_comma = (texts.str.contains(_pattern(mark)) for mark in ".,")
        if len(telling := with_point.filter(with_point != with_comma)):
            return "." if telling[0] else ","
        if ambiguous is None and len(doubtful := column.filter(texts.str.contains(_AMBIGUOUS))):
            ambiguous = doubtful[0]
    if ambiguous and default is None:
        raise BadCellError(
            ambiguous,
            "may have a decimal mark or a thousands separator, and no other number in the file tells.",
            f'Set decimal_mark = "." or "," {IN_ENTRY}.',
            "decimal_mark",
        )
    return default or "."


def parse_numbers(cells: pl.Series, decimal_mark: str, letters_are_missing: bool, in_percent: bool) -> pl.Series:
    """Floats, with null for what is missing or infinite. Anything else that is no number is refused."""
    if cells.dtype.is_float():
        values = cells
    elif cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        values = cells.cast(pl.Float64)
    else:
        values = _from_text(cells.cast(pl.String), decimal_mark, letters_are_missing, in_percent)
    return values.cast(pl.Float64) / 100 if in_percent else values


def finite(values: pl.Series) -> pl.Series:
    # The sum is a far quicker test than a mask, and nearly every column passes it.
    return values if math.isfinite(values.sum()) else values.set(~values.is_finite().fill_null(True), None)


def _from_text(texts: pl.Series, decimal_mark: str, letters_are_missing: bool, in_percent: bool) -> pl.Series:
    if decimal_mark == ".":
        values = texts.cast(pl.Float64, strict=False)
    else:
        # The point is made unreadable: here it can only group thousands, which needs the closer look below.
        values = texts.str.replace_many([".", ","], ["?", "."]).cast(pl.Float64, strict=False)
    if values.null_count() == texts.null_count():
        return values
    places = (values.is_null() & texts.is_not_null()).arg_true()
    missing = [*MISSING_WORDS, *_INFINITIES, *(_LETTERS if letters_are_missing else ())]
    places = places.filter(~texts.gather(places).str.strip_chars().str.to_lowercase().is_in(missing))
    if places.is_empty():
        return values
    written = texts.gather(places)
    bare = _undecorated(written).str.replace(_POINT_BEFORE_EXPONENT, decimal_mark + "${1}")
    if len(refused := written.filter(~bare.str.contains(_pattern(decimal_mark)))):
        raise _refusal(refused.head(1), decimal_mark)
    digits = bare.str.replace_all(rf"[^-+\deE{decimal_mark}]", "").str.replace(",", ".", literal=True)
    numbers = digits.cast(pl.Float64)
    if not in_percent:
        numbers = (numbers / 100).zip_with(written.str.contains("%", literal=True), numbers)
    return values.scatter(places, numbers)


def _refusal(cell: pl.Series, decimal_mark: str) -> BadCellError:
    other_mark = "," if decimal_mark == "." else "."
    if _undecorated(cell).str.contains(_pattern(other_mark)).all():
        return BadCellError(
            cell[0],
            f'has the decimal mark "{other_mark}", but the file is being read with "{decimal_mark}".',
            f"Use one mark throughout, or set decimal_mark {IN_ENTRY}.",
            "decimal_mark",
        )
    advice = f"Correct or empty the cell, or list the column under ignore {IN_ENTRY}."
    return BadCellError(cell[0], "is not a number.", advice, "ignore")
