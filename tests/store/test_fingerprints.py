import struct
from datetime import date

import polars as pl
import pytest
from xxhash import xxh3_128_hexdigest

from premia_store.fingerprints import column_fingerprints


def of(values, dtype):
    return column_fingerprints(pl.DataFrame({"x": pl.Series(values, dtype=dtype)}))["x"]


@pytest.mark.parametrize(
    ("values", "dtype", "hashed"),
    [
        ([0.5, -1.0], pl.Float32, struct.pack("<2f", 0.5, -1)),
        ([0.5, None], pl.Float64, b"\0\1" + struct.pack("<d", 0.5)),
        ([None, 28], pl.Int16, b"\1\0" + struct.pack("<h", 28)),
        ([True, None], pl.Boolean, b"\0\1\1"),
        ([date(1970, 1, 31)], pl.Date, struct.pack("<q", 30)),
        (["A", None, "B"], pl.String, b"\0\1\0A\0B"),
        ([None], pl.String, b"\1"),
    ],
)
def test_the_hashed_bytes_are_fixed(values, dtype, hashed):
    """If a library's release changed them, every stored fit would go stale."""
    assert of(values, dtype) == xxh3_128_hexdigest(hashed)


def test_it_matters_which_row_lacks_its_text():
    assert of(["NYSE", None], pl.String) != of([None, "NYSE"], pl.String)
