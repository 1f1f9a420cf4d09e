"""Explanations that need only `predict`, against the fast paths and the shap library."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import shap

from premia_explain.importance import neutralised, shuffled
from premia_explain.parts import Combination, Recorded
from premia_explain.shapley import combined_shap, shap_values
from premia_explain.shifts import fitted_shifts, forecast_shifts
from premia_features.design import PanelArrays
from premia_models.composite import Average
from premia_models.fitted import Encoding, Fitted
from tests.explain.forecasters import KINDS, TEST, TRAINING, forecaster

ROWS = np.random.default_rng(0).permutation(len(TEST))[:40]


@dataclass
class Opaque:
    inner: object

    def predict(self, design):
        return self.inner.predict(design)


@pytest.mark.parametrize("kind", KINDS)
def test_shifts_from_predict_alone_equal_the_fast_paths(kind):
    other = replace(TEST, panel=shuffled(TEST.panel, TRAINING.panel.macro, np.random.default_rng(0)))
    fast, plain = (forecast_shifts(model, TEST, other) for model in (forecaster(kind), Opaque(forecaster(kind))))
    np.testing.assert_allclose(plain, fast, atol=1e-5 * np.abs(forecaster(kind).predict(TEST)).max())


def test_a_linear_models_sampled_values_are_its_exact_ones():
    exact, sampled = (
        shap_values(model, TEST, ROWS, 2, 0).by_characteristic()
        for model in (forecaster("linear"), Opaque(forecaster("linear")))
    )
    for name in TEST.panel.names:
        np.testing.assert_allclose(sampled[name], exact[name], atol=1e-8)


def test_sampled_values_approach_the_shap_librarys_exact_ones():
    design = replace(TEST, panel=TEST.panel.window(0, 1), industries=())

    class Curved:
        def predict(self, rows):
            return curved(rows.panel.characteristics)

    def curved(c):
        return np.tanh(3 * c[:, 0] * c[:, 1] * c[:, 2] + c[:, 3]) + c[:, 4] ** 2

    values = design.panel.characteristics.astype(np.float64)
    exact = shap.ExactExplainer(curved, values.mean(axis=0, keepdims=True))(values[:10])
    ours = shap_values(Curved(), design, np.arange(10), 2000, 0)
    np.testing.assert_allclose(np.transpose(list(ours.by_characteristic().values())), exact.values, atol=0.02)
    np.testing.assert_allclose(ours.base, exact.base_values, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_a_member_of_an_unknown_kind_leaves_a_sum_additive(kind):
    model = Average([forecaster("forest"), Opaque(forecaster(kind))])
    found = shap_values(model, TEST, ROWS, 4, 0)
    np.testing.assert_allclose(found.base + found.values.sum(axis=1), model.predict(TEST)[ROWS], atol=1e-6)


def test_a_centred_and_scaled_model_is_explained_as_it_forecasts():
    fitted = Fitted(forecaster("boosted"), Encoding(TEST.scaler, TEST.industries, 0.01, centred=True, scale=0.3))
    forecasts, other = fitted.predict(TEST.panel), neutralised(TEST.panel, TRAINING.panel.macro)
    ((_, found),) = combined_shap({"m": Combination({"m": (1.0, fitted)})}, TEST.panel, ROWS, 2, 0)
    np.testing.assert_allclose(found.base + found.values.sum(axis=1), forecasts[ROWS], atol=1e-7)
    without_first = replace(TEST.panel, characteristics=TEST.panel.characteristics * (np.arange(5) > 0).astype("f4"))
    moved = fitted.predict(without_first) - forecasts
    np.testing.assert_allclose(fitted_shifts(fitted, TEST.panel, other)[0], moved, atol=1e-7)


def test_a_files_share_of_an_ensemble_is_unattributed():
    panel = PanelArrays.of(np.zeros((4, 1), np.float32), np.zeros(4), np.array([2, 2]), np.zeros((2, 0)), names=("a",))
    model = Combination({"file": (0.5, Recorded(np.array([1.0, 3, 10, 20])))})
    ((_, found),) = combined_shap({"m": model}, panel, np.arange(4), 2, 0)
    assert found.base.tolist() == [1, 1, 7.5, 7.5]
    assert found.by_characteristic()["Unattributed"].tolist() == [-0.5, 0.5, -2.5, 2.5]
