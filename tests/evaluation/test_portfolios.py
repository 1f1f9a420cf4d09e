"""What portfolios hold and earn, against a plain loop and cases worked by hand."""

from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from premia_evaluation import deciles
from premia_evaluation.portfolios import backtest, compare_portfolios, leg_weights
from premia_evaluation.sorting import sort_into_deciles
from premia_schemas.errors import PremiaError
from premia_schemas.portfolio_settings import PortfolioSettings
from premia_schemas.result_tables import SCENARIOS, UNIVERSES, WEIGHTINGS
from tests.evaluation.frames import MODELS, by_hand, cell, market, tradable
from tests.evaluation.plain_portfolios import decile_shares, plain_backtest

PLAIN = {"weighting": "equal", "universe": "all", "scenario": "base"}


def run(rows, models=("pls",), **options):
    return backtest(rows, models, PortfolioSettings(), **options)


def spreads(rows, **keys):
    return run(rows).tables["long_short"].filter(**PLAIN | keys)


def ten_stocks(*returns, months=None, **columns):
    """One list of returns a month. Stock j is forecast j, so 9 is held long and 0 short."""
    count = len(returns)
    columns = {"pls": list(range(10)) * count} | columns
    months = np.repeat(months or range(count), 10)
    flat = [value for month in returns for value in month]
    return tradable(by_hand(flat, months, stocks=list("abcdefghij") * count, **columns)).with_columns(RiskFree=0.004)


@pytest.mark.parametrize("exchanges", [True, False])
def test_every_portfolio_equals_a_plain_loop_with_ties_and_missing_returns_and_caps(exchanges):
    rows = tradable(market(9, stocks=45), exchanges)
    found = run(rows.sample(fraction=1, shuffle=True, seed=1), MODELS)
    assert found.record.counts.rows_never_back > 0
    assert getattr(found.record.counts, "months_with_nyse_cut" if exchanges else "months_with_median_cut") == 9
    for model, weighting, universe, scenario in product(MODELS, WEIGHTINGS, UNIVERSES, SCENARIOS):
        keys = {"model": model, "weighting": weighting, "universe": universe}
        plain = plain_backtest(rows, model, weighting, universe, scenario)
        ours = found.tables["long_short"].filter(**keys, scenario=scenario)
        assert ours["month"].to_list() == list(plain) != []
        for row, (ten, *figures) in zip(ours.to_dicts(), plain.values(), strict=True):
            assert [row["spread"], row["turnover"], row["missing_returns"]] == pytest.approx(figures, abs=1e-12)
            if scenario == "base":
                month = found.tables["portfolios"].filter(**keys, month=row["month"])
                assert month["excess_return"].to_list() == pytest.approx(ten, abs=1e-12)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.integers(-6, 6), min_size=10, max_size=60))
def test_tied_stocks_share_their_places(values):
    sort = sort_into_deciles(np.array(values, float))
    plain = decile_shares(dict(enumerate(values))).values()
    assert sort.shares[sort.cells] == pytest.approx(np.array([[own.get(d, 0) for d in range(1, 11)] for own in plain]))


@pytest.mark.parametrize("count", [10, 11, 25, 997])
def test_untied_deciles_are_those_of_pandas(count):
    forecasts = np.random.default_rng(count).normal(size=count)
    assert deciles(forecasts)["decile"].to_list() == list(pd.qcut(forecasts, 10, labels=False) + 1)


def test_a_tie_across_a_breakpoint_or_too_few_stocks_gives_no_single_decile():
    assert deciles([5, 5, *range(6, 14)]).rows()[:3] == [(None, 1, 2), (None, 1, 2), (3, 3, 3)]
    assert deciles([1, 2]).rows() == [(None, None, None)] * 2


@pytest.mark.parametrize("jitter", [0, 1e-10])
def test_a_tree_that_found_no_split_has_a_zero_spread_even_if_returns_follow_the_stocks_names(jitter):
    returns = np.arange(37) / 100
    flat = 0.01 + jitter * np.tile(returns, 3)
    names = [f"{10000 + stock}" for stock in range(37)] * 3
    rows = by_hand(np.tile(returns, 3), np.repeat([0, 1, 2], 37), range(1, 112), names, pls=flat)
    summary = run(tradable(rows)).tables["portfolio_summary"]
    assert len(summary) == 12
    assert summary.select("mean", "turnover", "sharpe", "t", "net_sharpe").unique().rows() == [(0, 0, None, None, None)]


