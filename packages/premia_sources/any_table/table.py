"""A user's table, with its columns sorted by what they are good for."""

from dataclasses import dataclass

import polars as pl

from premia_schemas.errors import InputError
from premia_sources.any_table.kinds import is_named_as_firm


@dataclass(frozen=True)
class AnyTable:
    """Rows keep their order and columns their names. A frame with no columns may have no height."""

    name: str
    lines: pl.Series
    """Where the user finds each row. It is named "line" for a text file, and otherwise "row"."""
    numbers: pl.DataFrame
    """Float64, null where missing or infinite."""
    texts: pl.DataFrame
    """Text of few distinct values: categories."""
    ids: pl.DataFrame
    """Columns that tell rows apart, those asked for first. They go beside the results, unlearnt from."""
    label: pl.Series | None
    """Text, null where missing. A code written 1.0 reads 1."""
    time: pl.Series | None
    """Dates, or numbers such as years. Never null."""
    notes: tuple[str, ...]

    @property
    def height(self) -> int:
        return len(self.lines)

    @property
    def firm(self) -> pl.Series | None:
        """Of the identifiers that are named like a firm's, the one that joins most rows together."""
        named = [column for column in self.ids if is_named_as_firm(column.name) and column.drop_nulls().n_unique() > 1]
        return max(named, key=lambda column: column.count() - column.drop_nulls().n_unique(), default=None)

    def error_at(self, column: str, row: int, problem: str) -> InputError:
        return InputError(f"{row_address(self.name, self.lines, column, row)}: {problem}")


def row_address(name: str, lines: pl.Series, column: str, row: int) -> str:
    return f"{name}, column {column}, {lines.name} {lines[row]}"
