"""A period is dated by its last day, and a numbered stock is the same with or without leading zeros."""

from datetime import date

import pandas as pd
import pytest

from premia_schemas.input_settings import InputFile
from premia_sources.cells.codes import StockNames
from premia_sources.cells.dates import parse_dates
from premia_sources.containers.opening import open_tables

DAYS = pd.DataFrame({"date": pd.to_datetime(["2009-01-15"]), "tone": 1.0})


def first_date(path):
    [table] = open_tables("table", InputFile(path=str(path)), ())
    [block] = table.blocks(dict.fromkeys(range(len(table.header)), None))
    return str(block[str(table.header.index("date"))][0])[:10]


@pytest.mark.parametrize(
    ("unit", "end"), {"td": "01-15", "tm": "01-31", "tq": "03-31", "th": "06-30", "ty": "12-31"}.items()
)
def test_stata_periods(tmp_path, unit, end):
    DAYS.to_stata(tmp_path / "a.dta", convert_dates={"date": unit})
    assert first_date(tmp_path / "a.dta") == f"2009-{end}"


@pytest.mark.parametrize("as_index", [False, True])
@pytest.mark.parametrize(("unit", "end"), [("M", "01-31"), ("Q", "03-31")])
def test_pandas_periods(tmp_path, unit, end, as_index):
    periods = DAYS.assign(date=DAYS["date"].dt.to_period(unit))
    (periods.set_index("date") if as_index else periods).to_parquet(tmp_path / "a.parquet")
    assert first_date(tmp_path / "a.parquet") == f"2009-{end}"


def test_quarters_as_text():
    assert parse_dates(["2009Q1", "2009-q4"], None) == [date(2009, 3, 31), date(2009, 12, 31)]


def test_leading_zeros():
    stocks = StockNames()
    assert stocks.parse(["001004"]) == stocks.parse(["1004"]) == ["001004"]
