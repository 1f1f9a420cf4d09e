"""Downloads that meet, overlap, stop early or fail, on any market's calendar and in any shape."""

from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from premia_schemas.errors import InputError
from premia_sources.prices.periods import TradingDays
from premia_sources.prices.shapes import tickers_of_files
from tests.prices.markets import Built, changed, closes, market

MONTHLY, DAILY = market(), market(daily=True, years=3)
JOIN = date(2014, 1, 1)
both = pytest.mark.parametrize("rows", [MONTHLY, DAILY], ids=["monthly", "daily"])


def halves(rows):
    return closes(rows.filter(pl.col("date") < JOIN)), closes(rows.filter(pl.col("date") >= JOIN))


def assert_same_returns(built, other):
    assert_frame_equal(*(one.rows.select("stock", "month", "excess_return") for one in (built, other)), abs_tol=1e-8)


def folder_of(path, rows):
    path.mkdir()
    for (ticker,), prices in closes(rows).group_by("ticker"):
        prices.drop("ticker").write_csv(path / f"{ticker}.csv")
    return path


@both
@pytest.mark.parametrize("factor", [2 / 3, 1 / 2, 15])
def test_a_split_between_downloads_that_only_meet_is_refused(tmp_path, rows, factor):
    old, new = halves(changed(rows, factor, JOIN))
    with pytest.raises(InputError, match=r"without sharing a date.*S01 moves.*one_download"):
        Built(tmp_path, old, new)
    (folder := tmp_path / "years").mkdir()
    old.write_csv(folder / "old.csv")
    new.write_csv(folder / "new.csv")
    with pytest.raises(InputError, match="Files in years"):
        Built(tmp_path, folder)


@both
def test_parts_of_one_download_are_read_whole(tmp_path, rows):
    assert_same_returns(Built(tmp_path, *halves(rows)), Built(tmp_path, closes(rows)))
    crash = changed(rows, 0.12, JOIN)
    assert_same_returns(Built(tmp_path, *halves(crash), reading={"one_download": True}), Built(tmp_path, closes(crash)))


def test_a_dividend_between_downloads_that_only_meet_is_refused(tmp_path):
    old, new = (rows.with_columns(adj_close="close") for rows in halves(MONTHLY))
    with pytest.raises(InputError, match="without sharing a date"):
        Built(tmp_path, old, new.with_columns(pl.col("adj_close") * 0.98))


@both
@pytest.mark.parametrize(
    "fault",
    [
        (0.5, date(2013, 9, 30)),
        (1.4, date(2013, 9, 30), date(2013, 9, 30)),
        (1.4, date(2013, 1, 31), date(2013, 1, 31)),
    ],
    ids=["missed split", "bad price", "bad first shared price"],
)
def test_a_later_download_mends_an_earlier_one(tmp_path, rows, fault):
    old, _ = halves(changed(rows, *fault))
    new = closes(rows.filter(pl.col("date") >= date(2013, 1, 31))).with_columns(pl.col("close") * 0.8)
    built = Built(tmp_path, new, old)
    assert_same_returns(built, Built(tmp_path, closes(rows)))
    assert built.accounting.filter(pl.col("input").str.starts_with("table"))["rows"].sum() == len(old) + len(new)


def test_a_later_download_s_bad_tick_does_not_stand(tmp_path):
    new = closes(changed(MONTHLY, 0.1, date(2013, 9, 30), date(2013, 9, 30)))
    assert_same_returns(Built(tmp_path, halves(MONTHLY)[0], new), Built(tmp_path, closes(MONTHLY)))


def stopping(rows, stocks, early, late):
    return rows.filter(pl.col("date") <= pl.when(pl.col("permno") <= 10000 + stocks).then(early).otherwise(late))


def test_a_month_that_most_downloads_stop_short_of_is_left_out(tmp_path):
    built = Built(tmp_path, folder_of(tmp_path / "prices", stopping(DAILY, 10, date(2014, 1, 20), date(2014, 2, 3))))
    assert built.rows["month"].max() == date(2014, 1, 31)
    assert built.rows.filter(month=date(2014, 1, 31))["excess_return"].count() == 0


