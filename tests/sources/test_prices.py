import zipfile
from datetime import date
from itertools import permutations

import pytest

from premia_schemas.inputs import Count
from premia_sources.prices.periods import TradingDays

LONG = """
    date,ticker,close
    2020-01-30,NA,10
    2020-01-31,NA,11
    2020-01-31,BRK.B,20
"""
EXPECTED = [("BRK.B", date(2020, 1, 31), 20), ("NA", date(2020, 1, 30), 10), ("NA", date(2020, 1, 31), 11)]


def closes(inputs):
    return inputs.prices.rows.select("stock", "date", "adjusted_close").rows()


def one_stock(dates, prices=None):
    lines = (f"{day},a,{price}\n" for day, price in zip(dates, prices or [10] * len(dates), strict=True))
    return "date,ticker,close\n" + "".join(lines)


def test_long_wide_folder_and_zip_agree(write, read, tmp_path):
    wide = write("Date,NA,BRK.B\n2020-01-29,,\n2020-01-30,10,\n2020-01-31,11,20\n", "wide.csv")
    write("Date,Close\n2020-01-31,11\n2020-01-30,10\n", "folder/NA.us.txt")
    write("Date,Close\n2020-01-31,20\n", "folder/BRK.B.csv")
    write("", "folder/empty.csv")
    write("About these files", "folder/README.txt")
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for member in (tmp_path / "folder").iterdir():
            archive.write(member, f"data/{member.name}")
    for path in (write(LONG), wide, tmp_path / "folder", tmp_path / "all.zip"):
        assert closes(read(path)) == EXPECTED
    assert read(wide).accounting == (Count("wide.csv", "dropped: no price", 1), Count("wide.csv", "kept", 2))
    assert read(tmp_path / "folder").accounting[-1] == Count("folder", "kept", 3)


def test_wide_tickers_named_like_factors_are_still_tickers(write, read):
    inputs = read(write(",RF,CMA,LOW,AAA\n2020-01-31,1,2,3,4\n"))
    assert inputs.prices.rows["stock"].to_list() == ["AAA", "CMA", "LOW", "RF"]


def test_a_lone_close_is_no_traded_price_unless_it_is_said_to_be(write, read):
    both = read(write(LONG), settings={"close_is_adjusted": False})
    assert both.prices.rows["close"].to_list() == [20, 10, 11]
    assert any("later splits" in note for note in both.caveats)
    assert "close" not in read(write(LONG)).prices.rows.columns


def test_known_columns_are_read_and_others_are_not(write, read):
    header = "Symbol,Date,Open,High,Low,Close,Adj Close,Volume,Shares,SIC,tone\n"
    inputs = read(write(header + "a,2020-01-31,1,12,0,10,5,0,700,3571,x\n"), settings={"close_is_traded": True})
    expected = {
        "stock": "a",
        "date": date(2020, 1, 31),
        "input": "table.csv",
        "adjusted_close": 5,
        "close": 10,
    }
    assert inputs.prices.rows.to_dicts() == [
        expected | {"high": 12, "low": None, "volume": 0, "shares": 700, "industry": 35}
    ]
    assert inputs.characteristics is None


def test_every_row_is_accounted_for(write, read):
    days = ["2020-01-28", "2020-01-29", "2020-01-30", "2020-01-31", "2020-01-31", "2020-02-03"]
    inputs = read(write(one_stock(days, ["null", 0, 10, 11, 11, 12])))
    assert {count.outcome: count.rows for count in inputs.accounting} == {
        "dropped: no price": 1,
        "dropped: price is not positive": 1,
        "dropped: repeats another row": 1,
        "dropped: final part month": 1,
        "kept": 2,
    }


@pytest.mark.parametrize("day", ["2020-01-31", "2020-02-28", "2021-05-28", "2024-03-28", "2018-03-29", "2021-12-31"])
def test_last_trading_day(day):
    assert TradingDays([], daily=True).last_of(date.fromisoformat(day).replace(day=1)) == date.fromisoformat(day)


@pytest.mark.parametrize(
    ("dates", "daily", "kept"),
    [
        (["2024-02-28", "2024-02-29", "2024-03-27", "2024-03-28"], True, 4),
        (["2024-02-28", "2024-02-29", "2024-03-26", "2024-03-27"], True, 2),
        (["2020-03-31", "2020-04-30", "2020-05-29"], False, 3),
        (["2020-03-31", "2020-04-30", "2020-05-20"], False, 2),
        (["2020-03-01", "2020-04-01", "2020-05-01"], False, 3),
        (["2020-03-01", "2020-04-01", "2020-05-01", "2020-05-12"], False, 2),
        (["202003", "202004", "202005"], False, 3),
    ],
)
def test_only_a_part_month_is_dropped(write, read, dates, daily, kept):
    prices = read(write(one_stock(dates))).prices
    assert (prices.daily, prices.rows.height) == (daily, kept)


