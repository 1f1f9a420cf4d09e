from dataclasses import replace

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from premia_schemas.errors import InputError
from premia_schemas.result_tables.schema import COUNT, SHARE, TableSchema, one_of

SCHEMA = TableSchema("shares", "Shares", {"kind": one_of("a", "b"), "count": COUNT}, {"share": SHARE})
OPEN_SCHEMA = replace(SCHEMA, has_more_columns=True)
ROWS = st.tuples(
    st.sampled_from(["a", "b", "a", "b", "c", None]),
    st.sampled_from([0, 1, 2, 3, -1, None]),
    st.sampled_from([0.0, 1.0, 0.5, None, 1.5, float("nan"), float("inf")]),
)
CHANGES = [pl.all(), pl.all(), ["share", "kind", "count"], ["kind", "count"], [pl.all(), pl.lit(1)]]
CHANGES += [["kind", pl.col("count").cast(pl.Int32), "share"]]


@given(st.lists(ROWS, max_size=3), st.sampled_from(CHANGES), st.sampled_from([SCHEMA, OPEN_SCHEMA]))
def test_the_quick_check_passes_nothing_that_pandera_refuses(rows, columns, schema):
    table = pl.DataFrame(rows, schema.types, orient="row").select(columns)
    if schema.frame.is_met_by(table):
        schema.frame.pandera.validate(table)


def test_further_columns_may_come_first():
    table = SCHEMA.of([("a", 0, 0.5)]).select(pl.lit(1).alias("seed"), pl.all())
    assert (OPEN_SCHEMA.frame.is_met_by(table), SCHEMA.frame.is_met_by(table)) == (True, False)


@pytest.mark.parametrize(
    "row", [("c", 1, 0.5), (None, 1, 0.5), ("a", -1, 0.5), ("a", 1, 1.5), ("a", 1, float("inf")), ("a", 0, 0.5)]
)
def test_each_kind_of_fault_is_refused(row):
    good = [("a", 0, None), ("b", 0, 1.0)]
    assert SCHEMA.frame.is_met_by(SCHEMA.of(good))
    with pytest.raises(InputError, match="not a valid shares table"):
        SCHEMA.of([*good, row])
