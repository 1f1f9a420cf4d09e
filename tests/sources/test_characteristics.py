from datetime import date

import polars as pl
import pytest

from premia_schemas.input_settings import InputFile
from premia_schemas.inputs import Count

DATASHARE = """
    permno,DATE,mve,mom1m,BM,sic2
    10001,19870529,123456789,0.25,NA,35.0
    10002,19870529,50,.,NaN,
"""
OWN = """
    isin,period,gain,size,Quality,sector
    US01,2020-01-31,2.5,100,0.5,Tech
    US02,2020-01-31,-1.5,200,0.25,Oil
"""
OWN_ENTRY = {
    "role": "characteristics",
    "columns": {"date": "period", "ret": "gain", "market_cap": "Size"},
    "ignore": ["sector"],
    "known_at": "month_end",
    "return_month": "next",
    "return_kind": "excess",
    "return_unit": "percent",
}


def timing(table):
    return table.layout, table.known_at, table.return_month, table.return_is_excess


def test_datashare_stays_at_its_own_month(write, read):
    inputs = read(write(DATASHARE))
    table = inputs.characteristics
    assert timing(table) == ("datashare", "month_start", "same", False)
    assert table.features == ("bm", "mom1m", "mvel1")
    assert table.rows.schema["mvel1"] == pl.Float32
    assert table.rows.select("stock", "month", "bm", "mom1m", "market_cap", "industry").rows() == [
        ("10001", date(1987, 5, 31), None, 0.25, 123456789, 35),
        ("10002", date(1987, 5, 31), None, None, 50, None),
    ]
    assert not inputs.simulated


def test_trading_days_calendar_days_and_months_give_one_key(write, read):
    macro = "yyyymm,Index,D12,E12,b/m,tbl,AAA,BAA,lty,ntis,svar\n198705,290,8,15,0.4,0.05,0.09,0.1,0.08,0,0\n"
    crsp = "permno,date,ret\n10001,1987-05-31,0.1\n"
    inputs = read(write(DATASHARE), write(crsp, "crsp.csv"), write(macro, "macro.csv"))
    joined = inputs.characteristics.rows.join(inputs.returns, on=["stock", "month"])
    assert joined.join(inputs.macro, on="month", suffix="_macro").height == 1


def test_only_wanted_columns_are_parsed_but_size_and_last_return_always_are(write, read):
    path = write("permno,DATE,mvel1,mom1m,bm,agr\n1,19870529,50,0.25,unreadable,0.5\n")
    table = read(path, characteristics=["AGR", "absent"]).characteristics
    assert table.features == ("agr", "mom1m")
    assert table.rows.drop("month").rows() == [("1", "table.csv", 0.5, 0.25, 50)]


def test_2021_release_keeps_its_four_extra_columns_out_of_the_features(write, read):
    inputs = read(
        write("""
            permno,DATE,mvel1,RET,prc,SHROUT,mve0,simulated
            1,19870529,50,0.1,5,11,60,1
            2,19870529,50,C,5,11,70,1
        """)
    )
    assert inputs.characteristics.features == ("mvel1",)
    assert inputs.characteristics.rows.select("ret", "market_cap").rows() == [(0.1, 50), (None, 50)]
    assert inputs.simulated


def test_a_column_empty_for_thousands_of_rows_is_still_numeric(write, read):
    lines = "".join(f"{stock},19870529,1,\n" for stock in range(5000))
    rows = read(write(f"permno,DATE,mvel1,bm\n{lines}9999,19870529,1,0.5\n")).characteristics.rows
    assert rows["bm"].drop_nulls().to_list() == [0.5]


def test_jkp(write, read):
    table = read(
        write("""
            id,eom,date,permno,excntry,obs_main,common,size_grp,sic,me,ret,ret_exc,ret_exc_lead1m,be_me,ret_12_1
            10001,2020-01-31,2020-01-30,10001,USA,1,1,micro,3571,12.5,0.3,0.29,-1.001,0.5,0.25
        """)
    ).characteristics
    assert timing(table) == ("jkp", "month_end", "next", True)
    assert table.features == ("be_me", "ret_12_1")
    assert table.rows.select("ret", "market_cap", "industry", "common_stock").rows() == [(-1.001, 12.5, 35, True)]


def test_chen_zimmermann(write, read):
    table = read(write("permno,yyyymm,Accruals,Mom12m\n1,202001,Inf,0.5\n2,202001,-inf,1e60\n")).characteristics
    assert timing(table) == ("chen_zimmermann", "month_end", "same", False)
    assert table.rows.select(table.features).rows() == [(None, 0.5), (None, None)]


