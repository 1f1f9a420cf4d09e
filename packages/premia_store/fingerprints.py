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
    hashes = {}
    for column in table:
        digest = xxhash.xxh3_128(column.is_null().arg_true().to_numpy().tobytes())
        if column.dtype == pl.String:
            digest.update(column.str.join("\0").item().encode())
        else:
            digest.update(column.to_physical().fill_null(0).to_numpy().tobytes())
        hashes[column.name] = digest.hexdigest()
    return hashes
