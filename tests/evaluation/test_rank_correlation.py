import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

from premia_evaluation import evaluate
from tests.evaluation.frames import MODELS, by_hand, market


@given(st.integers(0, 1000))
def test_equals_the_mean_of_scipys_monthly_spearman(seed):
    scored = market(6, seed=seed).with_columns(pl.col("excess_return").round(2))
    months = scored.drop_nulls("excess_return").partition_by("month")
    constant, *others = evaluate(scored, MODELS, False)["rank_correlation"].rows()
    assert constant == ("mean", None, 0)
    for model, value, count in others:
        expected = np.mean([spearmanr(month["excess_return"], month[model]).statistic for month in months])
        assert (value, count) == (pytest.approx(expected), 6)


def test_months_with_a_flat_forecast_or_one_stock_are_left_out():
    flat_but_for_rounding = [0.01, 0.01 + 1e-12, 0.01 + 2e-12]
    scored = by_hand(
        [0.1, 0.2, 0.3, 0.1, 0.2, 0.3, 0.1], [0, 0, 0, 1, 1, 1, 2], tree=[3, 2, 1, *flat_but_for_rounding, 1]
    )
    table = evaluate(scored, ["mean", "tree"], False)["rank_correlation"]
    assert table.row(1) == ("tree", pytest.approx(-1), 1)
