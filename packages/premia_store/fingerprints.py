"""Content hashes. They guard against accidents, not forgery, so they use the fast XXH3-128."""

import json
from typing import Any

import polars as pl
import xxhash


def fingerprint(value: Any) -> str:
    """Of any JSON value."""
    return xxhash.xxh3_128_hexdigest(json.dumps(value, sort_keys=True).encode())


def column_fingerprints(table: pl.DataFrame) -> dict[str, str]:
    """Of each column's values. A file's bytes would not do: they change with the library that wrote it."""
    return {column.name: xxhash.xxh3_128_hexdigest(_values(column)) for column in table}


def _values(column: pl.Series) -> bytes:
    if column.dtype == pl.String:
        return str(column.str.join("\0").item()).encode()
    # Nulls arrive as NaN.
    return column.to_numpy().tobytes()
