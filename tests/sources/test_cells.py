from datetime import date

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from premia_sources.cells.bad_cell import BadCellError
from premia_sources.cells.codes import StockNames, match_stocks, parse_exchanges, plain_code
from premia_sources.cells.dates import parse_dates
from premia_sources.cells.numbers import find_decimal_mark, parse_numbers


def number(text, mark="."):
    return parse_numbers(pl.Series([text]), mark, letters_are_missing=False, in_percent=False).item()


@pytest.mark.parametrize(
    ("text", "mark", "expected"),
    [
        ("2,043.94", ".", 2043.94),
        ("2.043,94", ",", 2043.94),
        ("1.234", ",", 1234),
        ("1\u00a0234,5", ",", 1234.5),
        ("1'234.5", ".", 1234.5),
        ("1.5e-7", ",", 1.5e-7),
        (" $12.50 ", ".", 12.5),
        ("(0.25)", ".", -0.25),
        ("−0,25", ",", -0.25),
        ("25%", ".", 0.25),
        ("1.34M", ".", 1_340_000),
        ("6,8 k", ",", 6800),
        ("-$1.2bn", ".", -1_200_000_000),
        ("12.5x", ".", 12.5),
        ("₹1,23,456.70", ".", 123456.7),
        ("0.25-", ".", -0.25),
        ("１２．５", ".", 12.5),
        (" $ -   ", ".", 0),
        *((code, ".", None) for code in ("#N/A", "#N/A N/A", "#N/A Invalid Security", "$$ER: E100", "-", "NM", "n.a.")),
        (".", ",", None),
    ],
)
def test_numbers(text, mark, expected):
    assert number(text, mark) == expected


@pytest.mark.parametrize("text", ["1,5", "0,123", "12,34.5", "1.2.3", "5 kg", "$", "C", "#DIV/0!"])
def test_what_is_no_number_is_refused(text):
    with pytest.raises(BadCellError):
        number(text)


def test_a_percent_sign_in_a_percent_column_divides_once():
    assert parse_numbers(pl.Series(["25%", "50"]), ".", False, in_percent=True).to_list() == [0.25, 0.5]


@given(st.floats(-1e9, 1e9), st.booleans(), st.booleans())
def test_any_formatted_number_reads_back(value, grouped, with_comma):
    text = f"{value:{',' if grouped else ''}.4f}"
    text = text.translate(str.maketrans(".,", ",.")) if with_comma else text
    mark = find_decimal_mark([pl.Series([text])], default=None)
    assert number(text, mark) == float(f"{value:.4f}")


@pytest.mark.parametrize(
    "text",
    [
        *("19840731", "19840731.0", "1984-07-31", "1984/7/31", "31JUL1984", "31-Jul-1984", "07/31/1984"),
        *("31/07/1984", "31.07.1984", "July 31, 1984", "Tue, 31 Jul 1984", "1984-07-31T23:00:00-05:00"),
        *("31/07/84", "7/31/84", "31-Jul-84", "31JUL84", "Jul-84", "Jul 31, 84", "1984年7月31日", "460080000"),
        *("31JUL1984:00:00:00", "7/31/1984 4:00 PM", "198407", "1984-07", "1984m7", "07/1984", "Jul 1984"),
    ],
)
def test_date_spellings(text):
    assert parse_dates([text], None) == [date(1984, 7, 31)]


@given(
    st.lists(st.dates(date(1900, 1, 1), date(2100, 1, 1)), min_size=1),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%Y%m%d", "%d%b%Y", "%Y-%m-%d"]),
)
def test_dates_are_read_right_or_refused_as_ambiguous(days, spelling):
    try:
        assert parse_dates([day.strftime(spelling) for day in days], None) == days
    except BadCellError as error:
        assert error.setting == "date_order"
        assert max(day.day for day in days) <= 12


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["01/02/2024"], "day or the month first"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "one order throughout"),
        (["42983"], "count of days"),
        (["19840231"], "not a date"),
        (["1984-02-31"], "not a date"),
        (["1984.1"], "not a date"),
    ],
)
def test_doubtful_dates_are_refused(texts, cause):
    with pytest.raises(BadCellError, match=cause):
        parse_dates(texts, None)


def month_ends(first, last):
    return pl.date_range(date(first, 1, 1), date(last, 12, 1), "1mo", eager=True).dt.month_end().to_list()


@pytest.mark.parametrize("spelling", ["%d/%m/%y", "%m/%d/%y", "%y-%m-%d", "%d-%b-%y", "%b-%y"])
@pytest.mark.parametrize("years", [(1995, 2005), (1957, 2020), (1927, 2023), (2001, 2012), (1960, 1975)])
def test_two_digit_years_make_the_latest_run_that_ends_in_the_past(spelling, years):
    days = month_ends(*years)
    assert parse_dates([day.strftime(spelling) for day in days], None) == days


def test_daily_dates_with_two_digit_years_are_not_read_year_first():
    days = pl.date_range(date(2012, 1, 1), date(2015, 12, 31), eager=True).to_list()
    assert parse_dates([day.strftime("%d/%m/%y") for day in days], None) == days


def test_two_digit_years_that_leave_the_century_or_the_order_open_are_refused():
    with pytest.raises(BadCellError, match="century open"):
        parse_dates([day.strftime("%b-%y") for day in month_ends(1901, 2000)], None)
    year_ends = [f"31/12/{year:02}" for year in range(1, 10)]
    with pytest.raises(BadCellError, match="year first or last"):
        parse_dates(year_ends, None)
    assert parse_dates(year_ends, "day_first")[0] == date(2001, 12, 31)


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y"])
def test_the_first_of_each_month_is_not_the_first_days_of_each_january(spelling):
    days = [day.replace(day=1) for day in month_ends(2018, 2020)]
    assert parse_dates([day.strftime(spelling) for day in days], None) == days


def test_stated_date_order():
    assert parse_dates(["01/02/2024"], "day_first") == [date(2024, 2, 1)]
    assert parse_dates(["01/02/2024"], "month_first") == [date(2024, 1, 2)]


def test_stock_names():
    assert StockNames().parse(["10001.0", " 10002", "10,003", "NA"]) == ["10001", "10002", "10003", None]
    assert StockNames().parse(["NA", "nan", "0700.HK", " "]) == ["NA", "nan", "0700.HK", None]


def test_a_users_stocks_match_a_studys():
    known = pl.Series(["00003", "AAPL", "Nestlé"])
    assert match_stocks(pl.Series([3, 4, None]), known).to_list() == ["00003", None, None]
    assert match_stocks(pl.Series([3.0]), known).to_list() == ["00003"]
    assert match_stocks(pl.Series([" aapl", "003", "Nestle\u0301"]), known).to_list() == ["AAPL", "00003", "Nestlé"]


def test_codes_that_passed_through_floats():
    assert parse_exchanges(["3.000", "1,0"]) == ["Nasdaq", "NYSE"]
    assert [plain_code(text) for text in ("3,571", "3.571", "3571.0", "35.000")] == ["3571", "3571", "3571", "35"]
