"""Bad ticks, changes of unit, padding and halts, from the files to the study's rows."""

from datetime import date

import polars as pl
import pytest
from pytest import approx

from tests.prices.markets import Built, changed, closes, market, true

MONTHLY, DAILY = market(), market(daily=True, years=3)
SEPTEMBER, OCTOBER = date(2013, 9, 1), date(2013, 10, 1)
LAST_DAY = date(2013, 9, 30)
both = pytest.mark.parametrize("rows", [MONTHLY, DAILY], ids=["monthly", "daily"])


def missing(built):
    rows = built.rows.filter(pl.col("excess_return").is_null(), pl.col("month") < pl.col("month").max())
    return [(stock, f"{month:%Y-%m}") for stock, month in rows.select("stock", "month").iter_rows()]


@both
@pytest.mark.parametrize("factor", [0.01, 0.1, 0.2, 10, 40, 1000])
def test_a_tick_loses_both_returns_and_leaves_the_features_once_it_is_undone(tmp_path, rows, factor):
    built = Built(tmp_path, closes(changed(rows, factor, LAST_DAY, LAST_DAY)))
    assert missing(built) == [("S01", "2013-09"), ("S01", "2013-10")]
    assert "(2 in all): S01 2013-" in built.said
    assert [built.at("S01", 2013, 11, name) for name in ("mom1m", "mom6m")] == [None, None]
    # Whoever held the stock earned what it really did over the two months.
    both_months = (1 + true(rows, "S01", 2013, 9)) * (1 + true(rows, "S01", 2013, 10)) - 1
    assert built.at("S01", 2013, 9, "MonthReturn") == approx(both_months, abs=1e-6)


def test_a_tick_is_believed_until_it_is_undone(tmp_path):
    built = Built(tmp_path, closes(changed(MONTHLY, 0.1, LAST_DAY, LAST_DAY)))
    assert built.at("S01", 2013, 10, "mom1m") == approx((1 + true(MONTHLY, "S01", 2013, 9)) / 10 - 1)


@pytest.mark.parametrize("factor", [0.1, 0.5, 3, 40])
def test_a_tick_within_a_month_spoils_no_month(tmp_path, factor):
    day = date(2013, 9, 13)
    built = Built(tmp_path, closes(changed(DAILY, factor, day, day)))
    assert missing(built) == []
    assert built.rows["maxret"].max() < 0.1
    assert built.rows["idiovol"].max() < 0.05


@both
@pytest.mark.parametrize(("factor", "end"), [(0.01, date.max), (0.001, date.max), (0.025, date(2013, 11, 15))])
def test_a_change_of_unit_is_no_return(tmp_path, rows, factor, end):
    built = Built(tmp_path, closes(changed(rows, factor, date(2013, 9, 10), end)))
    assert missing(built) == [("S01", "2013-09"), *[("S01", "2013-11")] * (end < date.max)]
    assert built.at("S01", 2013, 10) == approx(true(rows, "S01", 2013, 10), abs=1e-6)
    assert built.at("S01", 2014, 1, "mom6m") is None


def test_a_new_currency_is_no_return(tmp_path):
    rows = MONTHLY.with_columns(pl.col("value") / pl.when(pl.col("date") > SEPTEMBER).then(6.55957).otherwise(1))
    assert {month for _, month in missing(Built(tmp_path, closes(rows)))} == {"2013-09"}


@both
@pytest.mark.parametrize(("fall", "rebound"), [(0.12, 1), (0.03, 1), (0.1, 3), (0.4, 1.6), (8, 0.5)])
def test_a_real_move_stays(tmp_path, rows, fall, rebound):
    built = Built(tmp_path, closes(changed(changed(rows, fall, LAST_DAY), rebound, OCTOBER)))
    assert missing(built) == []
    assert built.at("S01", 2013, 9) == approx(fall * (1 + true(rows, "S01", 2013, 9)) - 1, abs=1e-6)


def test_a_loss_of_99_percent_stays_if_the_stock_ends_or_is_dumped(tmp_path):
    crashed, loss = changed(MONTHLY, 0.01, SEPTEMBER), (1 + true(MONTHLY, "S01", 2013, 9)) / 100 - 1
    ended = crashed.remove(pl.col("date") > OCTOBER, ticker="S01")
    assert Built(tmp_path, closes(ended)).at("S01", 2013, 9) == approx(loss)
    dumped = changed(crashed, 30, SEPTEMBER, column="volume").select("date", "ticker", "volume", close="value")
    assert Built(tmp_path, dumped).at("S01", 2013, 9) == approx(loss)