def test_last_trade_reveals_a_part_month_behind_a_month_end_label(write, read):
    path = write("date,ticker,last_trade,close\n2017-10-31,a,2017-10-31,1\n2017-11-30,a,2017-11-10,1\n")
    assert read(path).prices.rows["date"].to_list() == [date(2017, 10, 31)]


def test_a_later_download_is_chained_and_changes_no_earlier_price(write, read):
    old = write(one_stock(["2020-01-31", "2020-02-28", "2020-03-31", "2020-04-09"], [100, 110, 120, 90]), "z.csv")
    after_split = write(one_stock(["2020-02-29", "2020-03-31", "2020-04-30"], [55, 60, 66]), "a.csv")
    traded = {"close_is_adjusted": False}
    for inputs in (read(*files, settings=traded) for files in permutations((old, after_split))):
        assert inputs.prices.rows["adjusted_close"].to_list() == [100, 110, 120, 132]
        assert inputs.prices.rows["close"].to_list() == [100, 110, 120, 66]
        assert Count("a.csv", "dropped: repeats another row", 2) in inputs.accounting


def test_a_second_file_can_finish_the_month(write, read):
    old = write(one_stock(["2020-01-28", "2020-01-29"]), "old.csv")
    inputs = read(old, write(one_stock(["2020-01-30", "2020-01-31"]), "new.csv"))
    assert inputs.prices.rows.height == 4


def test_a_file_of_one_month_is_judged_by_the_others(write, read):
    history = write(one_stock(["2020-01-31", "2020-02-28"]), "history.csv")
    assert read(history, write(one_stock(["2020-03-10"]))).prices.rows.height == 2


def test_downloads_may_differ_by_rounding_but_not_in_returns(write, read, refusal):
    days = ["2020-01-30", "2020-01-31"]
    old = write(one_stock(days, [10, 11]), "old.csv")
    assert read(old, write(one_stock(days, [3.33, 3.67]), "new.csv")).prices.rows.height == 2
    message = refusal(old, write(one_stock(days, [5, 5.6]), "new.csv"))
    assert "new.csv and old.csv disagree about stock a on 2020-01-31: its return is 12.00% and 10.00%" in message


def test_split_like_jumps_are_pointed_out(write, read):
    inputs = read(write(one_stock(["2020-01-29", "2020-01-30", "2020-01-31"], [100, 50.4, 30])))
    [note] = [note for note in inputs.caveats if "look like splits" in note]
    assert ": a on 2020-01-30 (×0.50)." in note


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (one_stock(["2020-01-17", "2020-01-24", "2020-01-31"]), "7 days apart"),
        (one_stock(["2020-01-09", "2020-01-10"]), "No whole month"),
        (one_stock(["2020-01-31", "2020-01-31"], [1, 2]), "disagree about stock a"),
        ("date,AAA,BBB\n2020-01-31,0.01,-0.02\n", "may hold returns"),
        ("date,ticker,high,low\n2020-01-31,a,2,1\n", "no close column"),
        ("date,close\n2020-01-31,1\n2020-01-31,2\n2020-01-31,3\n", "no stock column"),
        ("date,ticker,close,volume\n2020-01-31,a,1,-5\n", "column volume, line 2"),
    ],
)
def test_refusals(write, refusal, content, cause):
    assert cause in refusal(write(content))


def test_daily_and_monthly_files_do_not_mix(write, refusal):
    assert "one frequency" in refusal(write(LONG), write(one_stock(["201911", "201912"]), "monthly.csv"))


def test_a_folder_holds_only_prices(write, refusal):
    write("Date,Close\n2020-01-31,20\n", "folder/a.csv")
    assert "folder/crsp.csv" in refusal(write("permno,date,ret\n1,202001,0\n", "folder/crsp.csv").parent)


def test_industries_follow_the_prices_spelling(write, read, refusal):
    codes = write("Ticker|SIC\nbrk.b|6331\nbrk.b|6399\nX|100\nY|\nZ|1000\nZ|2000\n", "codes.csv")
    inputs = read(codes, write(LONG))
    assert inputs.industries.rows() == [("BRK.B", 63), ("X", 1)]
    assert sum(count.rows for count in inputs.accounting if count.input == "codes.csv") == 6
    assert "disagree about stock X" in refusal(codes, write("ticker,sic2\nX,2\n", "more.csv"))
