"""Numbers as people, spreadsheets and vendors write them, and their codes for a missing one."""

import math
import re
from collections.abc import Iterable, Sequence
from string import ascii_lowercase

import polars as pl

from premia_sources.cells.bad_cell import BadCellError
from premia_sources.messages import IN_ENTRY

MISSING_WORDS = (
    "", ".", "..", "...", "-", "--", "---", "–", "—", "−", "?", "na", "n/a", "n.a.", "n.a", "#n/a", "#na", "@na",
    "<na>", "nan", "nat", "null", "none", "\\n",
)  # fmt: skip
# Bloomberg and Datastream go on to give the reason.
_MISSING_WITH_REASON = r"^(?:#n/a |\$\$er:)"
# Missing only in place of a number: among words, NM is New Mexico.
NO_NUMBER_WORDS = [
    *MISSING_WORDS,
    *("nm", "n/m", "n.m.", "nmf", "n.d.", "n/d", "nil", "missing"),
    *(sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")),
]
# CRSP's reasons for a missing return; SAS and Stata write them after a point.
_LETTERS = [point + letter for point in ("", ".") for letter in ascii_lowercase]
_NINES = (-99.0, -99.9, -99.99, -999.0, -999.9, -999.99, -9999.0, -9999.99, -99999.0, -999999.0)
_EXPONENTS = {"k": "e3", "m": "e6", "mn": "e6", "mm": "e6", "b": "e9", "bn": "e9", "t": "e12", "tn": "e12", "x": ""}
_SUFFIX = rf"(?i)^(.*\d) ?({'|'.join(_EXPONENTS)})$"
# In threes, or as India writes lakhs and crores.
_GROUPS = r"[1-9]\d{0,2}(?:SEPARATOR\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}"
# Spreadsheets leave the point in 1.5e-7 even where they write decimal commas.
_POINT_BEFORE_EXPONENT = r"\.(\d+[eE])"
_FULL_WIDTH = {chr(ord(plain) + 0xFEE0): plain for plain in "0123456789.,+-%"}
_AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"

MissingCodes = Sequence[str | float]


class NotNumbersError(BadCellError):
    """Text where numbers belong. What to do about it depends on the rest of the column, so it gives no advice."""

    def __init__(self, refused: pl.Series, numbers: int) -> None:
        super().__init__(refused[0], "is not a number.")
        self.refused, self.numbers = refused, numbers


def is_missing_word(text: str) -> bool:
    word = text.strip().lower()
    return word in MISSING_WORDS or (word[0] in "#$" and re.match(_MISSING_WITH_REASON, word) is not None)


def says_no_number(texts: pl.Series, codes: MissingCodes = ()) -> pl.Series:
    words = texts.str.strip_chars().str.to_lowercase()
    return words.is_in([*NO_NUMBER_WORDS, *code_words(codes)]) | words.str.contains(_MISSING_WITH_REASON)


def code_words(codes: MissingCodes) -> list[str]:
    """A user's codes for missing as a cell would spell them, in lower case."""
    return [code.strip().lower() if isinstance(code, str) else f"{code:.15g}" for code in codes]


def looks_like_number(texts: pl.Series) -> pl.Series:
    """With either decimal mark."""
    bare = _undecorated(texts).str.replace(_SUFFIX, "${1}")
    return bare.str.contains(_pattern(".")) | bare.str.contains(_pattern(","))


def _pattern(decimal_mark: str) -> str:
    separator = "[,' ’\u00a0\u202f\u2009]" if decimal_mark == "." else "[.' ’\u00a0\u202f\u2009]"
    groups = _GROUPS if decimal_mark == "." else _GROUPS.partition("|")[0]
    whole = rf"(?:\d+|{groups.replace('SEPARATOR', separator)})"
    number = rf"^[-+]?(?:{whole}(?:[{decimal_mark}]\d*)?|[{decimal_mark}]\d+)(?:[eE][-+]?\d+)?$"
    # Other scripts' digits would match, and then fail to convert.
    return number.replace(r"\d", "[0-9]")


def _undecorated(texts: pl.Series) -> pl.Series:
    """Without padding, currency and percent signs, and with a leading minus for every way of writing one."""
    return (
        texts.str.replace_many(_FULL_WIDTH)
        .str.replace_all(r"\s*[\p{Sc}%]\s*", "")
        .str.strip_chars()
        .str.replace("^[−–]", "-")
        .str.replace(r"^\((.+)\)$|^([^-+]+)-$", "-${1}${2}")
    )


def find_decimal_mark(columns: Iterable[pl.Series], default: str | None) -> str:
    """The mark of the first number that can be read in only one way."""
    ambiguous = None
    for column in columns:
        texts = _undecorated(column).str.replace(_SUFFIX, "${1}").str.replace(_POINT_BEFORE_EXPONENT, "")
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


def parse_numbers(
    cells: pl.Series, decimal_mark: str, letters_are_missing: bool, in_percent: bool, missing: MissingCodes = ()
) -> pl.Series:
    """Floats, with null for what is missing. Anything else that is no number is refused."""
    if cells.dtype.is_float():
        values = cells
    elif cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        values = cells.cast(pl.Float64)
    else:
        codes = [*missing, *_LETTERS] if letters_are_missing else missing
        values = _from_text(cells.cast(pl.String), decimal_mark, codes, in_percent)
    if missing:
        numbers = pl.Series(code_words(missing)).cast(values.dtype, strict=False).drop_nulls()
        values = without(values, values.is_in(numbers.implode()))
    return values.cast(pl.Float64) / 100 if in_percent else values


def without(values: pl.Series, unwanted: pl.Series) -> pl.Series:
    return values.set(unwanted.fill_null(False), None)


def finite(values: pl.Series) -> pl.Series:
    # The sum is a far quicker test than a mask, and nearly every column passes it.
    return values if math.isfinite(values.sum()) else without(values, ~values.is_finite())


def find_code_of_nines(parts: Sequence[pl.Series]) -> float | None:
    """A column's lowest value, if it is a code such as -999: one with no other value a third as low."""
    lowest = min((least for part in parts if isinstance(least := part.min(), float)), default=0.0)
    if not any(math.isclose(lowest, code, rel_tol=1e-7) for code in _NINES):
        return None
    low = pl.concat([part.filter(part < lowest / 3) for part in parts])
    return lowest if low.n_unique() == 1 else None


def _from_text(texts: pl.Series, decimal_mark: str, missing: MissingCodes, in_percent: bool) -> pl.Series:
    if decimal_mark == ".":
        values = texts.cast(pl.Float64, strict=False)
    else:
        # The point is made unreadable: here it can only group thousands, which needs the closer look below.
        values = texts.str.replace_many([".", ","], ["?", "."]).cast(pl.Float64, strict=False)
    if values.null_count() == texts.null_count():
        return values
    places = (values.is_null() & texts.is_not_null()).arg_true()
    places = places.filter(~says_no_number(texts.gather(places), missing))
    if places.is_empty():
        return values
    written = texts.gather(places)
    # An accounting format shows zero as "$ -".
    bare = _undecorated(written.str.replace(r"^\s*(\p{Sc}\s*-|-\s*\p{Sc})\s*$", "0"))
    exponents = bare.str.extract(_SUFFIX, 2).str.to_lowercase().replace(_EXPONENTS).fill_null("")
    bare = bare.str.replace(_SUFFIX, "${1}").str.replace(_POINT_BEFORE_EXPONENT, decimal_mark + "${1}") + exponents
    if len(refused := written.filter(~bare.str.contains(_pattern(decimal_mark)))):
        raise _refusal(refused, values.count() + len(written) - len(refused), decimal_mark)
    digits = bare.str.replace_all(rf"[^-+\deE{decimal_mark}]", "").str.replace(",", ".", literal=True)
    numbers = digits.cast(pl.Float64)
    if not in_percent:
        numbers = (numbers / 100).zip_with(written.str.contains("%", literal=True), numbers)
    return values.scatter(places, numbers)


def _refusal(refused: pl.Series, numbers: int, decimal_mark: str) -> BadCellError:
    other_mark = "," if decimal_mark == "." else "."
    if _undecorated(refused.head(1)).str.contains(_pattern(other_mark)).all():
        return BadCellError(
            refused[0],
            f'has the decimal mark "{other_mark}", but the file is being read with "{decimal_mark}".',
            f"Use one mark throughout, or set decimal_mark {IN_ENTRY}.",
            "decimal_mark",
        )
    return NotNumbersError(refused, numbers)
