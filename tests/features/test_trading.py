"""The value traded, the spread and the daily returns that portfolios are given."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from pytest import approx

from premia_schemas.errors import InputError
from tests.features.tables import build, month_ends, write

SPREAD, STOCKS = 0.01, 10
DATING = {"role": "characteristics", "known_at": "month_end", "return_month": "next", "return_kind": "total"}


@pytest.fixture(scope="module")
def days():
    """Each day has 80 trades at the bid or the ask, and every stock splits in two in its second year."""
    random = np.random.default_rng(0)
    dates = pl.date_range(date(2015, 1, 1), date(2016, 12, 31), eager=True)
    dates = dates.filter(dates.dt.weekday() < 6)
    shape, split = (STOCKS, len(dates), 80), np.tile(np.where(np.arange(len(dates)) < 300, 2, 1), STOCKS)
    value = random.normal(0, 0.001, shape).reshape(STOCKS, -1).cumsum(axis=1).reshape(shape)
    trades = 30 * np.exp(value + random.choice([-SPREAD / 2, SPREAD / 2], shape)).reshape(-1, shape[-1])
    rows = pl.DataFrame({"ticker": range(10001, 10001 + STOCKS)}).join(dates.to_frame("date"), how="cross")
    return rows.sort("ticker", "date").with_columns(
        adj_close=trades[:, -1],
        close=trades[:, -1] * split,
        high=trades.max(axis=1) * split,
        low=trades.min(axis=1) * split,
        volume=random.integers(1000, 2000, len(rows)) * 2 // split,
    )


def described(entries):
    built = build(entries, features={"leak_threshold": 1})
    return built.panel.select("stock", "month").hstack(built.descriptors)


@pytest.mark.parametrize("layout", ["prices", "crsp"])
def test_costs_come_from_earlier_days_and_returns_from_the_months_own(tmp_path, days, layout):
    days = days.with_columns(ret=pl.col("adj_close").pct_change().over("ticker"))
    crsp = days.select("date", "ret", permno="ticker", prc="close", vol="volume", askhi="high", bidlo="low")
    rows = described([write(tmp_path, "days.csv", crsp if layout == "crsp" else days.drop("ret"))])
    july, stock = (
        rows.row(by_predicate=(pl.col("stock") == "10003") & (pl.col("month") == date(2016, 7, 31)), named=True),
        days.filter(ticker=10003),
    )

    half_year = stock.filter(pl.col("date").is_between(date(2016, 1, 1), date(2016, 6, 30)))
    assert july["traded_value"] == approx((half_year["close"] * half_year["volume"]).mean())

    year = stock.filter(pl.col("date").is_between(date(2015, 6, 30), date(2016, 6, 30)))
    close = np.log(year["adj_close"].to_numpy())
    mid = close + np.log(year["high"] * year["low"] / year["close"] ** 2).to_numpy() / 2
    assert july["bid_ask_spread"] == approx(np.sqrt(4 * np.mean((close - mid)[:-1] * (close[:-1] - mid[1:]))), 1e-5)
    assert rows.filter(month=date(2016, 7, 31))["bid_ask_spread"].mean() == approx(SPREAD, 0.1)

    month, expected = stock.filter(pl.col("date").dt.month_end() == date(2016, 7, 31)), np.full(31, np.nan)
    expected[month["date"].dt.day() - 1] = month["ret"]
    assert july["daily_returns"] == approx(expected, abs=1e-7, nan_ok=True)
    assert np.isnan(rows.filter(month=date(2017, 1, 31))["daily_returns"].to_numpy()).all()


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    rows = pl.DataFrame({"permno": range(STOCKS)}).join(
        pl.DataFrame({"date": month_ends(date(2015, 1, 1), 9)}), how="cross"
    )
    return rows.with_columns(
        ret=random.normal(0, 0.1, len(rows)), bm=random.random(len(rows)), money=random.lognormal(9, 2, len(rows))
    )


def test_monthly_crsp_beside_characteristics_gives_a_days_value(tmp_path, table):
    crsp = write(
        tmp_path, "crsp.csv", table.select("permno", "date", "ret", prc=-10, vol=21.0 * pl.col("date").dt.month())
    )
    signals = write(tmp_path, "bm.csv", table.select("permno", "bm", yyyymm=pl.col("date").dt.strftime("%Y%m")))
    rows = described([crsp, signals]).filter(stock="1")
    assert rows["traded_value"].to_list() == approx([1000 * mean for mean in (1, 1.5, 2, 2.5, 3, 3.5, 4.5, 5.5, 6.5)])
    assert "daily_returns" not in rows.columns


def test_a_tables_own_costs_are_lagged_and_a_mapped_one_is_no_feature(tmp_path, table):
    table = table.with_columns(bid_ask_spread=pl.col("bm") / 100)
    entry = write(tmp_path, "panel.csv", table) | DATING | {"columns": {"traded_value": "money"}}
    assert build([entry]).raw.columns == ["bid_ask_spread", "bm"]
    rows, given = described([entry]).filter(stock="1"), table.filter(permno=1)
    assert rows["month"][0] == date(2015, 2, 28)
    assert rows["traded_value"].to_list() == approx(given["money"].to_list())
    assert rows["bid_ask_spread"].to_list() == approx(given["bid_ask_spread"].to_list())


def test_a_spread_in_another_unit_sets_no_costs(tmp_path, table):
    entry = write(tmp_path, "panel.csv", table.with_columns(bid_ask_spread=100 * pl.col("bm"))) | DATING
    assert "bid_ask_spread" not in described([entry]).columns
    with pytest.raises(InputError, match="as a fraction of the price"):
        build([entry | {"columns": {"bid_ask_spread": "bid_ask_spread"}}])


def test_the_last_return_is_as_it_looked_when_the_month_began(tmp_path, table):
    is_tick = (pl.col("permno") == 1) & (pl.col("date").dt.month() == 5)
    prices = table.select("date", ticker="permno", close=(10 + pl.col("ret")) * pl.when(is_tick).then(30).otherwise(1))
    rows = described([write(tmp_path, "prices.csv", prices)]).filter(stock="1")
    may, june, july = rows.filter(pl.col("month").dt.month().is_between(5, 7)).rows(named=True)
    assert may["month_return"] < 1
    assert (june["last_return"], july["last_return"]) == (approx(29, abs=2), None)
    rows = described([write(tmp_path, "panel.csv", table) | DATING]).filter(stock="1")
    assert rows["last_return"].to_list() == approx([None, *table.filter(permno=1)["ret"][:-1]])
