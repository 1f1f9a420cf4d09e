"""Other sorts, subperiods and alphas by leg, against pandas and statsmodels."""

from itertools import product

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

from premia_evaluation.portfolios import backtest
from premia_schemas.portfolio_settings import PortfolioSettings
from tests.evaluation.frames import cell, french_factors, market, tradable

ROWS = tradable(market(130, stocks=50)).with_columns(pl.col("market_cap").fill_null(3))
FACTORS = french_factors(130)
PLAIN = {"model": "good", "weighting": "value", "universe": "all"}


@pytest.fixture(scope="module")
def tables():
    return backtest(ROWS, ["good"], PortfolioSettings(), FACTORS).tables


def test_every_other_sort_equals_pandas():
    rows = tradable(market(6, stocks=60)).with_columns(pl.col("market_cap").fill_null(3))
    found = backtest(rows, ["mean", "good"], PortfolioSettings()).tables["other_sorts"]
    assert len(found) == 12
    for groups, breakpoints, weighting in product((10, 5), ("all", "nyse"), ("equal", "value", "capped")):
        spreads, largest = [], 0
        for _, month in rows.to_pandas().fillna({"excess_return": 0}).groupby("month"):
            nyse = month[month["Exchange"] == "NYSE"]
            edges = (nyse if breakpoints == "nyse" else month)["good"].sort_values().to_numpy()
            edges = edges[np.arange(1, groups) * (len(edges) - 1) // groups]
            group, cap = month["good"].map(edges.searchsorted), month["market_cap"]
            size = {"equal": cap**0, "value": cap, "capped": cap.clip(upper=nyse["market_cap"].quantile(0.8))}[
                weighting
            ]
            weights = size / size.groupby(group).transform("sum") * (1 * (group == groups - 1) - (group == 0))
            spreads.append(weights @ month["excess_return"])
            largest = max(largest, weights.abs().max())
        row = found.filter(groups=groups, breakpoints=breakpoints, weighting=weighting)
        assert row["mean", "largest_position"].row(0) == pytest.approx((np.mean(spreads), largest))


def test_a_sort_that_the_data_does_not_allow_has_no_row():
    bare = ROWS.head(200).with_columns(market_cap=None, Exchange=None)
    found = backtest(bare, ["good"], PortfolioSettings()).tables["other_sorts"]
    assert found["groups", "breakpoints", "weighting"].rows() == [(10, "all", "equal"), (5, "all", "equal")]


def test_the_plain_sort_agrees_wherever_it_is_shown(tables):
    figures = ["mean", "t", "net_sharpe", "turnover", "largest_position"]
    summary = tables["portfolio_summary"].filter(**PLAIN, scenario="base").select(figures)
    other = tables["other_sorts"].filter(groups=10, breakpoints="all", weighting="value").select(figures)
    assert other.row(0) == pytest.approx(summary.row(0))


def test_subperiods_split_the_months_in_halves_and_decades(tables):
    periods, spreads = tables["subperiods"].filter(**PLAIN), tables["long_short"].filter(**PLAIN, scenario="base")
    assert dict(periods["period", "months"].rows()) == {"first half": 65, "second half": 65, "1980s": 36, "1990s": 94}
    assert cell(periods, "net_mean", period="1990s") == pytest.approx(spreads["net_spread"][36:].mean())


def test_alphas_by_leg_are_statsmodels_and_add_up_to_the_spreads(tables):
    legs = dict(tables["alphas_by_leg"].filter(**PLAIN, factors="ff3")["leg", "alpha"].rows())
    assert legs["long"] - legs["short"] == pytest.approx(cell(tables["alphas"], "alpha", **PLAIN, factors="ff3"))
    design = sm.add_constant(FACTORS["mkt_rf", "smb", "hml"].to_numpy())
    top, spreads = (
        tables["portfolios"].filter(**PLAIN, decile=10),
        tables["long_short"].filter(**PLAIN, scenario="base"),
    )
    for leg, returns in {"long": top["excess_return"], "net": spreads["net_spread"]}.items():
        assert legs[leg] == pytest.approx(sm.OLS(returns.to_numpy(), design).fit().params[0])


def test_a_delisting_stress_that_reached_no_held_stock_says_so():
    rows = ROWS.head(130)
    assert backtest(rows, ["good"], PortfolioSettings()).record.caveats == []
    whole = backtest(rows.with_columns(pl.col("excess_return").fill_null(0)), ["good"], PortfolioSettings())
    assert "could not bite" in whole.record.caveats[0]
    assert not whole.tables["portfolio_summary"]["stressed"].sum()
