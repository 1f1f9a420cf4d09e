"""Accounts as they became known: release dates, restatements and link tables."""

from datetime import date, timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from premia_features.rows.signals import join_signals
from premia_schemas.accounting import RowAccounting
from premia_schemas.errors import InputError
from premia_schemas.inputs import SignalsTable
from tests.features.test_any_market import lined_up
from tests.features.test_vendors import MONTHS, OWN, some_return, table

RELEASED = {"role": "signals", "columns": {"release_date": "rdq"}, "max_age_months": 12}
LAGGED = {"role": "signals", "lag_months": 0, "max_age_months": 12}
LINKS = """gvkey,LINKPRIM,LINKTYPE,LPERMNO,LINKDT,LINKENDDT
001004,P,LC,1,19900101,20200331
002000,P,LU,1,20200401,E
002000,J,LC,2,19900101,E
002000,P,NR,,19900101,E
001004,C,LC,3,20200415,99991231
"""


@pytest.fixture
def study(tmp_path):
    stocks = table(tmp_path, "a.csv", ("permno", "date"), months=MONTHS, ret=some_return, value=1) | OWN

    def study(accounts, entry, links=None, **link_entry):
        (tmp_path / "fundq.csv").write_text(accounts)
        (tmp_path / "ccm.csv").write_text(links or "")
        linked = [{"path": str(tmp_path / "ccm.csv"), **link_entry}] if links else []
        return lined_up(stocks, {"path": str(tmp_path / "fundq.csv"), **entry}, *linked)

    return study


def assets(found, stock):
    return found.rows.filter(stock=str(stock))["atq"].to_list()


def test_a_value_counts_from_its_release_and_a_restatement_from_its_own(study):
    accounts = """permno,datadate,rdq,costat,curcdq,datafmt,indfmt,consol,atq
1,2019-12-31,2020-01-31,A,USD,STD,INDL,C,10
1,2019-12-31,2020-03-02,A,USD,STD,INDL,C,11
1,2020-03-31,2020-05-01,A,USD,STD,INDL,C,20
1,2019-12-31,2020-06-15,A,USD,STD,INDL,C,12
2,2019-12-31,,A,USD,STD,INDL,C,30
3,2020-03-31,2020-01-15,A,USD,STD,INDL,C,40
"""
    found = study(accounts, RELEASED)
    assert assets(found, 1) == [None, 10, 10, 11, 11, 20, 20, 20]
    assert assets(found, 2) == [None] * 8
    assert assets(found, 3) == [None] * 3 + [40] * 5
    assert ("fundq.csv", "dropped: no release date, and no lag_months", 1) in found.accounting.rows()
    assert list(found.sources) == ["atq", "value"]
    assert assets(study(accounts, RELEASED | {"lag_months": 4}), 2) == [None] * 4 + [30] * 4


def test_firms_meet_stocks_through_the_link_of_the_day_before_each_month(study):
    found = study("gvkey,tic,datadate,atq\n1004,AIR,2019-12-31,10\n2000,BBB,2019-12-31,20\n", LAGGED, LINKS)
    assert assets(found, 1) == [10] * 4 + [20] * 4
    assert assets(found, 2) == [None] * 8
    assert assets(found, 3) == [None] * 4 + [10] * 4
    assert found.accounting.filter(input="ccm.csv").select("outcome", "rows").rows() == [
        ("kept", 3),
        ("dropped: linkprim is not P or C", 1),
        ("dropped: no stock", 1),
    ]


def test_a_link_table_of_any_names_and_a_stock_with_two_firms(study):
    links = "security,company,first,last\n1,A,2000-01-01,\n1,B,2020-02-10,2020-03-31\n"
    columns = {"stock": "security", "firm": "company", "start": "first", "end": "last"}
    entry = LAGGED | {"columns": {"firm": "filer"}}
    found = study("filer,date,atq\nA,2019-12-31,10\nB,2019-12-31,20\n", entry, links, role="links", columns=columns)
    assert assets(found, 1) == [10, 10, None, None, 10, 10, 10, 10]


def test_ciks(study):
    links = "permno,cik,start,end\n1,0000320193,2000-01-01,\n"
    assert assets(study("cik,date,atq\n320193,2019-12-31,10\n", LAGGED, links, role="links"), 1) == [10] * 8


@pytest.mark.parametrize(
    ("accounts", "links", "cause"),
    [
        ("gvkey,date,atq\n1,2019-12-31,1\n", None, "Add a link table"),
        ("permno,date,atq\n1,2019-12-31,1\n", LINKS, "no table of signals names firms so"),
        ("gvkey,date,atq\n1,2019-12-31,1\n", "gvkey,permno\n1,1\n", "A link needs its first and last day"),
    ],
)
def test_refusals(study, accounts, links, cause):
    with pytest.raises(InputError, match=cause):
        study(accounts, LAGGED, links, role="links")


DAYS = st.integers(-200, 200).map(lambda days: date(2020, 1, 1) + timedelta(days))
PERIODS = st.sampled_from([date(2019, 6, 30), date(2019, 9, 30), date(2019, 12, 31)])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(PERIODS, DAYS), min_size=1, max_size=8, unique=True))
def test_each_month_has_the_latest_version_of_the_latest_period_that_was_out(filings):
    filings = [(period, day, float(n)) for n, (period, day) in enumerate(filings)]
    values = pl.DataFrame(filings, ["date", "release_date", "atq"], orient="row")
    signals = SignalsTable(values.with_columns(stock=pl.lit("1"), input=pl.lit("f")), ("atq",), 0, 120)
    rows = pl.DataFrame({"month": MONTHS}).with_columns(stock=pl.lit("1", pl.Enum(["1"])))
    out = ([filing for filing in filings if max(filing[:2]) < month.replace(day=1)] for month in MONTHS)
    assert join_signals(rows, signals, RowAccounting())["atq"].to_list() == [
        max(known)[2] if known else None for known in out
    ]
