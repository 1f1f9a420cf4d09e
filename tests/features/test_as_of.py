"""As-of reads, against a naive loop."""

from datetime import date, timedelta
from unittest.mock import patch

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from premia_features.rows.lookup import Lookup
from premia_features.rows.signals import join_signals
from premia_schemas.accounting import RowAccounting
from premia_schemas.errors import InputError
from premia_schemas.inputs import SignalsTable
from tests.features.tables import month_ends

MONTHS = month_ends(date(1969, 7, 1), 12)
ROWS = pl.DataFrame(
    [(s, m) for m in MONTHS for s in "ab"], {"stock": pl.Enum(["a", "b"]), "month": pl.Date}, orient="row"
)
DAYS = st.integers(-90, 400).map(lambda days: MONTHS[0] + timedelta(days))
VALUES = st.none() | st.integers(0, 99)


def number(day):
    return 12 * day.year + day.month


def signals(records, lag, age):
    schema = {"stock": pl.String, "date": pl.Date, "x": pl.Float32, "y": pl.Float32}
    rows = pl.DataFrame([(*key, *values) for key, values in records.items()], schema, orient="row")
    return SignalsTable(rows.with_columns(input=pl.lit("mine.csv")), ("x", "y"), lag, age)


@given(
    st.dictionaries(st.tuples(st.sampled_from("abc"), DAYS), st.tuples(VALUES, VALUES), max_size=25),
    st.integers(0, 4),
    st.integers(1, 6),
)
def test_signals_join_as_a_naive_loop_does(records, lag, age):
    records[("a", MONTHS[0])] = (1, None)
    accounting, used = RowAccounting(), set()
    joined = join_signals(ROWS, signals(records, lag, age), accounting)
    assert joined.select("stock", "month").equals(ROWS)
    for stock, month, *values in joined.rows():
        for place, value in enumerate(values):
            usable = [
                key
                for key, cells in records.items()
                if key[0] == stock and cells[place] is not None and 1 <= number(month) - number(key[1]) - lag <= age
            ]
            assert value == (records[max(usable)][place] if usable else None)
            used |= {max(usable)} if usable else set()
    counts = accounting.table()
    assert (counts.filter(outcome="kept")["rows"].item(), counts["rows"].sum()) == (len(used), len(records))


def test_a_signal_by_hand():
    joined = join_signals(ROWS, signals({("a", date(1969, 8, 1)): (5, None)}, lag=1, age=2), RowAccounting())
    assert joined.drop_nulls("x").select("stock", "month").rows() == [
        ("a", date(1969, 10, 31)),
        ("a", date(1969, 11, 30)),
    ]


def test_a_signal_that_reaches_no_row_is_refused():
    with pytest.raises(InputError, match=r"mine.csv gives no value.*'AAPL'"):
        join_signals(ROWS, signals({("AAPL", MONTHS[0]): (1, 1)}, 0, 1), RowAccounting())


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical])
@given(st.dictionaries(st.tuples(st.sampled_from("abc"), st.sampled_from(MONTHS)), VALUES), st.integers(0, 2))
def test_lookups_equal_a_dictionary(kind, records, months_before):
    schema = {"stock": kind, "month": pl.Date, "x": pl.Int64}
    table = pl.DataFrame([(*key, value) for key, value in records.items()], schema, orient="row")
    by_number = {(stock, number(month)): value for (stock, month), value in records.items()}
    expected = [by_number.get((stock, number(month) - months_before)) for stock, month in ROWS.rows()]
    with patch("premia_features.rows.lookup._ROWS_A_PART", 5):
        for arranged in (table, table.sort("month", "stock")):
            assert Lookup(arranged, ROWS).take(["x"], months_before)["x"].to_list() == expected


def test_a_signal_that_reaches_few_rows_says_so():
    accounting = RowAccounting()
    join_signals(ROWS, signals({("a", MONTHS[5]): (1, 1), ("c", MONTHS[5]): (1, 1)}, 0, 3), accounting)
    assert accounting.table().drop("input").rows() == [("kept", 1), ("dropped: stock is not in the study", 1)]
    assert "12% of the stock-months, from 1970-01 to 1970-03" in accounting.caveats[0]
    join_signals(ROWS, signals({(stock, MONTHS[0]): (1, 1) for stock in "ab"}, 0, 12), accounting := RowAccounting())
    assert not accounting.caveats
    join_signals(ROWS, signals({(stock, MONTHS[0]): (1, None) for stock in "ab"}, 0, 12), accounting)
    assert accounting.caveats == ("mine.csv gives no value of y for any stock-month.",)
