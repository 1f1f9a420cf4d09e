"""Turns records into a table that its schema has checked."""

from collections.abc import Iterable, Mapping

import pandera.polars as pa
import polars as pl

from premia_schemas.validation import validate

Records = Iterable[tuple[object, ...]]


def result_table(schema: pa.DataFrameSchema, records: Records) -> pl.DataFrame:
    types = {name: column.dtype.type for name, column in schema.columns.items()}
    return _checked(pl.DataFrame(list(records), schema=types, orient="row"), schema)


def stacked_table(schema: pa.DataFrameSchema, parts: Mapping[tuple[str, ...], pl.DataFrame]) -> pl.DataFrame:
    """Each part's key fills the schema's first columns."""
    names = list(schema.columns)
    keyed = [
        rows.with_columns(pl.lit(value).alias(name) for name, value in zip(names, key, strict=False)).select(names)
        for key, rows in parts.items()
    ]
    return _checked(pl.concat(keyed, rechunk=True), schema) if keyed else result_table(schema, ())


def _checked(table: pl.DataFrame, schema: pa.DataFrameSchema) -> pl.DataFrame:
    validate(table, schema, "The evaluation's result")
    return table
