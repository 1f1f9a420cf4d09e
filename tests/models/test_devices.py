"""The GPU paths. Those that need a GPU run with `--device gpu`; the rest run anywhere."""

import runpy
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

from premia_models import device
from premia_models.fitting import Windows, fit_year
from premia_models.registry import MODELS
from premia_models.trees.gpu_forest import from_treelite
from premia_schemas.errors import PremiaError
from premia_schemas.fitting_settings import FittingSettings
from tests.models.designs import make_designs, r2

TRAINING, VALIDATION, TEST = make_designs(industries=4)


def dense(design):
    return design.dense(np.arange(len(design)))


@pytest.fixture
def no_gpu():
    if device.finds_cuda():
        pytest.skip("this computer has a GPU")


@pytest.fixture
def gpu(request):
    if request.config.getoption("device", "cpu") != "gpu":
        pytest.skip("it needs --device gpu")


def test_a_treelite_forest_forecasts_the_same_whole_and_cut_short():
    treelite = pytest.importorskip("treelite")

    def forest(depth):
        options = {"max_depth": depth, "min_samples_leaf": 150, "bootstrap": False, "random_state": 0}
        return RandomForestRegressor(2, **options).fit(dense(TRAINING), TRAINING.target)

    ours = from_treelite(treelite.sklearn.import_model(forest(5)), 6)
    np.testing.assert_allclose(ours.predict(TEST), forest(5).predict(dense(TEST)), atol=1e-12)
    np.testing.assert_allclose(ours.cut(2).predict(TEST), forest(2).predict(dense(TEST)), atol=1e-12)
    assert ours.cover[:, 2**6 - 1 :].sum(axis=1).tolist() == [len(TRAINING)] * 2


def test_a_row_at_a_treelite_threshold_goes_left():
    at = dense(TEST)[0, 0]
    fields = {
        "cleft": np.array([1, -1, -1]),
        "cright": np.array([2, -1, -1]),
        "data_count": np.array([2, 1, 1]),
        "leaf_value": np.float32([0, -1, 1]),
        "threshold": np.float32([at, 0, 0]),
        "split_index": np.array([0, -1, -1]),
    }
    stump = SimpleNamespace(num_tree=1, get_tree_accessor=lambda _: SimpleNamespace(get_field=fields.get))
    np.testing.assert_array_equal(from_treelite(stump, 1).predict(TEST), np.where(dense(TEST)[:, 0] <= at, -1, 1))


def test_no_gpu_is_a_message(no_gpu):
    with pytest.raises(PremiaError, match="There is no usable GPU"), device.fitting_on("gpu"):
        pass


@pytest.mark.parametrize(("name", "message"), [("rf", r"cuml\S* is missing"), ("nn1", "TensorFlow finds no usable")])
def test_a_library_without_the_gpu_fails_the_fit(no_gpu, monkeypatch, name, message):
    monkeypatch.setattr(device, "finds_cuda", lambda: True)
    monkeypatch.setitem(sys.modules, "cuml", None)
    model, windows = MODELS[name], Windows.split(TRAINING.panel, 20)
    with pytest.raises(PremiaError, match=f"{name} could not .* {message}.* `gpu` extra"), device.fitting_on("gpu"):
        fit_year(model, model.options(), windows, FittingSettings(), 0, 1987)


def test_the_gpus_design_is_right_with_numpy_standing_in_for_cupy(no_gpu, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", np)
    dense_on_gpu = runpy.run_module("premia_models.trees.gpu_design")["dense_on_gpu"]
    np.testing.assert_array_equal(dense_on_gpu(TRAINING, 70, 900), dense(TRAINING)[70:900])


def test_the_design_is_the_same_on_the_gpu(gpu):
    from premia_models.trees.gpu_design import dense_on_gpu

    np.testing.assert_array_equal(dense_on_gpu(TRAINING, 70, 900).get(), dense(TRAINING)[70:900])


@pytest.mark.parametrize("name", ["rf", "gbrt", "gbrt_h", "xgb", "nn3"])
def test_a_gpu_fit_loads_on_the_cpu_and_is_as_accurate(gpu, name):
    model, scores = MODELS[name], []
    for where in ("cpu", "gpu"):
        with device.fitting_on(where):
            stored = model.fit(TRAINING, VALIDATION, model.options(), 0).forecaster.to_bytes()
        with device.fitting_on("cpu"):
            scores.append(r2(TEST, model.load(stored).predict(TEST)))
    assert scores[1] == pytest.approx(scores[0], abs=2)
