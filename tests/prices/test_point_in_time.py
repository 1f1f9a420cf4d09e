"""Nothing later may move an earlier row, by as much as a bit."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.prices.tables import GAPS, compute, month_end, monthly_prices, random_prices

seeds = st.integers(0, 10_000)
months = st.integers(1, 42).map(month_end)


def with_faults(prices, seed, around):
    """Ticks and changes of unit that start and end on either side of a month's end, and a stock that stands still."""
    rng = np.random.default_rng(seed)
    day, price = (pl.col("date") - around).dt.total_days(), pl.col("adjusted_close")
    for stock in ("s0", "s1", "s2", "s3"):
        for _ in range(2):
            start, days = rng.choice([-70, -35, -3, -1, 0, 1]), rng.choice([1, 3, 5, 40, 80, 9999])
            is_false = (pl.col("stock") == stock) & day.is_between(start, start + days, "left")
            prices = prices.with_columns(
                price * pl.when(is_false).then(rng.choice([0.01, 0.1, 3, 40, 100])).otherwise(1)
            )
    is_still = (pl.col("stock") == "s4") & day.is_between(rng.choice([-150, -70]), rng.choice([10, 9999]))
    return prices.with_columns(pl.when(~is_still).then(pl.col("adjusted_close", "volume")).forward_fill())


def known_after(prices, last_day):
    """What a study knows once `last_day` ends a month: the rows to the month after, less what they earn."""
    rows = compute(prices).table.rows.filter(pl.col("month").dt.month_start() <= last_day + pl.duration(days=1))
    return rows.drop("ret", *GAPS)


@given(seeds, months)
def test_appending_data_changes_no_earlier_row(seed, last_day):
    prices = with_faults(random_prices(seed), seed, last_day)
    assert known_after(prices.filter(pl.col("date") <= last_day), last_day).equals(known_after(prices, last_day))


@given(seeds, months)
def test_changing_later_data_changes_no_earlier_row(seed, last_day):
    prices = random_prices(seed)
    # Other prices, gaps and bad ticks, and new stocks, one of which sorts first.
    other = random_prices(seed + 1, stocks=7).with_columns(pl.col("stock").replace("s6", "new"))
    changed = pl.concat([prices.filter(pl.col("date") <= last_day), other.filter(pl.col("date") > last_day)])
    assert known_after(changed, last_day).equals(known_after(prices, last_day))


@given(seeds, st.floats(1e-3, 1e3))
def test_rebasing_adjusted_prices_changes_nothing(seed, factor):
    prices = random_prices(seed)
    scale = pl.when(pl.col("stock").is_in(["s0", "s3"])).then(factor).otherwise(1)
    rebased = prices.with_columns(pl.col("adjusted_close", "high", "low") * scale)
    assert compute(rebased).table.rows.equals(compute(prices).table.rows)


def test_a_return_halfway_between_two_roundings_survives_rebasing():
    tables = [monthly_prices([10.24 * k, 10.25 * k], f"s{k}") for k in np.linspace(0.1, 9, 50)]
    assert compute(pl.concat(tables), daily=False).table.rows["ret"].drop_nulls().n_unique() == 1


@given(st.sets(st.integers(0, 99), max_size=5), st.integers(0, 50))
def test_no_window_bridges_a_gap(absent, long_gap):
    present = set(range(150)) - absent - set(range(60, 60 + long_gap))
    prices = monthly_prices([1.01**month if month in present else None for month in range(150)])
    rows = compute(prices, daily=False).table.rows
    row_months = sorted(month + 1 for month in present)
    assert rows["month"].to_list() == [month_end(t) for t in row_months]
    windows = {"ret": (0, 0), "mom1m": (1, 1), "mom6m": (6, 2), "mom12m": (12, 2), "mom36m": (36, 13)}
    for name, (first, last) in windows.items():
        whole = [present.issuperset(range(t - first - 1, t - last + 1)) for t in row_months]
        value = 1.01 ** (first - last + 1) - 1
        assert rows[name].to_list() == pytest.approx([value if is_whole else None for is_whole in whole])


@given(seeds, months)
def test_a_jump_across_an_absence_reaches_no_feature(seed, absent_month):
    prices = random_prices(seed).filter((pl.col("stock") != "s0") | (pl.col("date").dt.month_end() != absent_month))
    jump = pl.when((pl.col("stock") == "s0") & (pl.col("date") > absent_month)).then(4).otherwise(1)
    jumped = prices.with_columns(pl.col("adjusted_close") * jump)
    assert compute(jumped).table.rows.drop(GAPS).equals(compute(prices).table.rows.drop(GAPS))


def test_a_bad_tick_and_the_fall_from_it_are_missing():
    result = compute(monthly_prices([1, 2, 200, 2, 2.2, 2.42, 2.5, 2.3, 2.42, 2.5]), daily=False)
    assert result.notes[-1].endswith("(2 in all): a 2000-03 (+9,900%); a 2000-04 (-99%).")
    assert result.table.rows["ret"].to_list()[:4] == [1, None, None, 0.1]
    assert result.table.rows["mom1m"].to_list()[:5] == pytest.approx([None, 1, None, None, 0.1])
    assert result.table.rows["mom6m"].to_list() == pytest.approx([*9 * [None], 0.21])


def test_the_largest_believable_return_is_kept():
    result = compute(monthly_prices([1, 3]), daily=False, max_return=2.0)
    assert not any("bad ticks" in note for note in result.notes)
    assert result.table.rows["ret"][0] == 2


def test_a_long_list_of_bad_ticks_is_cut():
    result = compute(monthly_prices(25 * [1, 100]), daily=False)
    assert result.notes[-1].endswith("and 29 more.")


@pytest.mark.parametrize("spike", [date(2001, 5, 15), date(2001, 5, 31)])
def test_a_spike_reaches_no_daily_or_weekly_maximum(spike):
    prices = random_prices(3, stocks=1).filter(pl.col("date") != spike)
    bad_row = prices.head(1).with_columns(date=spike, adjusted_close=1e6)
    rows = compute(pl.concat([prices, bad_row, random_prices(4, 1).with_columns(stock=pl.lit("b"))])).table.rows
    assert rows["maxret"].max() < 0.3
    assert rows["idiovol"].max() < 0.1


def test_a_stock_that_stops_mid_month_keeps_its_last_return_and_is_counted():
    days = [date(2000, 1, 31), date(2000, 2, 4), date(2000, 2, 29)]
    result = compute(pl.DataFrame({"stock": ["a", "a", "b"], "date": days, "adjusted_close": [10.0, 2.0, 1.0]}))
    assert result.table.rows["ret"].to_list() == [-0.8, None, None]
    assert result.notes[-1].startswith("In 1 of 3 stock-months")
