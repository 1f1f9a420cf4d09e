import numpy as np
import pytest
import xgboost
from sklearn.ensemble import RandomForestRegressor

from premia_features.threads import limited_to
from premia_models.losses.huber import huber_influence
from premia_models.trees.boosted import Boosted
from premia_models.trees.boosting import XGBoosting
from premia_models.trees.forecaster import Trees
from premia_models.trees.forest import RF, forest_grower
from premia_models.trees.gbrt import GBRT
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


def test_forecasts_at_each_depth_equal_a_plain_walk_of_the_cut_trees():
    forest = forest_grower(TRAINING, seed=0)(3, 7, [4])[0]
    rows = dense(TEST)[::7]
    for depth, forecasts in enumerate(forest.predict_depths(TEST, shallowest=2), 2):
        cut = forest.cut(depth)
        np.testing.assert_allclose(forecasts[::7], [walk(cut, row) for row in rows], atol=1e-12)
        np.testing.assert_array_equal(cut.predict(TEST), forecasts)


@pytest.mark.parametrize(("depth", "drawn"), [(2, 3), (6, 5)])
def test_the_forest_is_as_accurate_as_scikit_learns_within_seed_noise(depth, drawn):
    z, z_test, seeds = dense(TRAINING), dense(TEST), range(6)
    ours = [r2(TEST, forest_grower(TRAINING, seed)(40, 6, [drawn])[0].cut(depth).predict(TEST)) for seed in seeds]
    forests = (RandomForestRegressor(40, max_depth=depth, max_features=drawn, random_state=seed) for seed in seeds)
    outside = [r2(TEST, forest.fit(z, TRAINING.panel.returns).predict(z_test)) for forest in forests]
    noise = np.sqrt((np.var(ours, ddof=1) + np.var(outside, ddof=1)) / len(seeds))
    assert abs(np.mean(ours) - np.mean(outside)) < 3 * noise < 0.25 * np.mean(outside)


def test_boosted_forecasts_and_validation_errors_equal_xgboosts_own():
    checkpoints = list(XGBoosting(TRAINING, seed=0).rounds(SETTINGS, 12, VALIDATION))
    booster = checkpoints[-1].state
    np.testing.assert_allclose(Boosted(booster).predict(TEST), booster.inplace_predict(dense(TEST)), atol=1e-7)
    for trees, checkpoint in enumerate(checkpoints, 1):
        own = booster.inplace_predict(dense(VALIDATION), iteration_range=(0, trees))
        assert checkpoint.error == pytest.approx(VALIDATION.mean_squared_error(own), rel=1e-6)


def test_feeding_blocks_gives_the_booster_that_the_dense_design_does(monkeypatch):
    monkeypatch.setattr("premia_models.trees.boosting._VALUES_A_BLOCK", 10_000)
    *_, last = XGBoosting(TRAINING, seed=0).rounds(SETTINGS | {"columns_per_tree": 1}, 10, VALIDATION)
    y = TRAINING.panel.returns
    penalties = {"gamma": 5 * y.var(), "reg_alpha": 0.1 * y.std() * len(y) ** 0.5, "min_child_weight": 3}
    outside = xgboost.XGBRegressor(n_estimators=10, max_depth=4, learning_rate=0.2, max_bin=64, **penalties)
    expected = outside.fit(dense(TRAINING), y).predict(dense(TEST))
    np.testing.assert_allclose(Boosted(last.state).predict(TEST), expected, atol=1e-6)


def test_boosting_that_finds_no_split_forecasts_one_value():
    *_, last = XGBoosting(TRAINING, seed=0).rounds(SETTINGS | {"gamma": 1e9}, 3, VALIDATION)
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
    *_, booster = XGBoosting(training, seed=0, influence=huber_influence(training)).grow({"depth": 2, "eta": 0.1}, 5)
    np.testing.assert_allclose(Boosted(booster).predict(training), expected, atol=1e-6)


def test_a_large_forest_chooses_its_features_a_split_on_its_first_trees():
    options = RF.options(trees=21, pilot_trees=10, depth=(2, 3), features_per_split=(1, 2, 19))
    chosen, pilot = (RF.fit(TRAINING, VALIDATION, options.model_copy(update={"trees": n}), 0) for n in (21, 10))
    assert chosen.settings["features_per_split"] == pilot.settings["features_per_split"] > 1
    assert chosen.forecaster.to_bytes() == RF.refit(TRAINING, chosen.settings, options, 0).to_bytes()


@pytest.mark.parametrize("model", [RF, GBRT[1]], ids=lambda model: model.name)
def test_a_fit_is_the_same_on_one_thread_and_on_three(model):
    def fitted(threads):
        with limited_to(threads):
            return model.fit(TRAINING, VALIDATION, model.options(trees=12), 0).forecaster.to_bytes()

    assert fitted(1) == fitted(3)


def test_gbrt_still_opens_from_xgboosts_format():
    fitted = XGBoosting(TRAINING, seed=0).grown({"depth": 2, "eta": 0.1}, 3)
    np.testing.assert_array_equal(GBRT[0].load(fitted.to_bytes()).predict(TEST), fitted.predict(TEST))


def test_gbrt_from_xgboost_as_on_a_gpu_is_stored_alike_and_as_accurate(monkeypatch):
    def score():
        stored = GBRT[0].fit(TRAINING, VALIDATION, GBRT[0].options(trees=40, eta=(0.2,)), 0).forecaster.to_bytes()
        return r2(TEST, Trees.from_bytes(stored).predict(TEST))

    ours = score()
    for module in ("binned_boosting", "gbrt"):
        monkeypatch.setattr(f"premia_models.trees.{module}.on_gpu", lambda: True)
    assert 0 < abs(score() - ours) < 0.05 * ours
