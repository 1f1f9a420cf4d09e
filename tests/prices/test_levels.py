"""Which of a vendor's columns give returns, and which give prices, caps and turnover as they were at the time."""

from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

from premia_schemas.errors import InputError, SettingsError
from tests.prices.markets import Built, changed, market

ROWS = market(splits=True, years=6)
KEYS = ("date", "ticker")
RESTATED_VOLUME, RESTATED_SHARES = (pl.col(name) * pl.col("later") for name in ("volume", "shares"))
LEVELS = ["stock", "month", "price", "market_cap", "turn", "excess_return"]


@pytest.fixture(scope="module")
def right(tmp_path_factory):
    rows = ROWS.select(*KEYS, "volume", "shares", close="traded", adj_close="restated")
    return Built(tmp_path_factory.mktemp("right"), rows)


def test_a_close_that_shows_its_splits_is_as_traded(right):
    june = ROWS.filter(date=date(2015, 6, 30), ticker="S03").row(0, named=True)
    assert june["later"] > 1
    assert right.at("S03", 2015, 7, "price") == approx(june["traded"])
    assert right.at("S03", 2015, 7, "market_cap") == approx(june["traded"] * june["shares"])


def test_yahoo_s_close_gives_dollar_volume_and_no_level(tmp_path, right):
    rows = ROWS.select(*KEYS, "shares", close="restated", adj_close=pl.col("restated") * 0.9, volume=RESTATED_VOLUME)
    built = Built(tmp_path, rows)
    assert right.features - built.features == {"mvel1", "turn"}
    assert built.rows["market_cap"].count() == 0
    assert built.rows["dolvol"].to_list() == approx(right.rows["dolvol"].to_list())
    with pytest.raises(SettingsError, match="min_price"):
        Built(tmp_path, rows, universe={"min_price": 5})


def test_a_special_dividend_is_no_evidence(tmp_path):
    rows = changed(market(), 0.62, date(2013, 9, 1), column="traded")
    assert "mvel1" not in Built(tmp_path, rows.select(*KEYS, "shares", close="traded", adj_close="value")).features


def test_a_join_of_rebased_downloads_is_no_evidence(tmp_path):
    rows = market().select(*KEYS, "shares", close="value", adj_close="value")
    later = rows.filter(pl.col("date") > date(2014, 1, 1)).with_columns(pl.col("close", "adj_close") / 2)
    assert "mvel1" not in Built(tmp_path, rows.filter(pl.col("date") < date(2014, 6, 1)), later).features


@pytest.mark.parametrize("shares", [pl.col("shares"), RESTATED_SHARES])
@pytest.mark.parametrize("name", ["closeunadj", "Unadjusted Close", "close_raw"])
def test_sharadar_s_columns_are_put_back_as_traded(tmp_path, right, shares, name):
    rows = ROWS.select(*KEYS, shares, RESTATED_VOLUME, pl.col("traded").alias(name), close="restated", closeadj="value")
    assert_frame_equal(Built(tmp_path, rows).rows.select(LEVELS), right.rows.select(LEVELS))


@pytest.mark.parametrize(
    ("restated", "lost"), [(RESTATED_VOLUME, {"dolvol", "turn"}), (RESTATED_SHARES, {"mvel1", "turn"})]
)
def test_a_restated_column_beside_a_traded_close_is_not_used(tmp_path, right, restated, lost):
    rows = ROWS.with_columns(restated).select(*KEYS, "volume", "shares", close="traded", adj_close="value")
    assert right.features - Built(tmp_path, rows).features == lost


def test_shares_may_be_reported_late(tmp_path):
    late = pl.col("shares").shift(7).over("ticker")
    assert "mvel1" in Built(tmp_path, ROWS.select(*KEYS, late, close="traded", adj_close="value")).features


@pytest.mark.parametrize(("volume", "has_turnover"), [(pl.col("volume"), True), (RESTATED_VOLUME, False)])
def test_turnover_beside_a_lone_close_needs_the_volume_as_traded(tmp_path, volume, has_turnover):
    assert ("turn" in Built(tmp_path, ROWS.select(*KEYS, "shares", volume, close="restated")).features) == has_turnover


