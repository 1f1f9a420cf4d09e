"""How a parser of cells objects. The caller knows the file, the column and the line, and adds them."""

from premia_schemas.errors import EntryError, InputError


class BadCellError(Exception):
    """`problem` completes a sentence that begins with the cell's text.

    It goes on to say what to do, unless that is `advice` about a `setting` of the file's entry.
    """

    def __init__(self, text: str, problem: str, advice: str = "", setting: str | None = None) -> None:
        super().__init__(f"{problem} {advice}".strip())
        self.text, self._problem, self._advice, self._setting = text, problem, advice, setting

    def at(self, place: str) -> InputError:
        problem = f'{place}: "{self.text[:60]}" {self._problem}'
        return EntryError(problem, self._advice, self._setting) if self._setting else InputError(problem)