def test_an_older_batch_loses_its_part_month_and_a_lone_exit_does_not(tmp_path):
    for stocks, returns in ((4, 8), (1, 12)):
        built = Built(
            tmp_path, closes(stopping(DAILY, stocks, date(2014, 1, 20), date.max)), universe={"min_stocks": 5}
        )
        assert built.rows.filter(month=date(2014, 1, 31))["excess_return"].count() == returns


DAY = pl.col("date")


@pytest.mark.parametrize(
    ("rows", "last", "is_whole"),
    [
        (DAILY.remove(DAY.dt.month() == 12, DAY.dt.day() == 31), date(2014, 12, 30), True),
        (DAILY, date(2014, 12, 30), False),
        # Sunday to Thursday: October 2014 ends on a Friday, and November on a Sunday.
        (DAILY.with_columns(DAY - pl.duration(days=1)), date(2014, 10, 30), True),
        (DAILY.with_columns(DAY - pl.duration(days=1)), date(2014, 11, 27), False),
        # A market that trades on Good Friday, which ended March 2013.
        (DAILY, date(2013, 3, 28), False),
        (DAILY.remove(date(2012, 4, 6) == DAY), date(2013, 3, 28), True),
    ],
)
def test_the_last_trading_day_is_the_market_s_own(tmp_path, rows, last, is_whole):
    prices = closes(rows.filter(DAY.le(last)))
    assert (Built(tmp_path, prices).inputs.prices.rows["date"].max() == last) == is_whole
    assert Built(tmp_path, prices, reading={"last_month_is_whole": True}).inputs.prices.rows["date"].max() == last


@pytest.mark.parametrize(
    "content", ["", '{\n"note": "request failed"\n}\n', "<html>\n<p>Too many requests</p>\n", "Date,Close\n"]
)
def test_a_failed_download_is_listed_and_counted(tmp_path, content):
    folder = folder_of(tmp_path / "prices", MONTHLY)
    (folder / "MMM.csv").write_text(content)
    built = Built(tmp_path, folder)
    assert (built.rows["stock"].n_unique(), built.counted("failed download")) == (12, 1)
    assert "prices/MMM.csv" in built.said


@pytest.mark.parametrize("name", ["{}.{}", "{}_{}", "{1}_{0}"])
@pytest.mark.parametrize("date_name", ["Date", "Index", ""])
def test_quantmod_s_columns_are_a_long_table(tmp_path, name, date_name):
    rows = MONTHLY.with_columns(pl.col("ticker").replace({"S01": "BRK.B", "S02": "LOW"}))
    columns = {date_name: rows["date"].unique().sort()}
    for (ticker,), prices in rows.group_by("ticker"):
        fields = {"Close": prices["value"] * 2, "Volume": prices["volume"], "Adjusted": prices["value"]}
        columns |= {name.format(ticker, field): values for field, values in fields.items()}
    built = Built(tmp_path, pl.DataFrame(columns))
    assert_same_returns(built, Built(tmp_path, closes(rows)))
    assert "dolvol" in built.features


@pytest.mark.parametrize("ticker", ["ID", "RET", "PRICE", "LAST", "OPEN", "VOL", "TIC", "SIC", "YEAR", "MONTH", "2020"])
def test_a_ticker_may_look_like_a_column_s_name(tmp_path, ticker):
    rows = closes(MONTHLY).with_columns(pl.col("ticker").replace("S01", ticker))
    assert_same_returns(Built(tmp_path, rows.pivot("ticker", index="date")), Built(tmp_path, rows))


def test_a_wide_table_may_have_bloomberg_s_names_and_a_column_of_remarks(tmp_path):
    rows = closes(MONTHLY).with_columns(pl.col("ticker") + " US Equity")
    wide, expected = rows.pivot("ticker", index="date"), Built(tmp_path, rows)
    assert_same_returns(Built(tmp_path, wide), expected)
    assert_same_returns(Built(tmp_path, (wide.with_columns(Remarks=pl.lit("checked")), {"role": "prices"})), expected)