def standing_still(rows, end=date.max):
    is_still = (pl.col("ticker") == "S01") & pl.col("date").is_between(SEPTEMBER, end)
    return rows.with_columns(pl.when(~is_still).then("value").forward_fill())


@both
def test_a_padded_stock_leaves_once_its_flat_months_have_passed(tmp_path, rows):
    built = Built(tmp_path, closes(standing_still(rows)))
    assert missing(built) == [("S01", f"2013-{month:02}") for month in (9, 10, 11)]
    assert built.rows.filter(stock="S01")["month"].max() == date(2013, 11, 30)
    assert built.counted("price unchanged") == (26 if rows is MONTHLY else 14)


def test_a_flat_stock_that_trades_stays(tmp_path):
    built = Built(tmp_path, standing_still(MONTHLY).select("date", "ticker", "volume", close="value"))
    assert built.at("S01", 2015, 6) == 0


def test_a_padded_halt_costs_its_holder_the_whole_move(tmp_path):
    rows = changed(standing_still(MONTHLY, date(2014, 2, 28)), 0.2, date(2014, 3, 1))
    move = true(rows, "S01", 2014, 3, "value") / true(rows, "S01", 2013, 8, "value") - 1
    assert Built(tmp_path, closes(rows)).at("S01", 2013, 11, "MonthReturn") == approx(move)


HALTED = changed(MONTHLY, 0.12, OCTOBER).remove(pl.col("date") == LAST_DAY, ticker="S01")
MOVE = true(HALTED, "S01", 2013, 10, "value") / true(HALTED, "S01", 2013, 8, "value") - 1


def as_crsp(rows):
    """The halted month has an empty row, and the next return runs from the last price."""
    returns = rows.select("permno", "date", ret=pl.col("value").pct_change().over("permno"), prc="value")
    return pl.concat([returns, pl.DataFrame({"permno": [10002], "date": [LAST_DAY]})], how="diagonal_relaxed")


@pytest.mark.parametrize(
    ("table", "stock"), [(closes(HALTED), "S01"), (as_crsp(HALTED), 10002)], ids=["prices", "crsp"]
)
def test_a_halt_costs_its_holder_the_whole_move(tmp_path, table, stock):
    built = Built(tmp_path, table)
    assert (built.at(stock, 2013, 9), built.at(stock, 2013, 9, "MonthReturn")) == (None, approx(MOVE))
    assert built.at(stock, 2013, 11, "mom1m") is None
    yearly = Built(tmp_path, table, features={"horizon": 12})
    for month, last in ((3, (2014, 2)), (9, (2014, 8))):
        growth = true(HALTED, "S01", *last, "value") / true(HALTED, "S01", 2013, month - 1, "value")
        assert yearly.at(stock, 2013, month) == approx(growth - 1, abs=1e-6)
    # A year that ends during the halt cannot know how it will end.
    growth = true(HALTED, "S01", 2013, 8, "value") / true(HALTED, "S01", 2012, 9, "value")
    assert yearly.at(stock, 2012, 10) == approx(growth - 1, abs=1e-6)


def test_the_move_across_a_halt_is_earned_once(tmp_path):
    table = MONTHLY.select("permno", pl.col("date").alias("DATE"), mvel1="value", bm="volume")
    built = Built(tmp_path, table, as_crsp(HALTED))
    assert [built.at(10002, 2013, month, "MonthReturn") for month in (9, 10)] == [approx(MOVE), None]


def test_rows_that_were_screened_out_are_no_halt(tmp_path):
    screened = changed(MONTHLY, 0.5, SEPTEMBER).select("permno", "date", "ret", prc="value")
    built = Built(tmp_path, screened.remove(pl.col("date") == LAST_DAY, permno=10002))
    assert built.at(10002, 2013, 9, "MonthReturn") is None


def test_a_market_s_long_holiday_loses_no_return(tmp_path):
    rows = changed(DAILY, 1.2, date(2013, 10, 9)).remove(pl.col("date").is_between(OCTOBER, date(2013, 10, 13)))
    built = Built(tmp_path, closes(rows))
    reopening = rows.filter(pl.col("date").is_between(LAST_DAY, date(2013, 10, 14)), ticker="S01")["value"]
    assert built.at("S01", 2013, 11, "maxret") == approx(reopening[1] / reopening[0] - 1)
