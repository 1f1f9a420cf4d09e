import math
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from premia_evaluation import evaluate
from tests.evaluation.frames import MODELS, by_hand, cell, market


def tables_of(scored, compounded=False):
    return evaluate(scored, scored.columns[4:], compounded)


def looped_r2(rows, model, yardstick=None):
    errors = sum((row["excess_return"] - row[model]) ** 2 for row in rows)
    total = sum((row["excess_return"] - (row[yardstick] if yardstick else 0)) ** 2 for row in rows)
    return pytest.approx(100 * (1 - errors / total), abs=1e-9)


def looped_groups(scored):
    """The rows that have a return, each with the names of its groups."""
    rows = [row | {"groups": {"all"}} for row in scored.sort("month", "stock").to_dicts()]
    for month in {row["month"] for row in rows}:
        sized = [row for row in rows if row["month"] == month and row["market_cap"] is not None]
        sized.sort(key=lambda row: row["market_cap"])
        for place in range(min(1000, len(sized) // 3)):
            sized[place]["groups"].add("bottom")
            sized[-1 - place]["groups"].add("top")
    return [row for row in rows if row["excess_return"] is not None]


def test_a_forecast_of_zero_scores_exactly_zero_and_the_denominator_is_not_demeaned():
    r2 = tables_of(by_hand([0.02, -0.01, 0.03], one_percent=0.01))["r2"]
    assert cell(r2, "r2", model="mean") == 0
    assert cell(r2, "r2", model="one_percent") == pytest.approx(100 * 5 / 14)


def test_rows_are_pooled_and_not_averaged_by_month():
    scored = by_hand([0.1] * 1010, [0] * 10 + [1] * 1000, small_month=[0.1] * 10 + [0.0] * 1000)
    assert cell(tables_of(scored)["r2"], "r2", model="small_month") == pytest.approx(100 * 10 / 1010)


@given(st.integers(0, 1000), st.integers(6, 50), st.integers(9, 20))
def test_every_r2_equals_a_plain_loop(seed, months, stocks):
    scored = market(months, stocks, seed)
    tables, rows = tables_of(scored), looped_groups(scored)
    assert tables["r2"].height == 9
    for model, _, group, r2, count in tables["r2"].rows():
        members = [row for row in rows if group in row["groups"]]
        assert (r2, count) == (looped_r2(members, model), len(members))
    for model, year, r2 in tables["r2_by_year"].rows():
        assert r2 == looped_r2([row for row in rows if row["month"].year == year], model)
    for model, decade, r2 in tables["r2_by_decade"].rows():
        assert r2 == looped_r2([row for row in rows if 0 <= row["month"].year - decade < 10], model)
    for model, r2, _, _ in tables["r2_over_mean"].rows():
        assert r2 == looped_r2(rows, model, "mean")
    rows.sort(key=lambda row: -abs(row["excess_return"]))
    squares = [row["excess_return"] ** 2 for row in rows]
    for model, r2, share in tables["r2_without_largest"].rows():
        assert (r2, share) == (looped_r2(rows[10:], model), pytest.approx(sum(squares[:10]) / sum(squares)))


def test_years_and_decades_follow_the_calendar():
    tables = tables_of(market(months=40))
    assert tables["r2_by_year"].filter(model="good")["test_year"].to_list() == [1987, 1988, 1989, 1990]
    assert tables["r2_by_decade"].filter(model="good")["decade"].to_list() == [1980, 1990]


def test_a_stock_without_a_return_keeps_its_place_in_the_size_groups():
    scored = by_hand([0.1, 0.1, 0.1, 0.1, 0.2, None], caps=[1, 2, 3, 4, 5, 6], model=0.1)
    r2 = tables_of(scored)["r2"].filter(model="model")
    assert dict(r2.select("group", "rows").rows()) == {"all": 5, "top": 1, "bottom": 2}
    assert cell(r2, "r2", group="top") == pytest.approx(75)


def test_a_group_holds_at_most_a_thousand_stocks():
    r2 = tables_of(by_hand([0.1] * 3300, caps=range(3300)))["r2"]
    assert r2["rows"].to_list() == [3300, 1000, 1000]


def test_without_market_caps_there_are_no_groups():
    assert tables_of(by_hand([0.1] * 9), compounded=True)["r2_compounded"]["group"].to_list() == ["all"]


def test_compounding_equals_a_plain_loop_that_keeps_each_stock_in_its_first_group():
    scored = market()
    stock_years = defaultdict(list)
    for row in looped_groups(scored):
        stock_years[row["stock"], row["month"].year].append(row)
    annual = [
        {name: math.prod(1 + row[name] for row in rows) - 1 for name in ("excess_return", *MODELS)}
        | {"groups": rows[0]["groups"]}
        for rows in stock_years.values()
    ]
    r2 = tables_of(scored, compounded=True)["r2_compounded"]
    assert r2.height == 9
    for model, group, value, count in r2.rows():
        members = [row for row in annual if group in row["groups"]]
        assert (value, count) == (looped_r2(members, model), len(members))


def test_on_noise_only_the_compounded_figure_rewards_last_months_return():
    returns = np.random.default_rng(0).normal(0, 0.1, (121, 500))
    months, stocks = np.indices((120, 500)).reshape(2, -1)
    scored = by_hand(returns[1:].ravel(), months, None, stocks.astype(str), echo=0.05 * returns[:-1].ravel())
    default = tables_of(scored)
    assert default["r2"]["horizon"].unique().to_list() == ["monthly"]
    assert max(table["r2"].max() for table in default.values() if "r2" in table.columns) < 0.3
    assert cell(tables_of(scored, compounded=True)["r2_compounded"], "r2", model="echo") > 7


def test_ten_rows_or_fewer_leave_nothing_once_the_largest_go():
    assert tables_of(by_hand([0.1] * 10))["r2_without_largest"].rows() == [("mean", None, 1.0)]
