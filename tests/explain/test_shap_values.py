from itertools import product
from math import comb

import numpy as np
import pytest
import shap
import xgboost
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.usual.explaining import as_shap_model
from premia_explain.shapley import Contributions, shap_values
from premia_features.design import Design
from premia_features.macro_scaling import MacroScaler
from tests.explain.forecasters import KINDS, TEST, forecaster, random_network, random_trees
from tests.models.designs import dense, make_panel

ROWS = np.arange(len(TEST))


def explained(kind, rows=ROWS):
    return shap_values(forecaster(kind), TEST, rows, orderings=8, seed=0)


@pytest.mark.parametrize("kind", KINDS)
def test_base_and_contributions_add_up_to_the_forecast(kind):
    forecasts, result = forecaster(kind).predict(TEST), explained(kind)
    for values in (result.values, np.column_stack(list(result.by_characteristic().values()))):
        np.testing.assert_allclose(result.base + values.sum(axis=1), forecasts, atol=1e-5 * np.abs(forecasts).mean())


@pytest.mark.parametrize("kind", KINDS)
def test_a_row_is_explained_alike_alone_and_among_others(kind):
    np.testing.assert_allclose(explained(kind, ROWS[400:401]).values[0], explained(kind).values[400], atol=2e-8)


@pytest.mark.parametrize("kind", ["stumps", "boosted", "pruned", "unsplit"])
def test_boosted_trees_equal_xgboost_and_shap(kind):
    booster, z, result = forecaster(kind).booster, dense(TEST), explained(kind)
    theirs = booster.predict(xgboost.DMatrix(z), pred_contribs=True)
    np.testing.assert_allclose(np.column_stack([result.values, result.base]), theirs, atol=1e-7)
    np.testing.assert_allclose(result.values, shap.TreeExplainer(booster).shap_values(z), atol=1e-7)


def test_the_forest_equals_shap():
    explainer, result = shap.TreeExplainer(as_shap_model(forecaster("forest"))), explained("forest")
    np.testing.assert_allclose(result.values, explainer.shap_values(dense(TEST)), atol=1e-12)
    np.testing.assert_allclose(result.base, np.ravel(explainer.expected_value)[0], atol=1e-12)


def test_a_linear_model_equals_shap_with_the_month_as_background():
    model, month = forecaster("linear"), ROWS[TEST.panel.starts[2] : TEST.panel.starts[3]]
    z = dense(TEST)[month].astype(float)
    explainer = shap.LinearExplainer((model.slopes, model.intercept), shap.maskers.Independent(z, len(z)))
    np.testing.assert_allclose(explained("linear", month).values, explainer.shap_values(z), atol=1e-9)


def brute_force(network, z, average):
    present = np.array(list(product([False, True], repeat=len(z))))
    layer = np.where(present, z, average)
    for weights, bias in zip(network.weights[:-1], network.biases, strict=False):
        layer = np.maximum(layer @ weights + bias, 0)
    worth = (layer @ network.weights[-1])[:, 0]
    shares = np.array([1 / (len(z) * comb(len(z) - 1, size)) for size in range(len(z))])
    return [shares[present[~has].sum(axis=1)] @ (worth[has] - worth[~has]) for has in present.T]


def test_a_network_converges_on_brute_force_shapley_values():
    design = Design(make_panel(0, months=1, stocks=30, width=4, macro=1, industries=2), MacroScaler(), (10, 11))
    network, z = random_network(design.predictors), dense(design).astype(float)
    exact = np.array([brute_force(network, row, z.mean(axis=0)) for row in z])

    def error(orderings):
        values = shap_values(network, design, np.arange(len(z)), orderings, seed=0).values
        return np.linalg.norm(values - exact) / np.linalg.norm(exact)

    few, some, many = error(16), error(256), error(8192)
    assert few < 0.15 and some < few / 2 and many < some / 2 and many < 0.01


def test_one_hidden_layer_is_explained_as_it_is_before_a_second_that_changes_nothing():
    one = forecaster("one layer")
    same = np.eye(len(one.biases[0]), dtype="f")
    two = type(one)([one.weights[0], same, one.weights[1]], [one.biases[0], 0 * same[0], one.biases[1]])
    np.testing.assert_allclose(explained("one layer").values, shap_values(two, TEST, ROWS, 8, 0).values, atol=2e-8)


def test_predictors_are_named_in_the_order_of_the_design():
    named = Contributions(TEST, np.zeros(len(TEST)), dense(TEST)).by_predictor(["dp", "bm"])
    assert len(named) == TEST.predictors
    state = np.repeat(TEST.state[:, 2], np.diff(TEST.panel.starts))
    np.testing.assert_array_equal(named["mom12m*bm"], TEST.panel.characteristics[:, 2] * state)
    np.testing.assert_array_equal(named["Industry 11"], TEST.panel.industry == 11)


@given(st.integers(0, 10_000), st.integers(1, 8))
def test_any_trees_equal_shap(seed, depth):
    trees, rows = random_trees(seed, depth), ROWS[::20]
    theirs = shap.TreeExplainer(as_shap_model(trees)).shap_values(TEST.dense(rows))
    np.testing.assert_allclose(shap_values(trees, TEST, rows, 1, 0).values, theirs, atol=1e-9)
