import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from premia_models.linear.bases import with_splines
from premia_models.linear.components import component_path
from premia_models.linear.forecaster import Linear
from premia_models.linear.moments import Moments
from premia_models.linear.pcr import principal_components
from premia_models.linear.pls import pls_components
from premia_models.registry import MODELS
from tests.models.designs import dense, make_designs

OUTSIDE = {
    "pls": (pls_components, PLSRegression),
    "pcr": (
        principal_components,
        lambda k: make_pipeline(StandardScaler(), PCA(k, svd_solver="full"), LinearRegression()),
    ),
}


@given(st.integers(0, 999), st.integers(1, 6), st.integers(4, 6), st.integers(0, 3), st.integers(0, 4), st.booleans())
def test_moments_equal_the_dense_ones(seed, months, width, macro, industries, demeaned):
    design = make_designs(seed, demeaned, months=months, stocks=12, width=width, macro=macro, industries=industries)[1]
    moments = Moments.of(design)
    by_month = np.split(design.panel.returns, design.panel.starts[1:-1])
    target = np.concatenate([returns - returns.mean() * demeaned for returns in by_month])
    expected = np.cov(np.column_stack([dense(design), target]).T, bias=True)
    np.testing.assert_allclose(moments.zz, expected[:-1, :-1], atol=1e-7)
    np.testing.assert_allclose(moments.zy, expected[:-1, -1], atol=1e-8)
    assert moments.yy == pytest.approx(expected[-1, -1])
    np.testing.assert_array_equal(design.dense(np.arange(len(design))), dense(design))


def test_the_splines_moments_are_summed_over_runs_of_months():
    design = with_splines(make_designs(demeaned=True, months=250, stocks=6, width=4, industries=3)[0])
    moments, expected = Moments.of(design), np.cov(np.column_stack([dense(design), design.target]).T, bias=True)
    np.testing.assert_allclose(np.column_stack([moments.zz, moments.zy]), expected[:-1], atol=1e-7)


@pytest.mark.parametrize("name", OUTSIDE)
def test_every_k_equals_scikit_learn_at_180_predictors(name):
    training, _, test = make_designs(width=20, macro=8, stocks=100)
    components, outside = OUTSIDE[name]
    intercepts, slopes = component_path(training, components, 100)
    z, z_test = dense(training).astype(float), dense(test).astype(float)
    for k in (1, 2, 5, 20, 100):
        expected = outside(k).fit(z, training.panel.returns).predict(z_test)
        # PLS reaches least squares early, and stops there.
        reached = min(k, len(slopes) - 1)
        np.testing.assert_allclose(Linear(intercepts[reached], slopes[reached]).predict(test), expected, atol=1e-7)


@pytest.mark.parametrize("name", OUTSIDE)
def test_validation_picks_the_k_that_a_plain_loop_does(name):
    training, validation, _ = make_designs(noise=0.3)
    z, y = dense(training).astype(float), training.panel.returns
    forecasts = [y.mean(), *(OUTSIDE[name][1](k).fit(z, y).predict(dense(validation)) for k in range(1, 7))]
    tuned = MODELS[name].fit(training, validation, MODELS[name].options(max_components=6), 0)
    assert tuned.settings == {"components": np.argmin([validation.mean_squared_error(f) for f in forecasts])}


@pytest.mark.parametrize("name", OUTSIDE)
def test_repeated_and_constant_columns_end_the_path_at_least_squares(name):
    training = make_designs()[0]
    training.panel.characteristics[:, 1] = training.panel.characteristics[:, 0]
    training.panel.characteristics[:, 4] = 0
    intercepts, slopes = component_path(training, OUTSIDE[name][0], 100)
    z = dense(training).astype(float)
    expected = LinearRegression().fit(z, training.panel.returns).predict(z)
    assert len(slopes) <= 1 + 9
    np.testing.assert_allclose(Linear(intercepts[-1], slopes[-1]).predict(training), expected, atol=1e-7)
