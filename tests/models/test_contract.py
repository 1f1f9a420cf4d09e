"""The one suite that every registered model passes."""

import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone

import premia
from premia_explain.parts import parts
from premia_features.design import Design, PanelArrays
from premia_features.macro_scaling import MacroScaler
from premia_models.fitting import Windows, fit_year
from premia_models.registry import MODELS
from premia_schemas.errors import FitError
from premia_schemas.fitting_settings import FittingSettings
from premia_study.estimators import class_name
from tests.markets import make_frame
from tests.models.designs import make_designs, make_panel, r2

NETWORK = {"trials": 2, "epochs": 8, "units": (8, 16), "l1": (1e-5, 1e-5), "rate": (1e-2, 1e-2)}
BUDGETS = {
    "rf": {"trees": 20},
    "xgb": {"trials": 3, "trees": 30},
    "gbrt": {"trees": 30},
    "nn": NETWORK,
    "autoencoder": {"factors": (3,), "widths": (8,), "epochs": 8, "l1": (1e-5, 1e-5), "seeds": 2},
    "random_features": {"features": 100},
    "screened": {"seeds": 1},
    "mix": {"trees": 40, "units": 32},
}
TRAINING, VALIDATION, TEST = make_designs(industries=4)


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return MODELS[request.param]


def budget(model):
    return model.options(**BUDGETS.get(model.name.removesuffix("_h").rstrip("12345"), {}))


def fit(model, training=TRAINING, validation=VALIDATION, seed=0):
    return model.fit(training, validation, budget(model), seed)


@pytest.fixture(scope="module")
def tuned(model):
    return fit(model)


def test_it_learns_the_signal(model, tuned):
    constant = r2(TEST, TRAINING.panel.returns.mean())
    lead = r2(TEST, tuned.forecaster.predict(TEST)) - constant
    assert lead == pytest.approx(0, abs=1e-9) if model.name == "mean" else lead > 5


def test_a_refit_on_the_same_rows_is_as_good(model, tuned):
    again = model.refit(TRAINING, json.loads(json.dumps(tuned.settings)), budget(model), 0)
    assert r2(TEST, again.predict(TEST)) == pytest.approx(r2(TEST, tuned.forecaster.predict(TEST)), abs=3)


def test_a_stored_model_forecasts_the_same(model, tuned):
    loaded = model.load(tuned.forecaster.to_bytes())
    np.testing.assert_array_equal(loaded.predict(TEST), tuned.forecaster.predict(TEST))


def test_it_can_be_taken_apart_to_be_explained(model, tuned):
    total = sum(part.weight * (part.constant + part.model.predict(part.seen(TEST))) for part in parts(tuned.forecaster))
    np.testing.assert_allclose(total, tuned.forecaster.predict(TEST), atol=1e-7)


def test_the_same_seed_gives_the_same_model(model, tuned):
    again = fit(model)
    assert json.loads(json.dumps(again.settings)) == tuned.settings
    np.testing.assert_array_equal(again.forecaster.predict(TEST), tuned.forecaster.predict(TEST))


def test_a_forecast_uses_neither_returns_nor_other_months(tuned):
    month = TEST.panel.window(3, 4)
    month = replace(month, returns=month.returns * np.nan)
    rows = slice(*TEST.panel.starts[3:5])
    alone = tuned.forecaster.predict(replace(TEST, panel=month))
    np.testing.assert_allclose(alone, tuned.forecaster.predict(TEST)[rows], atol=1e-7)


def test_fitting_leaves_the_data_untouched(tuned):
    for used, fresh in zip((TRAINING, VALIDATION), make_designs(industries=4), strict=False):
        np.testing.assert_array_equal(used.panel.characteristics, fresh.panel.characteristics)
        np.testing.assert_array_equal(used.panel.returns, fresh.panel.returns)


def test_features_that_never_vary_give_a_flat_forecast(model):
    designs = [replace(d, panel=replace(d.panel, characteristics=d.panel.characteristics * 0)) for d in make_designs()]
    forecasts = fit(model, *designs[:2]).forecaster.predict(designs[2])
    assert np.ptp(forecasts) < 1e-7
    assert forecasts[0] == pytest.approx(designs[0].panel.returns.mean(), abs=0.01)


def test_it_fits_one_feature_a_few_rows_and_no_macro(model):
    random = np.random.default_rng(0)
    panel = PanelArrays.of(
        random.uniform(-1, 1, (20, 1)).astype("f"), random.normal(0, 0.1, 20), [10, 10], np.empty((2, 0))
    )
    design = Design(panel, MacroScaler.of(panel.macro, "minmax"))
    if model.characteristics:
        with pytest.raises(FitError, match="it needs mvel1, bm, mom12m"):
            fit_year(model, budget(model), Windows.split(panel, 1), FittingSettings(), 0, 1987)
        return
    forecasts = fit(model, design, design).forecaster.predict(design)
    assert forecasts.shape == (20,)
    assert np.abs(forecasts).max() < 1


def test_equal_returns_are_forecast_as_they_are(model):
    designs = [replace(d, panel=replace(d.panel, returns=np.full(len(d), 0.25))) for d in make_designs(months=4)]
    np.testing.assert_allclose(fit(model, *designs[:2]).forecaster.predict(designs[2]), 0.25, atol=1e-2)


def test_its_class_fits_a_panel_as_scikit_learn_would_call_it(model):
    frame = make_frame(months=48)
    frame = frame.assign(**{name: np.roll(frame["value"], shift) for shift, name in enumerate(model.characteristics)})
    columns = {"stock": "firm", "date": "period", "ret": "gain", "market_cap": "worth"}
    panel = premia.Panel.from_frame(frame, **columns, known_at="month_end", return_month="next")
    estimator = clone(getattr(premia.models, class_name(model.name))(**dict(budget(model))))
    forecasts = estimator.fit(panel).predict(panel)
    assert (len(forecasts), np.isfinite(forecasts).all()) == (len(frame), True)


def test_a_fit_that_throws_names_the_model_and_year():
    def broken(*_):
        raise np.linalg.LinAlgError("singular matrix")

    model = replace(MODELS["pls"], fit=broken)
    with pytest.raises(FitError, match="pls could not be fitted for 1987: singular matrix"):
        fit_year(model, model.options(), Windows.split(make_panel(0), 20), FittingSettings(), 0, 1987)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_network_that_diverges_fails_the_fit():
    model = MODELS["nn1"]
    options = model.options(**NETWORK | {"rate": (1e30, 1e30)})
    with pytest.raises(FitError, match="nn1 could not be fitted for 1990: it diverged"):
        fit_year(model, options, Windows.split(TRAINING.panel, 20), FittingSettings(), 0, 1990)
