"""Which of a vendor's columns give returns, and which give prices, caps and turnover as they were at the time."""

from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

from premia_schemas.errors import InputError, SettingsError
from tests.prices.markets import Built, changed, closes, market, true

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


@pytest.mark.parametrize(
    "column",
    [
        (100 * pl.col("ret")).alias("pct_chg"),
        (pl.col("traded") / (1 + pl.col("ret"))).alias("pre_close"),
        pl.col("restated").alias("bereinigt"),
        (1 / SPLIT).alias("AdjustmentFactor"),
        (1 / SPLIT).shift(-1).over("ticker").alias("adj_factor"),
    ],
    ids=["a return", "the last close", "an adjusted close", "events", "events on their eve"],
)
def test_its_values_show_what_a_column_is_whatever_its_name(tmp_path, right, column):
    built = Built(tmp_path, ROWS.select(*KEYS, column, close="traded", note=pl.lit("x")))
    assert built.rows["excess_return"].to_list() == approx(right.rows["excess_return"].to_list(), abs=1e-7)


def test_an_index_that_might_be_a_market_cap_is_asked_about(tmp_path, right):
    rows = ROWS.select(*KEYS, close="traded", wert=7 * pl.col("value"))
    with pytest.raises(InputError, match='adjusted_close = "wert"'):
        Built(tmp_path, rows)
    built = Built(tmp_path, (rows, {"columns": {"adjusted_close": "wert"}}))
    assert built.rows["excess_return"].to_list() == approx(right.rows["excess_return"].to_list(), abs=1e-7)


def test_ratios_and_raw_prices_beside_an_adjusted_close_change_nothing(tmp_path, right):
    earnings = 2 + (pl.col("date").dt.quarter() + pl.col("permno")) % 3
    others = {"pe": pl.col("restated") / earnings, "kurs": "traded", "target": pl.col("ret").shift(-1)}
    built = Built(tmp_path, ROWS.select(*KEYS, close="restated", **others))
    assert built.rows["excess_return"].equals(right.rows["excess_return"])
    assert "not features: pe, kurs, target" in built.said


def test_a_close_that_is_adjusted_in_full_comes_before_one_for_splits_alone(tmp_path):
    rows = paying(market(), 0.01)
    both = rows.select(*KEYS, "close", split_adjusted_close="close", fully_adjusted_close="value")
    assert Built(tmp_path, both).rows["excess_return"].equals(Built(tmp_path, closes(rows)).rows["excess_return"])


def test_wide_files_are_joined_by_the_fields_in_their_names(tmp_path, right):
    for name, column in {"Adj Close": "restated", "close": "traded", "volume": "volume", "shares": "shares"}.items():
        (tmp_path / "wide").mkdir(exist_ok=True)
        ROWS.pivot("ticker", index="date", values=column).write_csv(tmp_path / "wide" / f"{name}.csv")
    for inputs in ([tmp_path / "wide"], sorted((tmp_path / "wide").iterdir())):
        assert_frame_equal(Built(tmp_path, *inputs).rows.select(LEVELS), right.rows.select(LEVELS))
    with pytest.raises(InputError, match="holds no closes"):
        Built(tmp_path, tmp_path / "wide" / "volume.csv")


def test_prices_may_have_dates_along_the_header(tmp_path, right):
    built = Built(tmp_path, (ROWS.pivot("date", index="ticker", values="restated"), {"role": "prices"}))
    assert built.rows["excess_return"].equals(right.rows["excess_return"])


def test_datastreams_names_and_failed_series(tmp_path, right):
    wide = ROWS.pivot("ticker", index="date", values="value").rename(lambda name: f"{name} - TOT RETURN IND")
    text = wide.with_columns(A=pl.lit("$$ER: E100"), B=pl.lit(None)).write_csv().replace("A,B", "#ERROR,#ERROR")
    (tmp_path / "ri.csv").write_text(text.replace("date - TOT RETURN IND", "Name"))
    built = Built(tmp_path, tmp_path / "ri.csv")
    assert_frame_equal(built.rows["stock", "excess_return"], right.rows["stock", "excess_return"], abs_tol=1e-8)
    assert "2 of the series failed" in built.said


def test_a_table_of_characteristics_may_take_its_returns_from_its_close(tmp_path, right):
    rows = ROWS.select(*KEYS, "volume", "shares", close="traded", adj_close="restated", bm=pl.col("volume").sin())
    built = Built(tmp_path, (rows, {"role": "characteristics", "known_at": "month_end"}))
    assert built.features == right.features | {"bm"}
    assert_frame_equal(built.rows.select(LEVELS), right.rows.select(LEVELS))


def test_a_price_level_is_no_feature(tmp_path):
    rows = ROWS.select(*KEYS, "ret", Close="restated", High="restated", low_beta=pl.col("volume").sin())
    dating = {"role": "characteristics", "known_at": "month_end", "return_month": "same", "return_kind": "total"}
    built = Built(tmp_path, (rows, dating))
    assert built.features == {"low_beta"}
    assert "restate them for later splits: close, high" in built.said


def test_log_returns_are_made_simple_and_gross_ones_refused(tmp_path):
    rows, entry = ROWS.select(*KEYS, "ret"), {"role": "returns"}
    logs = rows.select(*KEYS, log_ret=pl.col("ret").log1p()), entry | {"columns": {"ret": "log_ret"}}
    assert Built(tmp_path, logs).at("S03", 2015, 7) == approx(true(ROWS, "S03", 2015, 7))
    for unit in ("fraction", "percent"):
        with pytest.raises(InputError, match="gross returns"):
            Built(tmp_path, (rows.with_columns(pl.col("ret") + 1), entry | {"return_unit": unit}))


def test_a_lone_daily_close_that_is_full_of_splits_is_refused(tmp_path):
    rows = market(splits=True, daily=True, years=3).select(*KEYS, close="traded")
    with pytest.raises(InputError, match=r'each split would be a loss.*adjusted_close = "close"'):
        Built(tmp_path, rows)
    assert Built(tmp_path, (rows, {"columns": {"adjusted_close": "close"}})).rows["excess_return"].min() < -0.4
    crashes = market(daily=True, years=3)
    for number, left in enumerate((0.7, 0.6, 0.55, 0.5, 0.45, 0.4, 0.3, 0.2)):
        crashes = changed(crashes, left, date(2013, 3 + number, 5), stock=f"S{number:02}")
    assert Built(tmp_path, closes(crashes)).at("S03", 2013, 6) < -0.4
