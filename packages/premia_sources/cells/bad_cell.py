"""How a parser of cells objects, and how all the objections to a table become one error."""

from collections.abc import Sequence
from typing import NamedTuple

from premia_schemas.errors import EntryError, InputError

_MOST_LISTED = 20


class Fault(NamedTuple):
    problem: str
    """Says where, and what is wrong. It goes on to say what to do, unless that is `advice`."""
    advice: str = ""
    setting: str | None = None
    """The setting of the file's entry that the advice is about."""


class BadCellError(Exception):
    """`problem` completes a sentence that begins with the cell's text. The caller knows where the cell is."""

    def __init__(self, text: str, problem: str, advice: str = "", setting: str | None = None) -> None:
        super().__init__(f"{problem} {advice}".strip())
        self.text, self.problem, self.advice, self.setting = text, problem, advice, setting

    def fault(self, place: str) -> Fault:
        return Fault(f'{place}: "{self.text[:60]}" {self.problem}', self.advice, self.setting)


def refusal(faults: Sequence[Fault]) -> InputError:
    """One error for all of a table's faults. Advice that several share is given once."""
    problems = list(dict.fromkeys(fault.problem for fault in faults))
    if len(problems) > _MOST_LISTED:
        problems[_MOST_LISTED:] = [f"There are {len(problems) - _MOST_LISTED:,} more such columns."]
    advice = {fault.setting: fault.advice for fault in faults if fault.setting}
    return EntryError.advising("\n".join(problems), advice) if advice else InputError("\n".join(problems))
