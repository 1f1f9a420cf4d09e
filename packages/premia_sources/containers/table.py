"""The one view of a file that all formats share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import polars as pl

from premia_schemas.errors import InputError
from premia_sources.containers import limits

# Working columns. Feature names are lower case, so these cannot clash with one.
LINE = "LINE"
MISFIT_WIDTH = "MISFIT_WIDTH"
CELLS_A_BLOCK = 2**22

ColumnTypes = Mapping[int, type[pl.DataType]]


class Table(ABC):
    row_word = "row"
    """What the user calls the thing that `LINE` counts."""
    separator: str | None = None
    """None unless the file is delimited text."""
    is_file = True

    def __init__(self, name: str, header: Sequence[str]) -> None:
        limits.check_count(name, len(header), limits.MAX_COLUMNS, "columns")
        self.name = name
        self.header = tuple(cell.strip() for cell in header)
        self.passed_over: set[str] = set()
        """Descriptions of the rows that are not data. Those at the end are known once the table has been read."""

    @abstractmethod
    def blocks(self, types: ColumnTypes) -> Iterator[pl.DataFrame]:
        """Runs of rows of a bounded size: `LINE`, and the columns asked for, named by position.

        The types are wishes. A column may come as text, or as whatever type the file stores.
        Where a line has too many or too few cells, a `MISFIT_WIDTH` column holds their number.
        """

    def top(self, rows: int) -> pl.DataFrame:
        """Up to that many of the first rows, with every column."""
        first = next(self.blocks(dict.fromkeys(range(len(self.header)), pl.String)), None) if self.header else None
        return pl.DataFrame() if first is None else first.head(rows)


class TableView(Table):
    """Another table in a new shape. Its lines are the other's."""

    def __init__(self, table: Table, header: Sequence[str]) -> None:
        super().__init__(table.name, header)
        self.row_word, self.separator, self.is_file = table.row_word, table.separator, table.is_file
        self.passed_over, self._table = table.passed_over, table


class UnreadableTable(Table):
    """Stands for one of a folder's files that is empty or could not be opened."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(name, ())
        self.problem = problem

    def blocks(self, types: ColumnTypes) -> Iterator[pl.DataFrame]:
        raise InputError(self.problem)


def numbered(block: pl.DataFrame, first_line: int) -> pl.DataFrame:
    return block.with_row_index(LINE, first_line)


def numbered_in_turn(frames: Iterable[pl.DataFrame], first_line: int = 1) -> Iterator[pl.DataFrame]:
    for frame in frames:
        yield numbered(frame, first_line)
        first_line += frame.height


def width_problem(table: Table, cells: pl.DataFrame) -> str | None:
    """What to say of the first line that has too many or too few cells."""
    if MISFIT_WIDTH not in cells.columns or not (misfits := cells.drop_nulls(MISFIT_WIDTH)).height:
        return None
    line, width = misfits[LINE][0], misfits[MISFIT_WIDTH][0]
    advice = (
        "Remove the line if it is a note; otherwise the file may have been cut short."
        if width < len(table.header)
        else f"Put quotes round any value that holds {table.separator!r}."
    )
    return f"{table.name}, line {line}: the header has {len(table.header)} cells and this line {width}. {advice}"


def even_blocks(table: Table, types: ColumnTypes) -> Iterator[pl.DataFrame]:
    """The table's blocks, unless a line has too many or too few cells."""
    for block in table.blocks(types):
        if problem := width_problem(table, block):
            raise InputError(problem)
        yield block.drop(MISFIT_WIDTH, strict=False)


def without_blank_rows(cells: pl.DataFrame) -> pl.DataFrame:
    values = [column for column in cells.get_columns() if column.name not in (LINE, MISFIT_WIDTH)]
    if not values or not all(column.has_nulls() for column in values):
        return cells
    return cells.filter(pl.any_horizontal(pl.col(column.name).is_not_null() for column in values))


@contextmanager
def blaming(name: str, is_file: bool = True) -> Iterator[None]:
    """Parsers meet a damaged file with every kind of exception; the user needs one, with the file's name."""
    try:
        yield
    except InputError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0] or type(error).__name__
        advice = (
            "It may be damaged or still being copied: save or download it again."
            if is_file
            else "Give a pandas or polars frame whose columns hold numbers, dates or text."
        )
        raise InputError(f"{name} cannot be read ({cause}). {advice}") from error
