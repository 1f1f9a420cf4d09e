from itertools import combinations

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.multitest import multipletests

from premia_evaluation import evaluate
from premia_evaluation.inference import holm
from tests.evaluation.frames import MODELS, by_hand, cell, market


@pytest.mark.parametrize(("months", "lags"), [(3, 1), (12, 2), (99, 3), (100, 4), (360, 5)])
def test_equals_statsmodels_hac_and_holm(months, lags):
    scored = market(months)
    dm = evaluate(scored, MODELS, False)["dm"]
    assert dm.select("model_a", "model_b").rows() == list(combinations(MODELS, 2))
    rows = scored.drop_nulls("excess_return").to_pandas()
    for a, b, statistic, p, _, count in dm.rows():
        gaps = (rows.excess_return - rows[a]) ** 2 - (rows.excess_return - rows[b]) ** 2
        fit = sm.OLS(gaps.groupby(rows.month).mean().to_numpy(), np.ones(months)).fit(
            cov_type="HAC", cov_kwds={"maxlags": lags, "use_correction": False}
        )
        assert (statistic, p, count) == pytest.approx((fit.tvalues[0], fit.pvalues[0], months), rel=1e-8)
    assert dm["p_holm"].to_list() == pytest.approx(multipletests(dm["p"].to_numpy(), method="holm")[1])


def test_positive_means_that_the_second_model_is_more_accurate():
    dm = evaluate(market(120), MODELS, False)["dm"]
    assert cell(dm, "statistic", model_a="mean", model_b="good") > 2
    assert cell(dm, "statistic", model_a="good", model_b="noise") < -2


def test_months_weigh_the_same_however_many_stocks_they_have():
    # The monthly gaps are 0.01 and -0.03, so the mean is -0.01; with one lag the standard error is 0.01.
    scored = by_hand([0.1] * 1010, [0] * 10 + [1] * 1000, model=[0.1] * 10 + [0.3] * 1000)
    assert evaluate(scored, ["mean", "model"], False)["dm"]["statistic"].item() == pytest.approx(-1)


@pytest.mark.parametrize("months", [1, 60])
@pytest.mark.parametrize("precision", [pl.Float64, pl.Float32])
def test_forecasts_identical_up_to_rounding_give_zero_and_one(months, precision):
    scored = market(months).with_columns(copy=pl.col("mean").cast(precision).cast(pl.Float64))
    assert evaluate(scored, ["mean", "copy"], False)["dm"].rows() == [("mean", "copy", 0, 1, 1, months)]


def test_a_small_real_difference_is_not_mistaken_for_rounding():
    scored = market(120).with_columns(nudged=pl.col("mean") + 1e-4 * (pl.col("good") - 0.01))
    assert evaluate(scored, ["mean", "nudged"], False)["dm"]["statistic"].item() > 2


@pytest.mark.parametrize("months", [[0, 0, 0], [0, 1, 2]])
def test_a_difference_that_never_varies_has_no_statistic(months):
    dm = evaluate(by_hand([0.1] * 3, months, model=0.03), ["mean", "model"], False)["dm"]
    assert dm.select("statistic", "p", "p_holm").rows() == [(None, None, None)]


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_leaves_undefined_tests_out_of_the_family(p_values):
    undefined, *adjusted = holm([None, *p_values])
    ascending = sorted(p_values)
    steps = [(len(ascending) - rank) * p for rank, p in enumerate(ascending)]
    assert undefined is None
    assert adjusted == [min(1, max(steps[: ascending.index(p) + 1])) for p in p_values]
