"""What a frame must hold, and the check that it does."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import starmap
from typing import TYPE_CHECKING, Any

import polars as pl

from premia_schemas.errors import InputError

if TYPE_CHECKING:
    import pandera.polars as pa


@dataclass(frozen=True)
class ColumnSchema:
    dtype: Any
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()
    nullable: bool = False
    positive: bool = False
    required: bool = True

    def rules(self, values: pl.Expr) -> dict[str, pl.Expr]:
        """What each value that is not null must meet, in words."""
        rules = {"finite": values.is_finite()} if self.dtype.is_float() else {}
        if self.positive:
            rules["positive"] = values > 0
        if self.low is not None:
            rules[f"at least {self.low:g}"] = values >= self.low
        if self.high is not None:
            rules[f"at most {self.high:g}"] = values <= self.high
        if self.choices:
            rules[f"one of {', '.join(self.choices)}"] = values.is_in(self.choices)
        return rules


@dataclass(frozen=True)
class FrameSchema:
    name: str
    columns: Mapping[str, ColumnSchema]
    rules: Mapping[str, pl.Expr] = field(default_factory=dict)
    """What the frame as a whole must meet, in words."""
    unique: tuple[str, ...] = ()
    has_more_columns: bool = False
    is_ordered: bool = False

    def is_met_by(self, table: pl.DataFrame) -> bool:
        types = table.schema
        columns = {name: column for name, column in self.columns.items() if column.required or name in types}
        found = [(name, kind) for name, kind in types.items() if name in columns or not self.has_more_columns]
        arranged = list if self.is_ordered else dict
        if arranged(found) != arranged((name, column.dtype) for name, column in columns.items()):
            return False
        rules = [rule for name, column in columns.items() for rule in column.rules(pl.col(name)).values()]
        rules += [~pl.col(name).has_nulls() for name, column in columns.items() if not column.nullable]
        unique = pl.struct(*self.unique).n_unique() == pl.len() if self.unique else True
        holds = pl.all_horizontal(unique, *(rule.all() for rule in (*rules, *self.rules.values())))
        return bool(table.select(holds).item())

    @cached_property
    def pandera(self) -> "pa.DataFrameSchema":
        import pandera.polars as pa

        def check(name: str, rule: pl.Expr) -> pa.Check:
            return pa.Check(lambda data: data.lazyframe.select(rule), name=name)

        columns = {
            name: pa.Column(
                column.dtype,
                list(starmap(check, column.rules(pl.col(name)).items())),
                nullable=column.nullable,
                required=column.required,
            )
            for name, column in self.columns.items()
        }
        exact = not self.has_more_columns
        return pa.DataFrameSchema(
            columns,
            list(starmap(check, self.rules.items())),
            name=self.name,
            unique=list(self.unique),
            strict=exact,
            ordered=exact and self.is_ordered,
        )


def validate(table: pl.DataFrame, schema: FrameSchema, what: str) -> None:
    # pandera takes a second to import and a query for each check, so it is asked only to name a fault.
    if schema.is_met_by(table):
        return
    from pandera.errors import SchemaError

    try:
        schema.pandera.validate(table)
    except SchemaError as error:
        raise InputError(f"{what} is not a valid {schema.name} table: {error}") from error
