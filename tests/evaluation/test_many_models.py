from itertools import combinations

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from arch.bootstrap import MCS, StepM
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import norm

from premia_evaluation import evaluate
from premia_evaluation.inference import mean_test, newey_west_lags, newey_west_standard_error, upper_tail
from premia_evaluation.many_models import PairStatistics, pair_t_statistics, step_down
from tests.evaluation.frames import MODELS, by_hand, cell, market
from tests.evaluation.null_draws import rejection_rates

GAPS = np.array([0, 0.03, 0.08, 0.12, 0.16, 0.5])


def losses(seed, months=600):
    random = np.random.default_rng(seed)
    return GAPS + random.normal(size=(months, 1)) + random.normal(size=(months, len(GAPS)))


@pytest.mark.parametrize("seed", range(3))
def test_the_confidence_set_equals_arch_on_its_own_draws_and_is_close_on_ours(seed):
    table = losses(seed)
    theirs = MCS(table, 0.05, reps=1000, block_size=8, bootstrap="circular", seed=seed)
    theirs._testing = True
    theirs.compute()
    expected = theirs.pvalues["Pvalue"].sort_index().to_numpy()
    first, second = np.triu_indices(len(GAPS), 1)
    gaps = table[:, first] - table[:, second]
    draws = gaps[np.array(theirs._bootstrap_indices)].mean(axis=1) - gaps.mean(axis=0)
    errors = np.sqrt((draws**2).mean(axis=0))
    assert PairStatistics(len(GAPS), gaps.mean(axis=0) / errors, draws / errors).confidence_set == pytest.approx(
        expected
    )
    ours = PairStatistics.of(list(table.T), pair_t_statistics(list(table.T)), horizon=1)
    assert ours.confidence_set == pytest.approx(expected, abs=0.07)


@pytest.mark.parametrize("seed", range(3))
def test_stepping_down_picks_the_models_that_arch_does(seed):
    """StepM is one-sided, against a benchmark. Every model is at least as good, so its recentring changes nothing."""
    random = np.random.default_rng(seed)
    gains = random.normal(size=(600, 6))
    gains += np.array([0.01, 0.05, 0.068, 0.115, 0.2, 0.3]) - gains.mean(axis=0)
    theirs = StepM(np.zeros(600), -gains, reps=1000, block_size=8, bootstrap="circular", seed=seed)
    theirs.compute()
    series = [*gains.T, np.zeros(600)]
    tests = PairStatistics.of(series, pair_t_statistics(series), horizon=1)
    against = np.triu_indices(7, 1)[1] == 6
    p = step_down(tests.observed[against], tests.draws[:, against])
    assert np.flatnonzero(p < 0.05).tolist() == theirs.superior_models == [3, 4, 5]


@given(arrays(float, 4, elements=st.integers(0, 5)), arrays(float, (9, 4), elements=st.integers(0, 5)))
def test_stepping_down_equals_the_plain_loop(observed, draws):
    order, expected, highest = np.argsort(-observed), np.empty(4), 0
    for step, test in enumerate(order):
        expected[test] = highest = max(highest, np.mean(draws[:, order[step:]].max(axis=1) >= observed[test]))
    assert step_down(observed, draws).tolist() == expected.tolist()


def test_a_study_keeps_the_good_model_alone_and_adjusts_no_pair_below_its_own_p():
    tables = evaluate(market(240), MODELS, False)
    assert tables["confidence_set"].filter("kept").rows() == [("good", 1.0, True)]
    assert tables["romano_wolf"].select("model_a", "model_b").rows() == list(combinations(MODELS, 2))
    assert (tables["romano_wolf"]["p"] >= tables["dm"]["p"] - 0.005).all()


def test_a_copy_of_the_best_model_stays_with_it():
    tables = evaluate(market(240).with_columns(copy=pl.col("good").cast(pl.Float32)), [*MODELS, "copy"], False)
    assert tables["confidence_set"].filter("kept")["model"].to_list() == ["good", "copy"]
    assert cell(tables["romano_wolf"], "p", model_a="good", model_b="copy") == 1


def test_with_too_few_months_no_model_is_dropped():
    tables = evaluate(market(11), MODELS, False)
    assert tables["confidence_set"].rows() == [(model, None, True) for model in MODELS]
    assert tables["romano_wolf"]["p"].count() == 0


def test_clark_west_equals_statsmodels_on_the_adjusted_losses():
    scored = market(60)
    rows = scored.drop_nulls("excess_return").to_pandas()
    r, a, b = rows.excess_return, rows["mean"], rows.good
    adjusted = ((r - a) ** 2 - ((r - b) ** 2 - (a - b) ** 2)).groupby(rows.month).mean().to_numpy()
    fit = sm.OLS(adjusted, np.ones(60)).fit(cov_type="HAC", cov_kwds={"maxlags": 3, "use_correction": False})
    table = evaluate(scored, MODELS, False)["clark_west"]
    assert cell(table, "statistic", model="good") == pytest.approx(fit.tvalues[0])
    assert cell(table, "p", model="good") < 0.001 < 0.05 < cell(table, "p", model="noise")


def test_a_model_that_is_the_constant_knows_nothing_more():
    assert evaluate(by_hand([0.1, 0.2], [0, 1], flat=0.0), ["mean", "flat"], False)["clark_west"].rows() == [
        ("flat", 0, 1)
    ]


@pytest.mark.parametrize("months", [36, 60, 120, 360])
def test_p_values_agree_with_the_published_fixed_b_critical_values(months):
    """Kiefer and Vogelsang's (2005) 97.5% point for Bartlett weights, where b is the bandwidth over the months."""
    b = (newey_west_lags(months) + 1) / months
    critical = 1.96 + 2.9694 * b + 0.416 * b**2 - 0.5324 * b**3
    assert upper_tail(critical, months, horizon=1) == pytest.approx(0.025, abs=0.003)


@pytest.mark.parametrize("horizon", [3, 12])
def test_with_overlap_a_t_of_1_96_has_a_p_of_5_percent(horizon):
    assert 2 * upper_tail(norm.ppf(0.975), 120, horizon) == pytest.approx(0.05)
    series = np.random.default_rng(0).normal(size=120)
    lags = {"maxlags": newey_west_lags(120, horizon), "use_correction": False}
    plain = sm.OLS(series, np.ones(120)).fit(cov_type="HAC", cov_kwds=lags).bse[0]
    assert 1.1 < newey_west_standard_error(series, horizon) / plain < 1.6


def test_a_mean_leaves_out_undefined_months_and_has_no_t_if_nothing_varies():
    assert mean_test(np.array([1, np.nan, 3, 2])) == mean_test(np.array([1.0, 3, 2]))
    assert mean_test(np.array([np.nan])) == (None, None, None)
    assert mean_test(np.full(9, 0.1)) == (pytest.approx(0.1), None, None)


@pytest.mark.parametrize(("months", "horizon"), [(60, 1), (96, 12)])
def test_under_the_null_each_test_seldom_rejects_and_each_finds_a_planted_effect(months, horizon):
    """A rate of 5% passes 10% of 150 draws once in 200 tries. Plain Newey-West errors give 20% with overlap."""
    assert max(rejection_rates(150, months, horizon).values()) <= 0.1
    assert min(rejection_rates(10, months, horizon, effect=0.03).values()) >= 0.8
