"""Targets, weights and the level of forecasts, against pandas and scikit-learn."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.linear_model import LinearRegression

from premia_features.design import Design
from premia_features.macro_scaling import MacroScaler
from premia_models.fitted import Encoding
from premia_models.fitting import Windows, fit_version, fit_year
from premia_models.registry import MODELS
from premia_models.targets import Targets
from premia_models.volatility import relative_volatility
from premia_schemas.errors import FitError
from premia_schemas.fitting_settings import FittingSettings
from tests.models.designs import dense, make_panel
from tests.models.test_contract import budget


def with_caps(panel):
    return replace(panel, market_cap=np.exp(2 * panel.characteristics[:, 4].astype(float)))


HISTORY, TEST = with_caps(make_panel(0, industries=3)), make_panel(1, industries=3)


def fitted(name, history=HISTORY, **settings):
    model = MODELS[name]
    return fit_year(model, budget(model), Windows.split(history, 25), FittingSettings(**settings), 0, 1987)


def by_month(panel, values):
    return pd.Series(values).groupby(panel.by_row(np.arange(len(panel.macro))))


def plain_target(panel, target):
    returns, caps = by_month(panel, panel.returns), by_month(panel, panel.market_cap)
    places = returns.rank() / (returns.transform("size") + 1)
    thirds = 3 * caps.rank() // (caps.transform("size") + 1)
    return {
        "standardised": (panel.returns - returns.transform("mean")) / returns.transform("std", ddof=0),
        "rank": 2 * places - 1,
        "gaussian_rank": pd.Series(norm.ppf(places)),
        "size_relative": panel.returns - returns.obj.groupby([returns.ngroup(), thirds]).transform("median"),
    }[target].to_numpy()


def centred(panel, values):
    return values - by_month(panel, values).transform("mean").to_numpy()


def predictors(panel):
    return dense(Design(panel, MacroScaler.of(HISTORY.macro[:25], "minmax"))).astype(float)


@pytest.mark.parametrize("target", ["standardised", "rank", "gaussian_rank", "size_relative"])
def test_a_target_is_fitted_and_mapped_back_by_its_slope_on_validation(target):
    history = replace(HISTORY, returns=HISTORY.returns.round(2), ranked=False)
    training, validation, _ = Windows.split(history, 25)
    plain = LinearRegression().fit(predictors(training), centred(training, plain_target(training, target)))
    held_out = centred(validation, plain.predict(predictors(validation)))
    slope = held_out @ validation.returns / (held_out @ held_out)
    expected = training.returns.mean() + slope * centred(TEST, plain.predict(predictors(TEST)))
    np.testing.assert_allclose(fitted("ols", history, target=target).final.predict(TEST), expected, atol=1e-7)


def test_a_bad_validation_window_does_not_turn_the_ranking_over():
    returns = HISTORY.returns * np.where(np.arange(len(HISTORY.returns)) < HISTORY.starts[25], 1, -1)
    forecasts = fitted("ols", replace(HISTORY, returns=returns), target="rank").final.predict(TEST)
    assert np.corrcoef(forecasts, TEST.characteristics[:, 0])[0, 1] > 0.5


def test_clipping_winsorises_each_month():
    expected = by_month(HISTORY, HISTORY.returns).transform(lambda month: month.clip(*month.quantile([0.05, 0.95])))
    np.testing.assert_allclose(Targets(FittingSettings(clip=0.05), HISTORY).of(HISTORY).returns, expected)


def test_size_weights_equal_weighted_least_squares():
    training = HISTORY.window(0, 25)
    weights = training.market_cap / by_month(training, training.market_cap).transform("mean")
    scaler, industries = MacroScaler.of(training.macro, "minmax"), (10, 11, 12)
    z, test = (dense(Design(panel, scaler, industries)).astype(float) for panel in (training, TEST))
    expected = LinearRegression().fit(z, training.returns, weights).predict(test)
    forecasts = fitted("ols", weights="market_cap", industry_dummies=True).final.predict(TEST)
    np.testing.assert_allclose(forecasts, expected, atol=1e-7)


@pytest.mark.parametrize("name", ["pls", "lasso_h", "glm", "rf", "gbrt_h", "xgb", "nn1", "screened"])
def test_every_kind_of_model_follows_the_rows_that_weigh_most(name):
    """One stock in four is large, and its premium has the other sign. No characteristic tells which."""
    large = np.arange(len(HISTORY.returns)) % 4 == 0
    returns = HISTORY.returns - 0.08 * large * HISTORY.characteristics[:, 0]
    history = replace(HISTORY, returns=returns, market_cap=np.where(large, 100.0, 1.0))
    forecasts = fitted(name, history, weights="market_cap").final.predict(TEST)
    assert np.polyfit(TEST.characteristics[:, 0], forecasts, 1)[0] < -0.02


def test_stocks_of_unknown_size_count_as_the_smallest_and_none_at_all_is_refused():
    caps = np.where(np.arange(len(HISTORY.returns)) == 0, np.nan, HISTORY.market_cap)
    weights = Targets(FittingSettings(weights="market_cap"), HISTORY).of(replace(HISTORY, market_cap=caps)).weights
    assert weights[0] == weights[1 : HISTORY.starts[1]].min()
    with pytest.raises(FitError, match="need market caps"):
        fitted("ols", replace(HISTORY, market_cap=None), target="size_relative")


def test_planted_volatility_is_found_and_weighs_rows_down():
    true = np.exp(0.6 * HISTORY.characteristics[:, 1])
    noisy = replace(HISTORY, returns=true * np.random.default_rng(0).normal(0, 0.1, len(true)))
    assert np.polyfit(np.log(true), np.log(relative_volatility(noisy)), 1)[0] == pytest.approx(1, abs=0.1)
    weights = Targets(FittingSettings(weights="inverse_variance"), noisy).of(noisy).weights
    assert np.polyfit(np.log(true), np.log(weights), 1)[0] == pytest.approx(-2, abs=0.2)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("xgb", {"target": "demeaned"}),
        ("pls", {"target": "demeaned", "industry_dummies": True}),
        ("screened", {"target": "demeaned"}),
        ("screened", {"target": "excess"}),
    ],
)
def test_a_model_that_has_not_learnt_the_level_keeps_it_still(name, settings):
    final = fitted(name, **settings).final
    np.testing.assert_allclose(TEST.month_means(final.predict(TEST)), HISTORY.window(0, 25).returns.mean(), atol=1e-12)
    parts = final.forecaster.predict(final.design(TEST)) + TEST.by_row(final.levels(TEST))
    np.testing.assert_allclose(parts, final.predict(TEST), atol=1e-12)


def test_only_the_fits_that_centring_changes_get_a_new_version():
    def changed(ranked, **settings):
        versions = {name: fit_version(model, FittingSettings(**settings), ranked) for name, model in MODELS.items()}
        return {name for name in ("pls", "glm", "xgb", "screened") if versions[name] != str(MODELS[name].version)}

    assert changed(True) == {"screened"}
    assert changed(True, target="demeaned") == {"glm", "xgb", "screened"}
    assert changed(False, target="demeaned") == {"pls", "glm", "xgb", "screened"}


def test_an_encoding_stored_before_centring_is_not_centred():
    encoding = Encoding.from_json({"macro_low": None, "macro_high": None, "industries": [], "offset": 0.01})
    assert encoding == Encoding(MacroScaler(), (), 0.01, centred=False, scale=1)