def test_a_folder_of_wide_years(tmp_path):
    (folder := tmp_path / "years").mkdir()
    for (year,), rows in closes(MONTHLY).group_by(DAY.dt.year()):
        rows.pivot("ticker", index="date").write_csv(folder / f"{year}.csv")
    assert_same_returns(Built(tmp_path, folder), Built(tmp_path, closes(MONTHLY)))


def test_a_folder_whose_close_has_another_name_is_told_to_map_it(tmp_path):
    folder = folder_of(tmp_path / "prices", MONTHLY)
    for file in folder.iterdir():
        file.write_text(file.read_text().replace("date,close", "Datum,Zuletzt"))
    with pytest.raises(InputError, match=r'close = "\.\.\."'):
        Built(tmp_path, folder)
    assert_same_returns(Built(tmp_path, (folder, {"columns": {"close": "Zuletzt"}})), Built(tmp_path, closes(MONTHLY)))


def test_a_ticker_in_a_file_s_name_may_look_like_a_year():
    assert tickers_of_files(["2002_TW.csv", "2330_TW.csv", "1301_TW_2024.csv"]) == ["2002_TW", "2330_TW", "1301_TW"]
    assert tickers_of_files(["prices_1928.csv", "prices_7203.csv"]) == ["1928", "7203"]
    assert tickers_of_files(["AAPL_2019.csv", "AAPL_2020.csv"]) == ["AAPL", "AAPL"]


def test_real_prices_in_yearly_files_are_not_refused(sample_data, tmp_path):
    rows = pl.read_parquet(sample_data / "stocks/monthly_all.parquet").filter(DAY.dt.year() >= 2012)
    for (year,), prices in rows.group_by(DAY.dt.year()):
        prices.write_parquet(tmp_path / f"{year}.parquet")
    assert Built(tmp_path, tmp_path).rows["month"].max() == date(2017, 11, 30)


def test_a_fifth_thursday_in_november_is_no_thanksgiving():
    days = pl.date_range(date(2015, 1, 1), date(2017, 11, 29), eager=True)
    days = days.filter(
        (days.dt.weekday() < 6) & ~days.is_in([date(2015, 11, 26), date(2016, 11, 24), date(2017, 11, 23)])
    )
    assert TradingDays(days, daily=True).last_of(date(2017, 11, 1)) == date(2017, 11, 30)


def test_a_download_that_was_cut_off_is_left_out_but_a_fault_in_many_is_refused(tmp_path):
    for (ticker,), rows in closes(market()).group_by("ticker"):
        rows.drop("ticker").write_csv(tmp_path / f"{ticker}.csv")
    (tmp_path / "ZEROS.csv").write_bytes(bytes(300))
    (tmp_path / "CUT.csv").write_text("date,close\n2012-01-31,3\n2012-0")
    built = Built(tmp_path, tmp_path)
    assert (built.rows["stock"].n_unique(), built.counted("failed download")) == (12, 2)
    assert "CUT.csv is left out" in built.said
    (tmp_path / "CUT2.csv").write_text("date,close\n2012-01-31,3\n2012-0")
    with pytest.raises(InputError, match="cut short"):
        Built(tmp_path, tmp_path)


def test_a_sector_beside_prices_is_their_industry_and_write_zoo_parts_cells_with_spaces(tmp_path):
    rows = closes(market())
    assert "indmom" in Built(tmp_path, rows.with_columns(Sector=pl.lit("Banks"))).features
    wide = rows.pivot("ticker", index="date").rename(lambda name: "Index" if name == "date" else f"{name}.Adjusted")
    wide.write_csv(tmp_path / "zoo.txt", separator=" ")
    assert (
        Built(tmp_path, tmp_path / "zoo.txt").rows["excess_return"].equals(Built(tmp_path, rows).rows["excess_return"])
    )
