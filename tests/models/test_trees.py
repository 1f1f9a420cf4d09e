import numpy as np
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from premia_models.losses.huber import huber_influence
from premia_models.trees.bins import bin_predictors
from premia_models.trees.boosted import Boosted
from premia_models.trees.boosting import Boosting
from premia_models.trees.forecaster import Trees
from premia_models.trees.forest import forest_grower
from premia_models.trees.growing_kernels import grow_tree
from tests.models.designs import dense, make_designs, r2

TRAINING, VALIDATION, TEST = make_designs(industries=4)
SETTINGS = {
    "depth": 4,
    "eta": 0.2,
    "gamma": 5,
    "alpha": 0.1,
    "l2": 1,
    "columns_per_tree": 0.8,
    "min_child_weight": 3,
}


def walk(trees, row):
    total = 0
    for feature, threshold, value in zip(trees.feature, trees.threshold, trees.value, strict=True):
        node = 0
        while node < len(feature):
            node = 2 * node + (1 if row[feature[node]] < threshold[node] else 2)
        total += value[node]
    return total


def test_bins_equal_a_search_of_the_dense_design():
    edges, codes = bin_predictors(TRAINING, np.random.default_rng(0))
    for column, own_edges, own_codes in zip(dense(TRAINING).T, edges, codes, strict=True):
        np.testing.assert_array_equal(own_codes, np.searchsorted(own_edges, column, side="right"))


@given(st.integers(0, 999), st.integers(1, 4), st.integers(1, 7))
def test_a_tree_equals_scikit_learns_on_the_same_bins_and_weights(seed, depth, features):
    random = np.random.default_rng(seed)
    codes = random.integers(0, 256, (features, 300)).astype(np.uint8)
    target, counts = random.integers(-(10**6), 10**6, 300), random.poisson(1, 300)
    feature, last_left, value, cover = grow_tree(codes, target, counts, np.tile(np.arange(features), (2**depth - 1, 1)))
    ours = Trees(feature[None], np.where(feature < 0, np.inf, last_left + 1)[None], value[None], cover[None])
    drawn = codes.T[counts > 0]
    outside = DecisionTreeRegressor(max_depth=depth).fit(drawn, target[counts > 0], sample_weight=counts[counts > 0])
    np.testing.assert_allclose([walk(ours, row) for row in drawn], outside.predict(drawn), atol=1e-6)


def test_forecasts_at_each_depth_equal_a_plain_walk_of_the_cut_trees():
    forest = forest_grower(TRAINING, seed=0)(3, 5, 4)
    rows = dense(TEST)[::7]
    for depth, forecasts in enumerate(forest.predict_depths(TEST, shallowest=2), 2):
        cut = forest.cut(depth)
        np.testing.assert_allclose(forecasts[::7], [walk(cut, row) for row in rows], atol=1e-12)
        np.testing.assert_array_equal(cut.predict(TEST), forecasts)


@pytest.mark.parametrize(("depth", "drawn"), [(2, 3), (6, 5)])
def test_the_forest_is_as_accurate_as_scikit_learns_within_seed_noise(depth, drawn):
    z, z_test, seeds = dense(TRAINING), dense(TEST), range(6)
    ours = [r2(TEST, forest_grower(TRAINING, seed)(40, 6, drawn).cut(depth).predict(TEST)) for seed in seeds]
    forests = (RandomForestRegressor(40, max_depth=depth, max_features=drawn, random_state=seed) for seed in seeds)
    outside = [r2(TEST, forest.fit(z, TRAINING.panel.returns).predict(z_test)) for forest in forests]
    noise = np.sqrt((np.var(ours, ddof=1) + np.var(outside, ddof=1)) / len(seeds))
    assert abs(np.mean(ours) - np.mean(outside)) < 3 * noise < 0.25 * np.mean(outside)


def test_boosted_forecasts_and_validation_errors_equal_xgboosts_own():
    checkpoints = list(Boosting(TRAINING, seed=0).rounds(SETTINGS, 12, VALIDATION))
    booster = checkpoints[-1].state
    np.testing.assert_allclose(Boosted(booster).predict(TEST), booster.inplace_predict(dense(TEST)), atol=1e-7)
    for trees, checkpoint in enumerate(checkpoints, 1):
        own = booster.inplace_predict(dense(VALIDATION), iteration_range=(0, trees))
        assert checkpoint.error == pytest.approx(VALIDATION.mean_squared_error(own), rel=1e-6)


def test_feeding_blocks_gives_the_booster_that_the_dense_design_does(monkeypatch):
    monkeypatch.setattr("premia_models.trees.boosting._VALUES_A_BLOCK", 10_000)
    *_, last = Boosting(TRAINING, seed=0).rounds(SETTINGS | {"columns_per_tree": 1}, 10, VALIDATION)
    y = TRAINING.panel.returns
    penalties = {"gamma": 5 * y.var(), "reg_alpha": 0.1 * y.std() * len(y) ** 0.5, "min_child_weight": 3}
    outside = xgboost.XGBRegressor(n_estimators=10, max_depth=4, learning_rate=0.2, max_bin=64, **penalties)
    expected = outside.fit(dense(TRAINING), y).predict(dense(TEST))
    np.testing.assert_allclose(Boosted(last.state).predict(TEST), expected, atol=1e-6)


def test_boosting_that_finds_no_split_forecasts_one_value():
    *_, last = Boosting(TRAINING, seed=0).rounds(SETTINGS | {"gamma": 1e9}, 3, VALIDATION)
    assert np.ptp(Boosted(last.state).predict(TEST)) == 0


def test_huber_boosting_equals_a_plain_loop_over_clipped_residuals():
    training = make_designs(industries=4)[0]
    training.panel.returns[:3] = 50
    z, y = dense(training), training.panel.returns
    threshold, expected = np.quantile(np.abs(y - y.mean()), 0.999), np.full(len(y), y.mean())
    for _ in range(5):
        tree = xgboost.XGBRegressor(
            n_estimators=1, max_depth=2, learning_rate=0.1, max_bin=64, reg_lambda=0, base_score=0
        )
        expected += tree.fit(z, (y - expected).clip(-threshold, threshold)).predict(z)
    *_, booster = Boosting(training, seed=0, influence=huber_influence(training)).grow({"depth": 2, "eta": 0.1}, 5)
    np.testing.assert_allclose(Boosted(booster).predict(training), expected, atol=1e-6)
