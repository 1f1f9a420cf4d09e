import numpy as np
import polars as pl
import pytest
from scipy.stats import kurtosis, norm, skew
from statsmodels.stats.sandwich_covariance import S_hac_simple

from premia_evaluation.portfolios import backtest
from premia_evaluation.sharpe import best_by_luck, chance_above, sharpe_differences, sharpe_tests
from premia_schemas.portfolio_settings import PortfolioSettings
from tests.evaluation.frames import MODELS, cell, market, tradable


def test_the_difference_equals_the_delta_method_on_the_four_moments():
    random = np.random.default_rng(0)
    a, b = 0.04 * (random.standard_t(5, (2, 360)) + random.normal(size=360)) + [[0.005], [0.012]]
    moments = np.column_stack([a, b, a**2, b**2])
    mean_a, mean_b, square_a, square_b = moments.mean(axis=0)
    spread_a, spread_b = (square_a - mean_a**2) ** 1.5, (square_b - mean_b**2) ** 1.5
    gradient = np.array([-square_a / spread_a, square_b / spread_b, mean_a / spread_a / 2, -mean_b / spread_b / 2])
    covariance = S_hac_simple(moments - moments.mean(axis=0), nlags=5) / 360
    expected = (mean_b / b.std() - mean_a / a.std()) / np.sqrt(gradient @ covariance @ gradient / 360)
    ((_, _, sharpe_a, _, t, _, _),) = sharpe_differences({"a": a, "b": b})
    assert t == pytest.approx(expected, rel=1e-3)
    assert sharpe_a == pytest.approx(np.sqrt(12) * a.mean() / a.std(ddof=1))


def test_the_deflated_ratio_equals_bailey_and_lopez_de_prados_example():
    trials = np.random.default_rng(0).normal(size=100)
    trials *= np.sqrt(0.5 / 250) / trials.std(ddof=1)
    assert chance_above(2.5 / np.sqrt(250), best_by_luck(trials), 1250, -3, 10) == pytest.approx(0.9004, abs=5e-5)


@pytest.fixture(scope="module")
def portfolios():
    return backtest(tradable(market(60, 60).with_columns(copy="good")), [*MODELS, "copy"], PortfolioSettings()).tables


def test_a_study_counts_each_distinct_design_once_and_leaves_out_the_constant(portfolios):
    tables = sharpe_tests(portfolios["long_short"], {"equal": [0.3, -0.2, 0.3]})
    deflated = tables["deflated_sharpe"]
    assert deflated.filter(weighting="equal")["model"].to_list() == ["good", "noise", "copy"]
    assert [cell(deflated, "trials", model="good", weighting=kind) for kind in ("equal", "value")] == [4, 2]
    good = {"model": "good", "weighting": "equal", "universe": "all", "scenario": "base"}
    spreads = portfolios["long_short"].filter(**good)["spread"].to_numpy()
    ratio = cell(portfolios["portfolio_summary"], "sharpe", **good) / np.sqrt(12)
    luck = cell(deflated, "best_by_luck", model="good", weighting="equal") / np.sqrt(12)
    error = np.sqrt((1 - skew(spreads) * ratio + (kurtosis(spreads) + 2) * ratio**2 / 4) / 59)
    assert cell(deflated, "probability", model="good", weighting="equal") == pytest.approx(norm.cdf(ratio, luck, error))
    pairs = tables["sharpe_differences"].filter(weighting="equal", model_a="good")
    assert pairs.filter(model_b="copy").select("t", "p", "p_romano_wolf").rows() == [(0, 1, 1)]
    assert cell(pairs, "t", model_b="noise") < -3


@pytest.mark.parametrize("months", [0, 1, 2])
def test_a_month_or_two_give_valid_tables(portfolios, months):
    first = portfolios["long_short"].filter(pl.col("month").rank("dense") <= months)
    assert sharpe_tests(first, {})["sharpe_differences"]["p_romano_wolf"].count() == 0
