from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import rankdata

from premia_features.macro_scaling import MacroScaler
from premia_features.scaling import scaled_range, scaled_ranks
from premia_schemas.errors import InputError
from premia_schemas.panel_tables import panel_schema
from premia_schemas.validation import validate

NAN = np.nan
CELLS = st.sampled_from([NAN, 0.0, -0.0, 1.0]) | st.floats(-1e6, 1e6, width=32)


@given(arrays(np.float32, st.tuples(st.integers(1, 4), st.integers(1, 40)), elements=CELLS))
def test_ranks_equal_scipys(values):
    for ours, row in zip(scaled_ranks(values), values, strict=True):
        expected = 2 * rankdata(row, nan_policy="omit") / (np.sum(~np.isnan(row)) + 1) - 1
        np.testing.assert_allclose(ours, np.nan_to_num(expected), atol=1e-7)


def test_ties_share_a_rank_and_a_missing_month_is_zero():
    values = np.array([[0, 1, 0, 0, NAN], [NAN] * 5, [7] * 5], np.float32)
    np.testing.assert_allclose(scaled_ranks(values), [[-0.2, 0.6, -0.2, -0.2, 0], [0] * 5, [0] * 5], atol=1e-7)


def test_a_stack_of_months_is_ranked_month_by_month_and_may_be_empty():
    values = np.array([[[3, 1, 2]], [[-np.inf, NAN, np.inf]]], np.float32)
    np.testing.assert_allclose(scaled_ranks(values), [[[0.5, -0.5, 0]], [[-1 / 3, 0, 1 / 3]]], atol=1e-7)
    assert scaled_ranks(values[:, :, :0]).shape == (2, 1, 0)


def test_minmax_by_hand():
    values = np.array([[0, 1, 10, NAN], [3, 3, NAN, 3], [NAN] * 4], np.float32)
    np.testing.assert_allclose(scaled_range(values), [[-1, -0.8, 1, -0.8], [0] * 4, [0] * 4], atol=1e-7)


def test_macro_is_scaled_on_the_fitted_window_and_clipped_outside_it():
    fitted, later = np.array([[1.0, 5], [3, 5]]), np.array([[2.5, 5], [90, 6], [-4, 4]])
    np.testing.assert_allclose(MacroScaler.of(fitted, "minmax")(later), [[0.5, 0], [1, 0], [-1, 0]])
    np.testing.assert_array_equal(MacroScaler.of(fitted, "none")(later), later)


@pytest.mark.parametrize(
    "fault",
    [
        {"beta": [0.5, 1.5]},
        {"beta": [0.5, None]},
        {"beta": [0.5, NAN]},
        {"excess_return": [None, np.inf]},
        {"market_cap": [1.0, NAN]},
        {"industry": [None, 100]},
        {"stock": ["a", "a"]},
    ],
)
def test_a_faulty_year_of_the_panel_is_refused(fault):
    sound = {"stock": ["a", "b"], "month": date(2000, 1, 31), "beta": [0.5, -1.0], "industry": [None, 99]}
    sound |= {"excess_return": [None, 0.1], "market_cap": [1.0, None]}
    types, schema = {"industry": pl.Int16}, panel_schema(["beta"])
    validate(pl.DataFrame(sound).cast(types), schema, "It")
    with pytest.raises(InputError, match="not a valid panel"):
        validate(pl.DataFrame(sound | fault).cast(types), schema, "It")