def test_mapped_table(write, read):
    table = read(write(OWN), **OWN_ENTRY).characteristics
    assert timing(table) == ("long_table", "month_end", "next", True)
    assert table.features == ("quality",)
    assert table.rows.select("stock", "ret", "market_cap").rows() == [
        ("US01", 0.025, 100),
        ("US02", -0.015, 200),
    ]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"ignore": ["sektor"]}, "no sektor column"),
        ({"return_unit": None}, "column gain, line 3: a loss of over 100%"),
        ({"return_month": None, "return_kind": None}, "return_month"),
    ],
)
def test_mapped_table_refusals(write, refusal, change, cause):
    assert cause in refusal(write(OWN), **OWN_ENTRY | change)


@pytest.mark.parametrize("header", ["ticker,date,ret,mom1m", "permno,date,ret,bm", "permno,yyyymm,ret,bm"])
def test_the_dating_of_an_unknown_table_is_never_guessed(write, refusal, header):
    assert "known_at" in refusal(write(f"{header}\n1,202001,0.1,0.5\n"))


def test_stated_dating_overrules_a_likeness_to_datashare(write, read):
    table = read(write(DATASHARE), role="characteristics", known_at="month_end").characteristics
    assert timing(table)[:2] == ("long_table", "month_end")


@pytest.mark.parametrize("name", ["excess_return", "input", "market_cap", "*"])
def test_reserved_feature_names(write, refusal, name):
    assert f"cannot be called {name}" in refusal(write(f"permno,DATE,mvel1,{name}\n1,19870529,1,2\n"))


def test_files_extend_each_other(write, read, refusal):
    old = write(DATASHARE, "old.csv")
    more = "sic2,bm,mom1m,mvel1,date,permno\n,,,{},1987-05-31,10002\n1,1,1,1,1987-06-30,10002\n"
    inputs = read(old, write(more.format(50), "update.csv"))
    assert inputs.characteristics.rows["input"].to_list() == ["old.csv", "old.csv", "update.csv"]
    assert inputs.accounting == (Count("update.csv", "dropped: repeats another row", 1),)
    assert "stock 10002, month 1987-05" in refusal(old, write(more.format(51), "update.csv"))


def test_unlike_tables_are_not_stacked(write, refusal):
    datashare = write(DATASHARE)
    assert "date their rows" in refusal(datashare, write("permno,yyyymm,bm\n1,202001,1\n", "other.csv"))
    assert "only one of them has bm" in refusal(datashare, write("permno,date,mvel1,mom1m\n1,202001,1,1\n", "b.csv"))


def signal(path, lag=3):
    return InputFile(path=str(path), role="signals", lag_months=lag, max_age_months=12)


def test_signals_keep_their_dates_and_extend_each_other(write, read):
    first = write("Ticker,Date,Tone\nAAPL,2020-01-15,0.5\n,2020-01-15,1\n", "a.csv")
    second = write("ticker,date,tone\naapl,2020-01-15,0.5\naapl,2020-01-20,0.25\n", "b.csv")
    other = write("ticker,date,buzz\naapl,202001,2\n", "c.csv")
    inputs = read(signal(second), signal(other, lag=0), signal(first), characteristics=[])
    buzz, tone = inputs.signals
    assert (tone.features, tone.lag_months, tone.max_age_months) == (("tone",), 3, 12)
    assert tone.rows.rows() == [
        ("AAPL", date(2020, 1, 15), "a.csv", 0.5),
        ("AAPL", date(2020, 1, 20), "b.csv", 0.25),
    ]
    assert buzz.rows["date"].to_list() == [date(2020, 1, 31)]
    assert inputs.accounting == (
        Count("a.csv", "dropped: no stock", 1),
        Count("b.csv", "dropped: repeats another row", 1),
    )


@pytest.mark.parametrize(("column", "is_excess"), [("ret_exc", True), ("ret", False)])
def test_jkps_own_months_return_is_not_taken_for_the_next(write, read, column, is_excess):
    path = write(f"id,eom,me,be_me,{column}\n1,20200131,5,0.5,0.02\n")
    table = read(path, **({} if is_excess else {"columns": {"ret": column}})).characteristics
    assert (table.return_month, table.return_is_excess, table.features) == ("same", is_excess, ("be_me",))
