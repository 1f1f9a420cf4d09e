import math
from datetime import date

import numpy as np
import polars as pl
import pytest

from premia_schemas.registry import CHARACTERISTICS
from tests.prices.plain_loop import month_number, plain_characteristics
from tests.prices.tables import GAPS, compute, month_end, monthly_prices, random_prices

MOMENTUM = ("mom1m", "mom6m", "mom12m", "mom36m", "chmom")
WEEKLY = ("beta", "betasq", "idiovol", "pricedelay")


@pytest.mark.parametrize("seed", range(4))
def test_every_column_equals_a_plain_loop(seed):
    prices = random_prices(seed)
    expected = plain_characteristics(prices)
    table = compute(prices).table
    keys = [(stock, month_number(month)) for stock, month in table.rows.select("stock", "month").iter_rows()]
    assert keys == list(expected)
    assert len(table.features) == 20
    for name in table.rows.drop("stock", "month", "input", *GAPS).columns:
        values = np.array([expected[key][name] for key in keys], dtype=float)
        assert np.isfinite(values).any(), name
        tolerance = 1e-7 * np.nanstd(values)
        np.testing.assert_allclose(table.rows[name].to_numpy(), values, 1e-5, tolerance, err_msg=name)


def test_the_table_keeps_its_contract():
    table = compute(random_prices(0)).table
    assert (table.layout, table.known_at, table.return_month) == ("prices", "month_start", "same")
    assert set(table.features) <= set(CHARACTERISTICS)
    assert dict(table.rows.schema) == {
        "stock": pl.String,
        "month": pl.Date,
        "input": pl.String,
        **dict.fromkeys(table.features, pl.Float32),
        **dict.fromkeys(("market_cap", "price", "ret", "GapMove"), pl.Float64),
        **dict.fromkeys(("industry", "GapMonths"), pl.Int16),
    }
    assert set(table.rows["input"]) == {"stock-months from prices"}
    assert table.rows.select(pl.all_horizontal(pl.selectors.float().is_finite().all())).item()


def test_momentum_by_hand():
    # The row for month 37 has 1% over t−36…t−13, 2% over t−12…t−7, 3% over t−6…t−2 and −10% in t−1.
    returns = [0] + 24 * [0.01] + 6 * [0.02] + 5 * [0.03] + [-0.1, 0.25]
    rows = compute(monthly_prices(np.cumprod(np.add(returns, 1))), daily=False).table.rows
    assert rows.filter(month=month_end(37)).select("ret", *MOMENTUM).row(0) == pytest.approx(
        (0.25, -0.1, 1.03**5 - 1, 1.02**6 * 1.03**5 - 1, 1.01**24 - 1, 0.9 * 1.03**5 - 1.02**6)
    )


def test_size_and_trading_by_hand_use_the_traded_price():
    columns = {"close": [10, 20, 30], "volume": [100, 200, 600], "shares": [40, 50, 60]}
    last = compute(monthly_prices([1, 2, 3], **columns), daily=False).table.rows.tail(1)
    assert last["month"].item() == date(2000, 4, 30)
    assert last.select("price", "market_cap", "mvel1", "dolvol", "turn").row(0) == pytest.approx(
        (30, 1800, 1800, math.log(200 * 20), 300 / 60)
    )


def test_daily_statistics_by_hand():
    close = [100.0, 110.0, 99.0, 99.0]
    days = [date(2000, 1, 31), date(2000, 2, 1), date(2000, 2, 2), date(2000, 2, 3)]
    columns = {"adjusted_close": close, "close": close, "volume": [5, 10, 20, 0], "shares": 100}
    prices = pl.DataFrame({"stock": "a", "date": days, "high": [1, 11, 12, 10], "low": [1, 9, 8, 10], **columns})
    expected = {
        "maxret": 0.1,
        "retvol": 0.1,
        "baspread": 0.2,
        "std_dolvol": math.log(1980 / 1100) / math.sqrt(2),
        "std_turn": 0.1,
        "ill": (0.1 / 1100 + 0.1 / 1980) / 2,
        "zerotrade": (1 + 1 / (480_000 * 0.3)) * 21 / 3,
    }
    assert compute(prices).table.rows.select(*expected).row(-1, named=True) == pytest.approx(expected)


