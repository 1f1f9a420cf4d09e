"""What a table's schema is, and the kinds of column that tables share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

if TYPE_CHECKING:
    import pandera.polars as pa

CONSTANT_MODEL = "mean"
GROUPS = ("all", "top", "bottom")

Records = Iterable[tuple[object, ...]]


@dataclass(frozen=True)
class ColumnSchema:
    dtype: Any
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()
    nullable: bool = False

    def rules(self, values: pl.Expr) -> dict[str, pl.Expr]:
        """What each value that is not null must meet, in words."""
        rules = {"finite": values.is_finite()} if self.dtype == pl.Float64 else {}
        if self.low is not None:
            rules[f"at least {self.low:g}"] = values >= self.low
        if self.high is not None:
            rules[f"at most {self.high:g}"] = values <= self.high
        if self.choices:
            rules[f"one of {', '.join(self.choices)}"] = values.is_in(self.choices)
        return rules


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
        # pandera takes a second to import and a query for each check, so it is asked only to name a fault.
        if not self.is_met_by(table):
            from premia_schemas.validation import validate

            validate(table, self.pandera, "A result")
        return table

    def is_met_by(self, table: pl.DataFrame) -> bool:
        types = self.types
        found = [(name, kind) for name, kind in table.schema.items() if name in types or not self.has_more_columns]
        if found != list(types.items()):
            return False
        rules = [rule.all() for name, column in self.columns.items() for rule in column.rules(pl.col(name)).values()]
        rules += [~pl.col(name).has_nulls() for name, column in self.columns.items() if not column.nullable]
        unique = pl.struct(*self.keys).n_unique() == pl.len() if self.keys else True
        return bool(table.select(pl.all_horizontal(unique, *rules)).item())

    @cached_property
    def pandera(self) -> "pa.DataFrameSchema":
        import pandera.polars as pa

        def check(name: str, rule: pl.Expr) -> pa.Check:
            return pa.Check(lambda data: data.lazyframe.select(rule), name=name)

        columns = {
            name: pa.Column(
                column.dtype, [check(*rule) for rule in column.rules(pl.col(name)).items()], nullable=column.nullable
            )
            for name, column in self.columns.items()
        }
        exact = not self.has_more_columns
        return pa.DataFrameSchema(columns, name=self.name, unique=list(self.keys), strict=exact, ordered=exact)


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
