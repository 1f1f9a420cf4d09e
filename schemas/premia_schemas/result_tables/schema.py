"""What a table's schema is, and the kinds of column that tables share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from premia_schemas.validation import ColumnSchema, FrameSchema, validate

CONSTANT_MODEL = "mean"
GROUPS = ("all", "top", "bottom")

Records = Iterable[tuple[object, ...]]


@dataclass(frozen=True)
class TableSchema:
    name: str
    title: str
    keys: Mapping[str, ColumnSchema]
    """The first columns. No two rows agree on all of them."""
    values: Mapping[str, ColumnSchema] = field(default_factory=dict)
    needs: str = ""
    """What a study must have for the table to be made, if not every study can."""
    has_more_columns: bool = False
    """Whether it also has columns named after the study's own features, factors or settings."""
    notes: str = ""
    """What the columns' names leave unsaid. The API reference prints it."""
    source: str = ""
    """features, models, or the analysis that makes it."""

    @property
    def columns(self) -> dict[str, ColumnSchema]:
        return {**self.keys, **self.values}

    @property
    def types(self) -> dict[str, Any]:
        return {name: column.dtype for name, column in self.columns.items()}

    def of(self, records: Records) -> pl.DataFrame:
        """The table with these rows, checked."""
        return self.checked(pl.DataFrame(list(records), self.types, orient="row"))

    def stacked(self, parts: Mapping[tuple[str, ...], pl.DataFrame]) -> pl.DataFrame:
        """The table of these frames, each with its key in the first columns, checked."""
        keyed = [
            rows.with_columns(pl.lit(value).alias(name) for name, value in zip(self.keys, key, strict=False))
            for key, rows in parts.items()
        ]
        return self.checked(pl.concat(keyed, rechunk=True).select(*self.columns)) if keyed else self.of(())

    def checked(self, table: pl.DataFrame) -> pl.DataFrame:
        validate(table, self.frame, "A result")
        return table

    @cached_property
    def frame(self) -> FrameSchema:
        return FrameSchema(self.name, self.columns, {}, tuple(self.keys), self.has_more_columns, is_ordered=True)


def figure(low: float | None = None, high: float | None = None) -> ColumnSchema:
    return ColumnSchema(pl.Float64, low, high, nullable=True)


def one_of(*choices: str) -> ColumnSchema:
    return ColumnSchema(pl.String, choices=choices)


def optional(column: ColumnSchema) -> ColumnSchema:
    return replace(column, nullable=True)


def each(column: ColumnSchema, *names: str) -> dict[str, ColumnSchema]:
    return dict.fromkeys(names, column)


TEXT, DATE, FLAG = ColumnSchema(pl.String), ColumnSchema(pl.Date), ColumnSchema(pl.Boolean)
WHOLE, COUNT, INDUSTRY = ColumnSchema(pl.Int64), ColumnSchema(pl.Int64, 0), ColumnSchema(pl.Int16, nullable=True)
FIGURE, R2, SHARE, CORRELATION = figure(), figure(high=100), figure(0, 1), figure(-1, 1)
MODEL, YEAR, MONTH, STOCK = {"model": TEXT}, {"test_year": WHOLE}, {"month": DATE}, {"stock": TEXT}
PAIR, GROUP = each(TEXT, "model_a", "model_b"), {"group": one_of(*GROUPS)}
TEST = {"statistic": FIGURE, "p": SHARE, "p_holm": SHARE}