def weekly_prices(**returns):
    fridays = np.datetime64("2000-01-07") + 7 * np.arange(120)
    return pl.concat(
        pl.DataFrame({"stock": stock, "date": fridays, "adjusted_close": np.cumprod(1 + values), "volume": range(120)})
        for stock, values in returns.items()
    )


def test_the_market_model_by_hand():
    market = np.random.default_rng(0).normal(0, 0.02, 120)
    rows = compute(weekly_prices(a=0.5 * market, b=2.5 * market, flat=0 * market)).table.rows
    last = rows.filter(month=rows["month"].max()).select(WEEKLY)
    assert last.row(0) == pytest.approx((0.5, 0.25, 0, 0), abs=1e-6)
    assert last.row(1) == pytest.approx((2.5, 6.25, 0, 0), abs=1e-6)
    assert last.row(2) == (0, 0, 0, None)
    # The 52nd weekly return ends on 5 January 2001, and January is t−2 for March.
    assert rows.drop_nulls("beta")["month"].min() == date(2001, 3, 31)


def test_a_market_that_never_varies_gives_no_regression():
    rows = compute(weekly_prices(a=np.full(120, 0.01))).table.rows
    assert rows.select(pl.col(WEEKLY).count()).row(0) == (0, 0, 0, 0)


def test_industry_momentum_takes_codes_from_either_table():
    def growing(stock, rate, code):
        codes = pl.Series(14 * [code], dtype=pl.Int16)
        return monthly_prices((1 + rate) ** np.arange(14), stock, industry=codes)

    prices = pl.concat(
        [growing("a", 0.01, 20), growing("b", 0.03, None), growing("c", 0.05, 30), growing("d", 0.07, None)]
    )
    industries = pl.DataFrame({"stock": ["b", "c", "z"], "industry": pl.Series([20, 20, 9], dtype=pl.Int16)})
    last = compute(prices, False, industries).table.rows.filter(month=month_end(14))
    shared = (1.01**11 + 1.03**11) / 2 - 1
    assert last["industry"].to_list() == [20, 20, 30, None]
    assert last["indmom"].to_list() == pytest.approx([shared, shared, 1.05**11 - 1, None])


def test_monthly_prices_give_what_their_days_give():
    daily = random_prices(1)
    first_day = pl.col("date").dt.month_start()
    monthly = daily.group_by("stock", first_day).agg(pl.exclude("volume", "date").last(), pl.sum("volume"))
    table = compute(monthly, daily=False).table
    assert table.features == (*MOMENTUM, "indmom", "mvel1", "dolvol", "turn")
    assert table.rows.equals(compute(daily).table.rows.select(table.rows.columns))


@pytest.mark.parametrize(
    ("absent", "left_out", "reason"),
    [
        ("close", "mvel1, dolvol, std_dolvol, ill", "no close but an adjusted one"),
        ("shares", "mvel1, turn, std_turn, zerotrade", "without shares"),
        ("volume", "dolvol, turn, std_dolvol, std_turn, ill, zerotrade", "without volume"),
        ("low", "baspread", "without highs and lows"),
        ("industry", "indmom", "no industry codes"),
    ],
)
def test_a_missing_column_leaves_out_what_needs_it_and_says_why(absent, left_out, reason):
    prices = random_prices(0, stocks=1, months=3)
    whole, result = compute(prices), compute(prices.drop(absent))
    assert set(whole.table.features) - set(result.table.features) == set(left_out.split(", "))
    assert ("market_cap" in result.table.rows.columns) == ("mvel1" not in left_out)
    assert ("price" in result.table.rows.columns) == (absent != "close")
    assert all(name in " ".join(result.notes) for name in left_out.split(", "))
    assert reason in result.notes[-1]


def test_impossible_values_are_missing():
    prices = random_prices(0, stocks=1, months=4).with_columns(volume=-1.0, shares=0.0, high=0.5, low=1.0)
    affected = pl.col("mvel1", "dolvol", "turn", "baspread", "std_dolvol", "std_turn", "ill", "zerotrade")
    assert set(compute(prices).table.rows.select(affected.count()).row(0)) == {0}


@pytest.mark.parametrize("rows", [0, 1])
def test_too_few_prices_for_any_return(rows):
    table = compute(random_prices(0, stocks=1, months=1).head(rows)).table
    assert (table.rows.height, table.rows["ret"].count(), len(table.features)) == (rows, 0, 20)
