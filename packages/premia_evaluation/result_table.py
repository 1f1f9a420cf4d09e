"""Turns records into a table that its schema has checked."""

from collections.abc import Iterable

import pandera.polars as pa
import polars as pl

from premia_schemas.validation import validate

Records = Iterable[tuple[object, ...]]


def result_table(schema: pa.DataFrameSchema, records: Records) -> pl.DataFrame:
    types = {name: column.dtype.type for name, column in schema.columns.items()}
    table = pl.DataFrame(list(records), schema=types, orient="row")
    validate(table, schema, "The evaluation's result")
    return table
