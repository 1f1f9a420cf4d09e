"""Cells that name things: stocks, industries, exchanges, yes and no.

Each parser takes all the distinct texts of a column, and answers for each.
"""

import re
import unicodedata
from collections.abc import Sequence

import polars as pl

from premia_sources.cells.bad_cell import BadCellError
from premia_sources.cells.numbers import is_missing_word

_EXCHANGES = {
    **dict.fromkeys(("1", "31", "n", "nyse"), "NYSE"),
    **dict.fromkeys(("2", "32", "a", "amex", "nyse mkt", "nyse american"), "AMEX"),
    **dict.fromkeys(("3", "33", "q", "nasdaq"), "Nasdaq"),
}
_IN_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,.\s]\d{3})+")
FLAGS = dict.fromkeys(("1", "true", "t", "yes", "y"), True) | dict.fromkeys(("0", "false", "f", "no", "n"), False)


def plain_code(text: str) -> str:
    """A code without what it gained as a number, such as 35.0 or 3,571, and with one form of each letter."""
    code = re.sub(r"[\x00\u200b\ufeff]", "", unicodedata.normalize("NFKC", text)).strip()
    # Exports write ="001004" to keep Excel from dropping the zeros.
    code = re.sub(r'^="(.*)"$', r"\1", code)
    if _IN_THOUSANDS.fullmatch(code) and not re.fullmatch(r"\d+\.000", code):
        return re.sub(r"\D", "", code)
    return re.sub(r"^(\d+)[.,]0+$", r"\1", code)


def _stock_name(text: str) -> str:
    if text.isascii() and text.isalnum():
        return text
    # Among stocks, 10.000 is a permno with a thousands point.
    return re.sub(r"\D", "", text) if _IN_THOUSANDS.fullmatch(text.strip()) else plain_code(text)


def _stock_key(name: str) -> str:
    """Excel and Stata drop the zeros from gvkey 001004."""
    return name.lstrip("0") or "0" if name.isdigit() else name.lower()


def parse_words(texts: Sequence[str]) -> list[str | None]:
    words = (plain_code(text).lower() for text in texts)
    return [None if is_missing_word(word) else word for word in words]


class StockNames:
    """Gives a stock one spelling in all files: AAPL in an industry table is the aapl of the prices."""

    def __init__(self) -> None:
        self._first_spelling: dict[str, str] = {}

    def parse(self, texts: Sequence[str]) -> list[str | None]:
        names = list(map(_stock_name, texts))
        # NA and NAN are real tickers, but among permnos they can only mean that one is missing.
        blank = {name for name in names if is_missing_word(name)}
        numbered = any(map(str.isdigit, names)) and all(name.isdigit() or name in blank for name in names)
        missing = blank if numbered else {name for name in blank if not name.isalpha()}
        for name in sorted(names):
            self._first_spelling.setdefault(_stock_key(name), name)
        return [None if name in missing else self._first_spelling[_stock_key(name)] for name in names]


def match_stocks(names: pl.Series, known: pl.Series) -> pl.Series:
    """Each of a user's `names` as a study spells it among its `known` stocks, or null.

    As between input files, 3 and 3.0 are 00003, and aapl is AAPL.
    """
    spelling = {_stock_key(name): name for name in known.drop_nulls().unique().cast(pl.String)}
    texts = names.cast(pl.String)
    distinct = texts.drop_nulls().unique()
    matches = pl.Series([spelling.get(_stock_key(_stock_name(text))) for text in distinct], dtype=pl.String)
    return texts.replace_strict(distinct, matches, default=None, return_dtype=pl.String)


def parse_countries(texts: Sequence[str]) -> list[str | None]:
    return [None if is_missing_word(text) else text.strip().upper() for text in texts]


def parse_exchanges(texts: Sequence[str]) -> list[str | None]:
    return [word and _EXCHANGES.get(word, "other") for word in parse_words(texts)]


def parse_flags(texts: Sequence[str]) -> list[bool | None]:
    words = parse_words(texts)
    for text, word in zip(texts, words, strict=True):
        if word is not None and word not in FLAGS:
            raise BadCellError(text, "is neither true nor false. Write 1 or 0.")
    return [None if word is None else FLAGS[word] for word in words]


def parse_membership(texts: Sequence[str], members: Sequence[str]) -> list[bool | None]:
    return [None if word is None else word in members for word in parse_words(texts)]
