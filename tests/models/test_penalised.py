"""Each linear model against its outside counterpart on the dense design."""

import cvxpy
import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import ElasticNet, Lasso, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler

from premia_models.linear.bases import splines, with_splines
from premia_models.registry import MODELS
from tests.models.designs import dense, make_designs

TRAINING, VALIDATION, TEST = make_designs(months=20, stocks=100, width=4, macro=1, industries=4)
# A few wild returns, so that Huber's fit differs clearly from least squares.
TRAINING.panel.returns[[5, 900]] = 8, 5
Z, Z_TEST, Y = dense(TRAINING).astype(float), dense(TEST).astype(float), TRAINING.panel.returns
THRESHOLD = np.quantile(np.abs(Y - Y.mean()), 0.999)


def ours(name, penalty=None):
    return MODELS[name].refit(TRAINING, {"penalty": penalty}, MODELS[name].options(), 0).predict(TEST)


def convex(z, z_test, huber, penalty, l1_share, groups):
    """The model as stated, on standardised predictors, by a general solver."""
    scaler = StandardScaler().fit(z)
    x, slopes, intercept = scaler.transform(z), cvxpy.Variable(z.shape[1]), cvxpy.Variable()
    residuals = Y - x @ slopes - intercept
    loss = cvxpy.sum(cvxpy.huber(residuals, THRESHOLD)) if huber else cvxpy.sum_squares(residuals)
    # A group's size is the standard deviation of its part of the forecast.
    roots = [np.linalg.qr(x[:, group], mode="r") / len(x) ** 0.5 for group in groups]
    sizes = sum(len(group) ** 0.5 * cvxpy.norm(root @ slopes[group]) for root, group in zip(roots, groups, strict=True))
    cost = loss / (2 * len(x)) + penalty * (l1_share * sizes + (1 - l1_share) * cvxpy.sum_squares(slopes) / 2)
    cvxpy.Problem(cvxpy.Minimize(1000 * cost)).solve(cvxpy.CLARABEL)
    return scaler.transform(z_test) @ slopes.value + intercept.value


@pytest.mark.parametrize(("name", "columns"), [("ols", slice(None)), ("ols3", slice(3))])
def test_least_squares_equals_statsmodels(name, columns):
    expected = sm.OLS(Y, sm.add_constant(Z[:, columns])).fit().predict(sm.add_constant(Z_TEST[:, columns]))
    np.testing.assert_allclose(ours(name), expected, atol=1e-7)


@pytest.mark.parametrize("penalty", [1e-4, 3e-3, 0.01])
@pytest.mark.parametrize("name", ["ridge", "lasso", "enet"])
def test_penalised_least_squares_equals_scikit_learn(name, penalty):
    outside = {
        "ridge": Ridge(penalty * len(Y)),
        "lasso": Lasso(penalty, tol=1e-12),
        "enet": ElasticNet(penalty, tol=1e-12),
    }
    expected = make_pipeline(StandardScaler(), outside[name]).fit(Z, Y).predict(Z_TEST)
    np.testing.assert_allclose(ours(name, penalty), expected, atol=1e-7)


@pytest.mark.parametrize(
    ("name", "penalty", "l1_share"),
    [("ols", 0, 0), ("ols3", 0, 0), ("ridge", 0.1, 0), ("lasso", 2e-3, 1), ("enet", 2e-3, 0.5)],
)
def test_huber_variants_equal_a_convex_solver(name, penalty, l1_share):
    used = 3 if name == "ols3" else Z.shape[1]
    expected = convex(Z[:, :used], Z_TEST[:, :used], True, penalty, l1_share, [[j] for j in range(used)])
    np.testing.assert_allclose(ours(f"{name}_h", penalty), expected, atol=1e-5)
    assert np.abs(ours(name, penalty) - expected).max() > 1e-3


@pytest.mark.parametrize("name", ["glm", "glm_h"])
def test_the_group_lasso_equals_a_convex_solver(name):
    z, z_test = (dense(with_splines(design)).astype(float) for design in (TRAINING, TEST))
    groups = [*np.arange(40).reshape(8, 5), [40], [41], [42]]
    expected = convex(z, z_test, name == "glm_h", 2e-3, 1, groups)
    assert expected.std() > 0.01
    np.testing.assert_allclose(ours(name, 2e-3), expected, atol=2e-5)


def test_the_spline_terms_span_scikit_learns_and_average_zero():
    ranks = np.linspace(-1, 1, 2000, dtype=np.float32)[:, None]
    terms, outside = splines(ranks), SplineTransformer(n_knots=5, degree=2).fit_transform(ranks)
    with_constant = sm.add_constant(terms.astype(float))
    np.testing.assert_allclose(with_constant @ np.linalg.lstsq(with_constant, outside)[0], outside, atol=1e-5)
    np.testing.assert_allclose(terms.mean(axis=0), 0, atol=1e-3)


def test_validation_picks_the_penalty_that_a_plain_loop_does():
    training, validation, _ = make_designs(noise=0.2)
    z, y = dense(training).astype(float), training.panel.returns
    penalties = np.abs(StandardScaler().fit_transform(z).T @ y).max() / len(y) * 0.9 ** np.arange(60)
    fits = [make_pipeline(StandardScaler(), Lasso(penalty, tol=1e-10)).fit(z, y) for penalty in penalties]
    best = np.argmin([validation.mean_squared_error(fit.predict(dense(validation))) for fit in fits])
    settings = MODELS["lasso"].fit(training, validation, MODELS["lasso"].options(), 0).settings
    assert 0 < best < 59
    assert settings == {"penalty": pytest.approx(penalties[best]), "slopes": np.count_nonzero(fits[best][-1].coef_)}


@pytest.mark.parametrize("name", ["lasso", "lasso_h"])
def test_nearly_identical_characteristics_converge_to_the_forecast_of_one(name):
    designs = [make_designs()[0] for _ in range(2)]
    twin, alone = (design.panel.characteristics for design in designs)
    twin[:, 4], alone[:, 4] = twin[:, 0] + np.random.default_rng(1).normal(0, 1e-05, len(twin)), 0
    fits = (MODELS[name].refit(design, {"penalty": 1e-4}, None, 0).predict(design) for design in designs)
    np.testing.assert_allclose(*fits, atol=1e-4)
