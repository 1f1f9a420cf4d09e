"""Industries, by SIC code, in any other code, or by name."""

import re
from collections.abc import Sequence

from premia_schemas.inputs import FIRST_NAMED_INDUSTRY
from premia_sources.cells.bad_cell import BadCellError
from premia_sources.cells.codes import parse_words, plain_code
from premia_sources.column_names import bare_name
from premia_sources.messages import IN_ENTRY

_MOST_NAMES = 5000
_FOUR_DIGIT_SIC = ("siccd", "hsiccd")
_NEVER_SIC = re.compile("naics|gics|ggroup")


class IndustryCodes:
    """Gives an industry one number in all files. `rows.industries` renumbers the named ones for the panel."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self.names: list[str] = []

    def parse(self, texts: Sequence[str], column: str) -> list[int | None]:
        """Takes all the distinct texts of a column, and answers for each."""
        # CRSP writes Z or 0 where it has no code.
        words = [None if word is None or re.fullmatch("0+", word) else word for word in parse_words(texts)]
        column = bare_name(column)
        numbers = [int(word) if word and re.fullmatch("[0-9]{1,4}", word) else None for word in words]
        if all(number or word in (None, "z") for number, word in zip(numbers, words, strict=True)):
            largest = max(filter(None, numbers), default=0)
            # Any other column with three digits at most has codes of its own, which cannot be shortened.
            is_long = largest > (99 if "sic" in column else 999)
            if column in _FOUR_DIGIT_SIC or (is_long and not _NEVER_SIC.search(column)):
                return [(number or 0) // 100 or None for number in numbers]
            if largest < FIRST_NAMED_INDUSTRY:
                return numbers
        names = {text: _shortened(plain_code(text), column) for text, word in zip(texts, words, strict=True) if word}
        known = {text: self._number(name, text) for text, name in sorted(names.items())}
        return [known.get(text) for text in texts]

    def _number(self, name: str, text: str) -> int:
        if re.fullmatch("[0-9]{1,2}", name):
            return int(name)
        key = " ".join(name.casefold().strip(" .").split())
        if key not in self._numbers:
            if len(self.names) == _MOST_NAMES:
                problem = f"is one of over {_MOST_NAMES:,} industries."
                raise BadCellError(text, problem, f"List the column under ignore {IN_ENTRY}.", "ignore")
            self._numbers[key] = FIRST_NAMED_INDUSTRY + len(self.names)
            self.names.append(name)
        return self._numbers[key]


def _shortened(name: str, column: str) -> str:
    """A nested code, at the level that has about as many industries as two-digit SIC."""
    if not name.isdigit():
        return name
    if "naics" in column:
        return name[:3]
    # GICS and ICB give a sub-industry eight digits.
    return name[:6] if len(name) == 8 else name
