"""Prices as vendors save them, and as people add to them each month."""

import io
from datetime import date

import pandas as pd
import pytest

from premia_schemas.inputs import Count
from premia_sources.prices.shapes import tickers_of_files

YFINANCE = """\
Price,Close,Close,Volume,Volume
Ticker,AAA,LOW,AAA,LOW
Date,,,,
2020-01-30,10.5,,100,
2020-01-31,11.5,20.5,110,200
"""


def ticker_file(**prices):
    """jan30=10 is a close of 10 on 30 January 2020."""
    return "Date,Adj Close\n" + "".join(f"{day[3:]} {day[:3]} 2020,{price}\n" for day, price in prices.items())


def closes(inputs, stock="AAA"):
    return inputs.prices.rows.filter(stock=stock)["adjusted_close"].to_list()


@pytest.mark.parametrize("by_ticker", [False, True])
@pytest.mark.parametrize("method", ["to_csv", "to_parquet", "to_excel"])
def test_yfinance_s_two_levels_are_a_long_table(read, tmp_path, method, by_ticker):
    frame = pd.read_csv(io.StringIO(YFINANCE), header=[0, 1], index_col=0, parse_dates=True)
    path = tmp_path / "download.xlsx"
    getattr(frame.swaplevel(axis=1).sort_index(axis=1) if by_ticker else frame, method)(path)
    inputs = read(path)
    assert inputs.prices.rows.select("stock", "date", "adjusted_close", "volume").rows() == [
        ("AAA", date(2020, 1, 30), 10.5, 100),
        ("AAA", date(2020, 1, 31), 11.5, 110),
        ("LOW", date(2020, 1, 31), 20.5, 200),
    ]
    assert inputs.accounting == (Count("download.xlsx", "kept", 3),)


def test_a_failed_download_is_named(write, read):
    write("Price,Close\nTicker,DEAD\nDate,\n", "prices/DEAD.csv")
    inputs = read(write("Price,Close\nTicker,AAA\nDate,\n2020-01-31,10\n", "prices/1.csv").parent)
    assert closes(inputs) == [10]
    assert any("no prices in prices/DEAD.csv" in caveat for caveat in inputs.caveats)


@pytest.mark.parametrize("header", ["Date,Close\n", "Price,Close\r\nTicker,AAA\r\nDate,\r\n"])
def test_an_appended_export_may_repeat_the_header(write, read, refusal, header):
    text = f"{header}2020-01-30,10\n{header}2020-01-31,11\n"
    assert closes(read(write(text.encode(), "AAA.csv"))) == [10, 11]
    assert f"line {text.count(chr(10))}:" in refusal(write(text.replace(",11", ",x").encode()))


@pytest.mark.parametrize(
    ("ticker", "names"),
    [
        ("AAPL", ["AAPL (1).csv", "AAPL - Copy.csv", "AAPL_2016-11.csv.gz", "2016-11-30_AAPL.csv", "a/AAPL.xlsx"]),
        ("AAPL", ["daily_adjusted_AAPL.csv", "AAPL Stock Price History.csv", "AAPL_us_d(2).csv"]),
        ("AAPL", ["AAPL_2010-01-01_to_2020-01-31.csv"]),
        ("BRK-B", ["BRK-B.csv", "BRK-B_20200131.csv"]),
        ("DATA", ["DATA.csv", "DATA_daily.csv"]),
        ("2020.HK", ["2020.HK.csv"]),
        ("NEW", ["NEW.csv", "prices_NEW.csv"]),
    ],
)
def test_a_file_s_name_gives_its_ticker(ticker, names):
    assert set(tickers_of_files(names)) == {ticker}


@pytest.mark.parametrize("name", ["AAA (1).csv", "february/aaa.us.txt"])
def test_a_new_download_in_the_same_folder_is_chained(write, read, name):
    write(ticker_file(jan29=1, jan30=2, jan31=3), "prices/BBB.csv")
    folder = write(ticker_file(jan29=100, jan30=110), "prices/AAA.csv").parent
    write(ticker_file(jan29=50, jan30=55, jan31=60), f"prices/{name}")
    inputs = read(folder)
    assert (closes(inputs), closes(inputs, "BBB")) == ([100, 110, 120], [1, 2, 3])
    assert inputs.accounting == (Count("prices", "dropped: repeats another row", 2), Count("prices", "kept", 6))


def test_a_price_taken_before_the_close_gives_way(write, read):
    old = write(ticker_file(jan28=100, jan29=110, jan30=115), "old/AAA.csv")
    inputs = read(old, write(ticker_file(jan28=50, jan29=55, jan30=60, jan31=65), "new/AAA.csv"))
    assert closes(inputs) == [100, 110, 120, 130]
    assert sum(count.rows for count in inputs.accounting) == 7


def test_a_corrected_price_stands_and_is_noted(write, read):
    prices = {f"jan{day}": 100 for day in range(10, 31)}
    old = write(ticker_file(**prices), "old/AAA.csv")
    inputs = read(old, write(ticker_file(**prices | {"jan15": 105, "jan31": 110}), "new/AAA.csv"))
    assert closes(inputs) == [*(prices | {"jan15": 105}).values(), 110]
    assert any("disagree about stock AAA on 2020-01-15" in note for note in inputs.notes)


def test_one_stock_ahead_does_not_finish_the_month(write, read):
    for ticker in ("BBB", "CCC"):
        write(ticker_file(jan30=1, jan31=1, feb03=1), f"prices/{ticker}.csv")
    inputs = read(write(ticker_file(jan30=1, jan31=1, feb28=1), "prices/AAA.csv").parent)
    assert inputs.prices.rows["date"].max() == date(2020, 1, 31)
    assert "2020-02 is left out: most stocks' prices stop by 2020-02-03" in inputs.caveats[0]


def test_stocks_left_behind_are_named(write, read):
    write(ticker_file(jan30=1, jan31=1), "prices/GONE.csv")
    write(ticker_file(jan30=1, jan31=1, feb03=1), "prices/STALE.csv")
    absent, stale = read(write(ticker_file(feb27=1, feb28=1), "prices/AAA.csv").parent).caveats
    assert "No price in 2020-02, and so no later forecast, for GONE." in absent
    assert "for STALE on 2020-02-03." in stale


def test_a_ticker_that_failed_does_not_hide_the_others_closes(write, read):
    path = write("My prices\n\nPrice, Adj Close, Close\nTicker, DEAD, AAA\nDate,,\n2020-01-31,,10\n")
    assert closes(read(path)) == [10]


def test_an_update_with_fewer_columns_is_named(write, read):
    old = write("Date,Close,Adj Close,Volume\n2020-01-30,2,1,5\n2020-01-31,2,1,5\n", "old/AAA.csv")
    [caveat] = read(old, write("Date,Close\n2020-01-31,1\n2020-02-03,1\n2020-02-28,1\n", "new/AAA.csv")).caveats
    assert "the month before has: close, volume." in caveat


def test_a_month_that_may_not_be_over_is_named(write, read):
    [caveat] = read(write(ticker_file(jan01=1, feb01=1, mar01=1))).caveats
    assert "2020-03 as a whole month" in caveat
