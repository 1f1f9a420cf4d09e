"""The one view of a file that all formats share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import polars as pl

from premia_schemas.errors import InputError
from premia_sources.containers import limits

# Working columns. Feature names are lower case, so these cannot clash with one.
LINE = "LINE"
MISFIT_WIDTH = "MISFIT_WIDTH"

ColumnTypes = Mapping[int, type[pl.DataType]]


class Table(ABC):
    row_word = "row"
    """What the user calls the thing that `LINE` counts."""
    separator: str | None = None
    """None unless the file is delimited text."""

    def __init__(self, name: str, header: Sequence[str]) -> None:
        limits.check_count(name, len(header), limits.MAX_COLUMNS, "columns")
        self.name = name
        self.header = tuple(cell.strip() for cell in header)

    @abstractmethod
    def blocks(self, types: ColumnTypes) -> Iterator[pl.DataFrame]:
        """Runs of rows of a bounded size: `LINE`, and the columns asked for, named by position.

        The types are wishes. A column may come as text, or as whatever type the file stores.
        Where a line has too many or too few cells, a `MISFIT_WIDTH` column holds their number.
        """


def numbered(block: pl.DataFrame, first_line: int) -> pl.DataFrame:
    return block.with_row_index(LINE, first_line)


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Parsers meet a damaged file with every kind of exception; the user needs one, with the file's name."""
    try:
        yield
    except InputError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(
            f"{name} cannot be read ({cause}). It may be damaged or still being copied: save or download it again."
        ) from error