def test_a_market_cap_is_used_unless_it_is_one_day_s(tmp_path, right):
    rows = ROWS.select(*KEYS, close="restated", market_cap=pl.col("traded") * pl.col("shares"))
    assert Built(tmp_path, rows).rows["market_cap"].to_list() == approx(right.rows["market_cap"].to_list())
    assert "mvel1" not in Built(tmp_path, rows.with_columns(pl.col("market_cap").last().over("ticker"))).features


SPLIT = pl.col("factor") / pl.col("factor").shift().over("ticker")


@pytest.mark.parametrize(
    "column",
    [
        *(pl.col("restated").alias(name) for name in ("close_adjusted", "Adjusted Price", "Adj. Close (USD)", "TRI")),
        pl.col("factor").alias("adj_factor"),
        pl.col("later").alias("ajexm"),
        SPLIT.alias("split coefficient"),
        (1 / SPLIT).alias("splitFactor"),
        pl.when(SPLIT > 1).then(pl.lit("2:1")).alias("Split"),
        pl.col("ret").alias("Return"),
        (100 * pl.col("ret")).alias("total_return"),
    ],
    ids=lambda column: column.meta.output_name(),
)
def test_a_column_that_changes_the_returns_is_read(tmp_path, right, column):
    built = Built(tmp_path, ROWS.select(*KEYS, column, close="traded"))
    returns_and_prices = ["stock", "month", "price", "excess_return"]
    assert_frame_equal(built.rows.select(returns_and_prices), right.rows.select(returns_and_prices), abs_tol=1e-7)


def test_shares_show_the_splits_in_a_lone_close(tmp_path, right):
    built = Built(tmp_path, ROWS.select(*KEYS, "volume", "shares", close="traded"))
    assert_frame_equal(built.rows.select(LEVELS), right.rows.select(LEVELS), abs_tol=1e-7)


def test_an_unadjusted_close_alone_is_refused(tmp_path):
    with pytest.raises(InputError, match="only an unadjusted close"):
        Built(tmp_path, (ROWS.select(*KEYS, closeunadj="traded"), {"role": "prices"}))


@pytest.mark.parametrize(
    "column", [SPLIT.alias("Stock Splits"), pl.col("factor").alias("adj_factor"), pl.col("ret").shift(-1).alias("ret")]
)
def test_a_close_that_is_adjusted_already_is_left_alone(tmp_path, right, column):
    built = Built(tmp_path, ROWS.select(*KEYS, column, close="restated"))
    assert built.rows["excess_return"].equals(right.rows["excess_return"])


def paying(rows, rate):
    """Each quarter, the stock pays that share of its price."""
    paid = pl.when(pl.col("date").dt.month() % 3 == 0).then(rate).otherwise(0)
    price = pl.col("value") / (1 + paid).cum_prod().over("ticker")
    return rows.select(*KEYS, "value", close=price, dividend=price * paid)


def test_dividends_are_added_where_the_close_falls_by_them(tmp_path):
    rows = paying(market(stocks=40), 0.03)
    expected = Built(tmp_path, rows.select(*KEYS, close="value")).rows["excess_return"].to_list()
    for table in (rows.drop("value"), rows.select(*KEYS, "dividend", close="value")):
        assert Built(tmp_path, table).rows["excess_return"].to_list() == approx(expected, abs=1e-8)


def test_dividends_that_may_be_in_the_close_are_asked_about(tmp_path):
    rows = paying(market(), 0.002)
    with pytest.raises(InputError, match='dividend = "dividend"'):
        Built(tmp_path, rows.drop("value"))
    built = Built(tmp_path, (rows.drop("value"), {"columns": {"dividend": "dividend"}}))
    yfinance = rows.select(*KEYS, Close="value", Dividends="dividend", **{"Stock Splits": 0})
    assert built.rows["excess_return"].to_list() == approx(Built(tmp_path, yfinance).rows["excess_return"].to_list())
