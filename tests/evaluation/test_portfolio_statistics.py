"""The summaries and alphas, against statsmodels and figures worked by hand."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

from premia_evaluation.portfolios import backtest
from premia_evaluation.portfolios.performance import FACTOR_MODELS, break_even_bps, max_drawdown, performance
from premia_schemas.portfolio_settings import PortfolioSettings
from tests.evaluation.frames import cell, french_factors, market, tradable

KEYS = {"model": "good", "weighting": "equal", "universe": "all"}
ROWS = tradable(market(60))
# The factors end before the returns do, and momentum starts late.
FACTORS = french_factors(55).with_columns(mom=pl.when(pl.int_range(55) >= 5).then("mom"))


def run(factors=FACTORS, **settings):
    return backtest(ROWS, ["mean", "good"], PortfolioSettings(**settings), factors).tables


def newey_west(returns, regressors):
    design = np.column_stack([np.ones(len(returns)), regressors])
    return sm.OLS(np.asarray(returns), design).fit(cov_type="HAC", cov_kwds={"maxlags": 3, "use_correction": False})


@pytest.fixture(scope="module")
def tables():
    return run()


@pytest.mark.parametrize("name", FACTOR_MODELS)
def test_alphas_equal_statsmodels(tables, name):
    factors = FACTOR_MODELS[name]
    known = (
        tables["long_short"].filter(**KEYS, scenario="base").join(FACTORS, "month").drop_nulls(factors).sort("month")
    )
    fit = newey_west(known["spread"], known.select(factors).to_numpy())
    ours = tables["alphas"].filter(**KEYS, factors=name).select("months", "t", "r2", "alpha", *factors).row(0)
    assert ours == pytest.approx((50 if "mom" in factors else 55, fit.tvalues[0], 100 * fit.rsquared, *fit.params))
    assert tables["alphas"].filter(model="mean", factors=name).select("alpha", "t").unique().rows() == [(0, None)]


def test_alphas_need_their_factors_for_two_years():
    assert set(run(FACTORS.drop("rmw", "mom"))["alphas"]["factors"]) == {"capm", "ff3"}
    assert run(FACTORS.head(23))["alphas"].is_empty()
    assert "alphas" not in run(None)


def test_the_summary_describes_the_monthly_spreads(tables):
    months = tables["long_short"].filter(**KEYS, scenario="base")
    spread, net = months["spread"], months["spread"] - 0.0025 * months["turnover"]
    summary = tables["portfolio_summary"].filter(**KEYS, scenario="base").row(0, named=True)
    expected = {
        "months": 60,
        "mean": spread.mean(),
        "volatility": spread.std(),
        "sharpe": 12**0.5 * spread.mean() / spread.std(),
        "t": newey_west(spread, np.empty((60, 0))).tvalues[0],
        "worst_month": spread.min(),
        "turnover": months["turnover"].mean(),
        "net_mean": net.mean(),
        "net_sharpe": 12**0.5 * net.mean() / net.std(),
        "net_t": newey_west(net, np.empty((60, 0))).tvalues[0],
    }
    assert {name: summary[name] for name in expected} == pytest.approx(expected)
    top, bottom = (cell(tables["decile_summary"], "mean", **KEYS, decile=decile) for decile in (10, 1))
    assert top - bottom == pytest.approx(summary["mean"])


def test_at_the_break_even_cost_nothing_is_left(tables):
    cost = cell(tables["portfolio_summary"], "break_even_bps", **KEYS, scenario="base")
    net = cell(run(None, cost_bps=cost)["portfolio_summary"], "net_mean", **KEYS, scenario="base")
    assert net == pytest.approx(0, abs=1e-12)
    assert break_even_bps(np.array([-0.01]), np.array([2.0])) is None


@pytest.mark.parametrize(
    ("returns", "drawdown"), [([0.1, -0.5, 0.2, -0.5, 9], 0.7), ([-0.2, 0.1], 0.2), ([0.1, 0.1], 0), ([-1.5, -3], 1)]
)
def test_drawdowns_worked_by_hand(returns, drawdown):
    assert max_drawdown(np.array(returns)) == pytest.approx(drawdown)


def test_one_month_or_rounding_alone_has_no_sharpe_ratio():
    assert performance(np.array([0.01])) == (0.01, None, None)
    assert performance(np.array([1e-17, 3e-17, 2e-17])).sharpe is None
