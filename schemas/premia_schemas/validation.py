"""Checks a table against its pandera schema."""

import pandera.polars as pa
import polars as pl
from pandera.errors import SchemaError

from premia_schemas.errors import InputError


def validate(table: pl.DataFrame, schema: pa.DataFrameSchema, what: str) -> None:
    """The frame must be eager: on a lazy one pandera skips every check of values."""
    try:
        schema.validate(table)
    except SchemaError as error:
        raise InputError(f"{what} is not a valid {schema.name} table: {error}") from error