def test_the_spread_is_top_less_bottom_with_no_risk_free_rate_taken_off_again():
    assert spreads(ten_stocks([-0.02, *[0] * 8, 0.05]))["spread"].item() == pytest.approx(0.07)


def test_value_weights_and_their_drift_worked_by_hand():
    # s and t are the top decile, at 1:3. After s doubles they stand at 2:3, so 0.15 of each is traded.
    returns, caps = [0] * 18 + [1, 0] + [0] * 20, ([1] * 19 + [3]) * 2
    names = list("abcdefghijklmnopqrst") * 2
    rows = by_hand(returns, np.repeat([0, 1], 20), caps, names, pls=[*range(20)] * 2)
    found = spreads(tradable(rows).with_columns(RiskFree=None), weighting="value")
    assert found.select("spread", "turnover", "net_spread").to_numpy() == pytest.approx(
        np.array([[0.25, 2, 0.25 - 2 * 0.0025], [0, 0.3, -0.3 * 0.0025]])
    )


def test_a_stock_without_a_return_is_held_and_loses_once_in_the_stress_only_if_it_never_comes_back():
    gap, whole = [0] * 9 + [None], [0] * 10
    rows = ten_stocks(gap, whole, gap, gap)
    assert spreads(rows).select("spread", "missing_returns").rows() == [(0, 1), (0, 0), (0, 1), (0, 1)]
    assert spreads(rows, scenario="delisting")["spread"].to_list() == pytest.approx([0, 0, -0.304, 0])
    assert not run(rows, returning=["j"]).tables["long_short"]["spread"].abs().sum()


def test_after_a_gap_the_portfolio_is_bought_afresh_and_there_is_no_late_forecast():
    rows = ten_stocks(*[[0] * 10] * 3, months=[0, 1, 14])
    assert spreads(rows)["turnover"].to_list() == [2, 0, 2]
    assert spreads(rows, scenario="late")["month"].dt.month().to_list() == [2]


def test_months_without_returns_or_ten_stocks_are_counted_and_no_caps_means_no_value_weights():
    found = run(ten_stocks([0] * 10, [0] * 10, [None] * 10).slice(1))
    assert [
        getattr(found.record.counts, name) for name in ("months_too_small", "months", "months_without_returns")
    ] == [1, 1, 1]
    assert found.tables["portfolios"].select("weighting", "universe").unique().rows() == [("equal", "all")]
    assert all(table.is_empty() for table in run(ten_stocks([None] * 10)).tables.values())


def test_weights_do_not_depend_on_the_months_returns_and_give_its_spread():
    rows = tradable(market(3, stocks=45))
    weights = leg_weights(rows, "good")
    assert weights.equals(leg_weights(rows.with_columns(pl.col("excess_return").reverse()), "good"))
    held = pl.col("value no_microcaps base long") - pl.col("value no_microcaps base short")
    earned = (held * pl.col("excess_return")).sum()
    by_month = weights.join(rows, ["stock", "month"]).group_by("month").agg(spread=earned).sort("month")
    ours = spreads(rows.with_columns(pls="good"), weighting="value", universe="no_microcaps")
    assert ours["spread"].to_list() == pytest.approx(by_month["spread"].to_list())


def test_a_row_without_a_forecast_is_refused_even_if_it_has_no_return():
    with pytest.raises(PremiaError, match="finite forecast for every row"):
        run(ten_stocks([0] * 9 + [None], pls=[*range(9), None]))


def test_two_studies_are_compared_on_their_common_rows():
    rows, year = tradable(market(48)), pl.col("month").dt.year()
    a, b = rows.filter(year < 1990).with_columns(pls="noise"), rows.filter(year > 1987).with_columns(pls="good")
    summary = run(rows.filter(year.is_between(1988, 1989)), MODELS).tables["portfolio_summary"]
    sharpe = [cell(summary, "sharpe", model=model, **PLAIN | {"weighting": "value"}) for model in ("noise", "good")]
    constant, (_, weighting, *ratios, t) = compare_portfolios(a, b, ["mean", "pls"]).rows()
    assert (constant, weighting, ratios) == (("mean", "value", None, None, None), "value", sharpe)
    assert t == -compare_portfolios(b, a, ["pls"])["spread_t"].item() > 0
    assert compare_portfolios(a, b.with_columns(market_cap=None), ["pls"])["weighting"].item() == "equal"
