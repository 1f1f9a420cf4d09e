import cvxpy
import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from premia_features.design import Design
from premia_features.macro_scaling import MacroScaler
from premia_models.ensembles import combine
from premia_models.ensembles.blend import blend_weights
from premia_models.fitting import Windows, fit_year
from premia_models.registry import MODELS
from premia_schemas.fitting_settings import FittingSettings
from tests.models.designs import dense, make_panel

HISTORY, TEST = make_panel(0, industries=3), make_panel(1, industries=4)
# Industry 12 first appears in the validation months, and 13 in the test year.
HISTORY.industry[: HISTORY.starts[25]][HISTORY.industry[: HISTORY.starts[25]] == 12] = 11


def by_hand(window, panel, demeaned, industries):
    scaler = MacroScaler.of(window.macro, "minmax")
    by_month = np.split(window.returns, window.starts[1:-1])
    target = np.concatenate([month - demeaned * month.mean() for month in by_month])
    fitted = LinearRegression().fit(dense(Design(window, scaler, industries)).astype(float), target)
    forecasts = np.split(fitted.predict(dense(Design(panel, scaler, industries))), panel.starts[1:-1])
    return np.concatenate([month + demeaned * (window.returns.mean() - month.mean()) for month in forecasts])


@pytest.mark.parametrize("refit", [False, True])
@pytest.mark.parametrize("target", ["excess", "demeaned"])
def test_targets_refits_and_dummies_equal_a_plain_regression(target, refit):
    settings = FittingSettings(target=target, refit=refit, industry_dummies=True)
    fit = fit_year(MODELS["ols"], MODELS["ols"].options(), Windows.split(HISTORY, 25), settings, 0, 1987)
    training, demeaned = HISTORY.window(0, 25), target == "demeaned"
    expected = by_hand(HISTORY if refit else training, TEST, demeaned, (10, 11, 12) if refit else (10, 11))
    np.testing.assert_allclose(fit.final.predict(TEST), expected, atol=1e-7)
    held_out = by_hand(training, HISTORY.window(25, 40), demeaned, (10, 11))
    np.testing.assert_allclose(fit.validation_forecasts, held_out, atol=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_the_blend_equals_a_convex_solver(seed):
    random = np.random.default_rng(seed)
    signal = random.normal(0, 0.01, 3000)
    returns = signal + random.normal(0, 0.1, 3000)
    forecasts = {name: signal + random.normal(0, 0.01, 3000) for name in "abc"} | {"wrong": -signal}
    weights, columns = cvxpy.Variable(4, nonneg=True), np.column_stack(list(forecasts.values()))
    cvxpy.Problem(cvxpy.Minimize(cvxpy.sum_squares(returns - columns @ weights)), [sum(weights) == 1]).solve(
        cvxpy.CLARABEL
    )
    assert list(blend_weights(forecasts, returns).values()) == pytest.approx(weights.value, abs=1e-3)


def test_a_blend_of_identical_members_is_that_member():
    same = dict.fromkeys("ab", np.array([0.01, 0.02, 0.03]))
    np.testing.assert_allclose(combine(blend_weights(same, np.array([0.1, 0, 0])), same), same["a"])
