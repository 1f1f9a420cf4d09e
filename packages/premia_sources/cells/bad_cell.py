"""How a parser of cells objects. The caller knows the file, the column and the line, and adds them."""


class BadCellError(Exception):
    def __init__(self, text: str, problem: str) -> None:
        super().__init__(problem)
        self.text = text
        self.problem = problem
        """Completes a sentence that begins with the cell's text, then says what to do."""
