"""Cells that name things: stocks, industries, exchanges, yes and no.

Each parser takes all the distinct texts of a column, and answers for each.
"""

import re
from collections.abc import Sequence

from premia_sources.cells.bad_cell import BadCellError
from premia_sources.cells.numbers import MISSING_WORDS
from premia_sources.wording import IN_ENTRY

_EXCHANGES = {
    **dict.fromkeys(("1", "31", "n", "nyse"), "NYSE"),
    **dict.fromkeys(("2", "32", "a", "amex", "nyse mkt", "nyse american"), "AMEX"),
    **dict.fromkeys(("3", "33", "q", "nasdaq"), "Nasdaq"),
}
FLAGS = dict.fromkeys(("1", "true", "t", "yes", "y"), True) | dict.fromkeys(("0", "false", "f", "no", "n"), False)


def plain_code(text: str) -> str:
    """A code that passed through a column of floats loses the zeros it gained there."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", text.strip())


def _stock_name(text: str) -> str:
    in_thousands = re.fullmatch(r"\s*[1-9]\d{0,2}([,.\s]\d{3})+\s*", text)
    return re.sub(r"\D", "", text) if in_thousands else plain_code(text)


def _stock_key(name: str) -> str:
    """Excel and Stata drop the zeros from gvkey 001004."""
    return name.lstrip("0") or "0" if name.isdigit() else name.lower()


def parse_words(texts: Sequence[str]) -> list[str | None]:
    words = (plain_code(text).lower() for text in texts)
    return [None if word in MISSING_WORDS else word for word in words]


class StockNames:
    """Gives a stock one spelling in all files: AAPL in an industry table is the aapl of the prices."""

    def __init__(self) -> None:
        self._first_spelling: dict[str, str] = {}

    def parse(self, texts: Sequence[str]) -> list[str | None]:
        names = [text if text.isalnum() else _stock_name(text) for text in texts]
        # NA and NAN are real tickers, but among permnos they can only mean that one is missing.
        numbered = all(name.isdigit() or name.lower() in MISSING_WORDS for name in names)
        missing = MISSING_WORDS if numbered and any(map(str.isdigit, names)) else ("", ".", "#n/a", "n/a")
        for name, text in sorted(zip(names, texts, strict=True)):
            if "\ufffd" in name:
                raise BadCellError(text, "is not UTF-8 text. Save the file as CSV in UTF-8.")
            self._first_spelling.setdefault(_stock_key(name), name)
        return [None if name.lower() in missing else self._first_spelling[_stock_key(name)] for name in names]


def parse_industries(texts: Sequence[str], four_digit: bool) -> list[int | None]:
    """Two-digit SIC codes. Any code above 99 shows that the column holds four-digit ones."""
    codes = []
    for text, word in zip(texts, parse_words(texts), strict=True):
        if word is None or word == "z":
            codes.append(0)
        elif re.fullmatch(r"[0-9]{1,4}", word):
            codes.append(int(word))
        else:
            raise BadCellError(
                text,
                "is not a SIC code of two or four digits.",
                f"Use those, or list the column under ignore {IN_ENTRY}.",
                "ignore",
            )
    divisor = 100 if four_digit or max(codes, default=0) > 99 else 1
    return [code // divisor or None for code in codes]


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
