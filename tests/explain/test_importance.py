from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from premia_evaluation import pooled_r2
from premia_explain.importance import added_errors, importance, neutralised, shuffled
from premia_explain.parts import Combination
from premia_explain.shifts import forecast_shifts
from premia_features.design import NO_INDUSTRY
from premia_models.fitted import Encoding, Fitted
from tests.explain.forecasters import KINDS, TEST, TRAINING, forecaster, random_trees

OTHERS = {
    "zero": neutralised(TEST.panel, TRAINING.panel.macro),
    "permute": shuffled(TEST.panel, TRAINING.panel.macro, np.random.default_rng(0)),
}


def altered_panels(other):
    """The plain way: a whole new panel for each variable."""
    for field in ("characteristics", "macro"):
        for column in range(getattr(TEST.panel, field).shape[1]):
            values = getattr(TEST.panel, field).copy()
            values[:, column] = getattr(other, field)[:, column]
            yield replace(TEST.panel, **{field: values})
    yield replace(TEST.panel, industry=other.industry)


def check_shifts(model, other):
    forecasts = model.predict(TEST)
    plain = [model.predict(replace(TEST, panel=panel)) - forecasts for panel in altered_panels(other)]
    shifts = forecast_shifts(model, TEST, replace(TEST, panel=other))
    np.testing.assert_allclose(shifts, plain, atol=1e-5 * np.abs(forecasts).max())


@pytest.mark.parametrize("method", OTHERS)
@pytest.mark.parametrize("kind", KINDS)
def test_shifts_equal_forecasting_again(kind, method):
    check_shifts(forecaster(kind), OTHERS[method])


@given(st.integers(0, 10_000), st.integers(1, 8), st.sampled_from(list(OTHERS)))
def test_any_trees_shift_as_when_forecasting_again(seed, depth, method):
    check_shifts(random_trees(seed, depth), OTHERS[method])


def test_leaves_of_equal_value_are_told_apart():
    trees = random_trees(0, 5)
    check_shifts(replace(trees, value=trees.value.round()), OTHERS["permute"])


def test_neutral_is_zero_no_industry_and_the_fitted_mean():
    other = OTHERS["zero"]
    assert not other.characteristics.any() and set(other.industry) == {NO_INDUSTRY}
    np.testing.assert_array_equal(other.macro[3], TRAINING.panel.macro.mean(axis=0))


def test_shuffling_stays_within_each_month():
    own, other = TEST.panel.characteristics[:, 0], OTHERS["permute"].characteristics[:, 0]
    assert (own != other).mean() > 0.9
    for start, end in pairwise(TEST.panel.starts):
        assert sorted(own[start:end]) == sorted(other[start:end])


def test_importance_is_the_fall_in_r2_over_each_group_of_rows_with_returns():
    encoding = Encoding(TEST.scaler, TEST.industries, 0.002)
    terms = {"a": (0.7, Fitted(forecaster("forest"), encoding)), "b": (-0.2, Fitted(forecaster("linear"), encoding))}
    returns = np.where(np.arange(len(TEST)) % 7, TEST.panel.returns, np.nan)
    groups = pl.DataFrame({"all": np.ones(len(TEST), bool), "top": TEST.panel.characteristics[:, 0] > 0.3})
    panel = replace(TEST.panel, returns=returns)
    errors = added_errors({"m": Combination(terms)}, panel, groups, OTHERS, ["dp", "bm"])["m"]

    def r2(rows, group):
        forecasts = sum(weight * fitted.predict(rows) for weight, fitted in terms.values())
        return pooled_r2(returns[group], forecasts[group])

    for (group, method), table in importance(errors, []).group_by("group", "method"):
        rows = groups[group].to_numpy()
        falls = np.array([r2(panel, rows) - r2(altered, rows) for altered in altered_panels(OTHERS[method])])
        np.testing.assert_allclose(table["delta_r2"], falls, atol=1e-4)
        assert table["kind"].to_list() == ["characteristic"] * 5 + ["macro"] * 2 + ["industry"]
        np.testing.assert_allclose(table["share"][:5], falls[:5] / np.abs(falls[:5]).sum(), atol=1e-5)


def test_years_are_pooled_by_their_sums_and_negative_values_stay():
    yearly = pl.DataFrame(
        {"variable": ["a", "b"] * 3, "added_error": [3, -1, 1, 0, 0, 0], "squared_returns": [10, 10, 90, 90, 0, 0]}
    ).with_columns(group=pl.lit("all"), method=pl.lit("zero"), kind=pl.lit("characteristic"))
    assert importance(yearly, []).select("delta_r2", "share", "positive_share").rows() == [(4, 0.8, 1), (-1, -0.2, 0)]
