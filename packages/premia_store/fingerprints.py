"""Content hashes. They guard against accidents, not forgery, so they use the fast XXH3-128."""

import json
from typing import Any

import numpy as np
import polars as pl
import xxhash


def fingerprint(value: Any) -> str:
    """Of any JSON value."""
    return xxhash.xxh3_128_hexdigest(json.dumps(value, sort_keys=True).encode())


def column_fingerprints(table: pl.DataFrame) -> dict[str, str]:
    """Of each column's values. A file's bytes would not do: they change with the library that wrote it."""
    return {column.name: _column_fingerprint(column) for column in table}


def _column_fingerprint(column: pl.Series) -> str:
    digest, values = xxhash.xxh3_128(), column
    # Nulls are hashed apart. Left in, text would skip them, and numbers would take whatever type polars picks.
    if values.has_nulls():
        digest.update(values.is_null().to_numpy().data)
        values = values.drop_nulls()
    is_text = values.dtype == pl.String
    digest.update(values.str.join("\0").item().encode() if is_text else values.to_numpy().ravel().view(np.uint8).data)
    return digest.hexdigest()
