import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import linregress, spearmanr
from sklearn.metrics import r2_score

from premia_evaluation import evaluate
from tests.evaluation.frames import MODELS, by_hand, market


@given(st.integers(0, 1000))
def test_rank_correlation_is_the_mean_of_scipys_monthly_spearman_with_statsmodels_t(seed):
    scored = market(6, seed=seed).with_columns(pl.col("excess_return").round(2))
    months = scored.drop_nulls("excess_return").sort("month").partition_by("month")
    constant, *others = evaluate(scored, MODELS, False)["rank_correlation"].rows()
    assert constant == ("mean", 0, 6, None)
    for model, value, count, t in others:
        monthly = [spearmanr(month["excess_return"], month[model]).statistic for month in months]
        expected = sm.OLS(monthly, np.ones(6)).fit(cov_type="HAC", cov_kwds={"maxlags": 2, "use_correction": False})
        assert (value, count, t) == (pytest.approx(np.mean(monthly)), 6, pytest.approx(expected.tvalues[0]))


def test_a_flat_month_counts_as_zero_so_that_models_share_their_months():
    flat_but_for_rounding = [0.01, 0.01 + 1e-12, 0.01 + 2e-12]
    returns, months = [0.1, 0.2, 0.3, 0.1, 0.2, 0.3, 0.1], [0, 0, 0, 1, 1, 1, 2]
    scored = by_hand(returns, months, tree=[3, 2, 1, *flat_but_for_rounding, 1], line=[3, 2, 1, 3, 2, 1, 1])
    table = evaluate(scored, ["mean", "tree", "line"], False)["rank_correlation"]
    assert table["rank_correlation"].to_list() == pytest.approx([0, -0.5, -1])
    assert table["months"].to_list() == [2, 2, 2]


@given(st.integers(0, 1000))
def test_r2_within_is_scikit_learns_on_demeaned_rows_and_the_slope_is_scipys_mean(seed):
    scored = market(5, seed=seed).drop_nulls("excess_return")
    demeaned = scored.select(pl.col("excess_return", *MODELS) - pl.col("excess_return", *MODELS).mean().over("month"))
    constant, *others = evaluate(scored, MODELS, False)["r2_within"].rows()
    assert constant == ("mean", 0, None, None)
    for model, r2, slope, _ in others:
        slopes = [linregress(month[model], month["excess_return"]).slope for month in scored.partition_by("month")]
        assert r2 == pytest.approx(100 * r2_score(demeaned["excess_return"], demeaned[model]))
        assert slope == pytest.approx(np.mean(slopes))
