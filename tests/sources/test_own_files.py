"""Files as researchers write them, beside the papers' files."""

from datetime import date

import pandas as pd
import pytest

from premia_schemas.errors import InputError
from premia_schemas.input_settings import InputFile
from premia_sources.forecasts import read_forecasts
from premia_sources.holdings import read_holdings

DATASHARE = "permno,DATE,mvel1,mom1m\n10001,20090130,5,0.1\n"


@pytest.fixture
def signal(write):
    def signal(content, lag_months=0, **entry):
        path = str(write(content, "a.csv"))
        return InputFile(path=path, role="signals", lag_months=lag_months, max_age_months=1, **entry)

    return signal


@pytest.mark.parametrize("system", ["gvkey", "permco", "CIK"])
def test_other_numbers_are_not_taken_for_permnos(write, refusal, signal, system):
    entry = signal(f"{system},date,tone\n10001,200812,1\n", columns={"stock": system})
    assert f"a.csv names stocks by {system.lower()} and table.csv by permno" in refusal(write(DATASHARE), entry)


def test_a_file_with_both_is_told_which_to_use(write, read, refusal, signal):
    path = str(write("gvkey,date,x\n1004,200901,1\n"))
    table = InputFile(path=path, role="characteristics", known_at="month_end")
    both = "permno,gvkey,date,tone\n10001,1004,200812,1\n"
    assert 'columns = { stock = "gvkey" }' in refusal(table, signal(both))
    assert read(table, signal(both, columns={"stock": "gvkey"})).signals[0].rows["stock"].item() == "1004"


def test_a_linked_compustat_file(write, read, signal):
    linked = "gvkey,LPERMNO,datadate,fyear,conm,tone\n001004,10001,20081231,2008,AAR CORP,1\n"
    inputs = read(write(DATASHARE), signal(linked))
    assert inputs.signals[0].rows.drop("input").rows() == [("10001", date(2008, 12, 31), 1)]
    assert "used before they were known" in inputs.caveats[0]
    assert not read(write(DATASHARE), signal(linked, lag_months=6)).caveats


@pytest.mark.parametrize(
    "header, cells",
    [("ym", "2008m2"), ("year,month", "2008,2"), ("Month,Year", "2.0,2008.0"), ("year,month", "FY08,2008-02")],
)
def test_months_as_stata_users_write_them(read, signal, header, cells):
    rows = read(signal(f"permno,{header},tone\n10001,{cells},1\n")).signals[0].rows
    assert rows.drop("input").rows() == [("10001", date(2008, 2, 29), 1)]


def test_a_month_without_its_year_is_refused(refusal, signal):
    assert "line 3: no date" in refusal(signal("permno,year,month,tone\n10001,2008,2,1\n10001,,3,1\n"))


def test_a_column_added_to_datashare_is_not_left_out_in_silence(write, read):
    path = write("permno,DATE,mvel1,mom1m,bm,tone\n10001,20090130,5,0.1,1,2\n")
    [caveat] = read(path, characteristics=["mvel1"]).caveats
    assert caveat.startswith("No model uses tone from table.csv")
    assert not read(path).caveats


def test_forecasts_in_a_pandas_frame_may_be_dated_by_period():
    frame = pd.DataFrame({"permno": [10001], "month": pd.PeriodIndex(["2008-02"], freq="M"), "forecast": [0.01]})
    assert read_forecasts(frame.set_index(["permno", "month"])).rows.rows() == [("10001", date(2008, 2, 29), 0.01)]


@pytest.mark.parametrize("cell", ["2.5", "2.5%"])
def test_percent_is_taken_off_once(write, cell):
    assert read_holdings(write(f"ticker,Weight (%)\nA,{cell}\n"), 0)["weight"].item() == 0.025
    assert read_forecasts(write(f"id,date,forecast\nA,200802,{cell}\n"), percent=True).rows["forecast"].item() == 0.025


def test_a_total_is_no_holding(write):
    with pytest.raises(InputError, match="line 4: Grand Total is no stock"):
        read_holdings(write("ticker,weight\nSUM,0.1\nALL,0.1\nGrand Total,0.2\n"), 0)


def test_gics_groups_are_not_taken_for_sic_codes(write, read):
    inputs = read(write("ticker,ggroup\nA,4510\nB,4520\n"))
    assert (inputs.industries["industry"].n_unique(), inputs.industry_names) == (2, ("4510", "4520"))


def test_a_stray_file_among_prices_is_named(write, read):
    write("date,close\n2009-01-30,1\n", "prices/A.csv")
    assert "tickers.txt" in read(write("a\nb\n", "prices/tickers.txt").parent).caveats[0]
