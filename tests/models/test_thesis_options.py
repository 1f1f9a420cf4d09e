"""The options that follow the thesis more closely than the models' defaults do."""

from dataclasses import replace

import numpy as np

from premia_models.networks.training import train_epochs
from premia_models.registry import MODELS
from tests.models.designs import make_designs, r2

TRAINING, VALIDATION, TEST = make_designs(industries=4)


def test_the_searched_forest_is_the_one_that_its_settings_grow():
    model = MODELS["rf"]
    options = model.options(search="tpe", trials=6, trees=30)
    tuned = model.fit(TRAINING, VALIDATION, options, 0)
    assert len(tuned.forecaster.feature) == tuned.settings["trees"] < 30
    assert r2(TEST, tuned.forecaster.predict(TEST)) > 10
    again = model.refit(TRAINING, tuned.settings, options, 0)
    np.testing.assert_allclose(again.predict(TEST), tuned.forecaster.predict(TEST), atol=1e-12)


def test_xgb_grows_at_least_the_trees_asked_for():
    model = MODELS["xgb"]
    trees = [
        model.fit(
            TRAINING, VALIDATION, model.options(trials=1, least_trees=least, gamma=(0, 0), alpha=(0, 0)), 0
        ).settings["trees"]
        for least in (1, 90)
    ]
    assert trees[0] < 90 <= trees[1]


def test_trees_that_would_all_be_empty_are_not_grown():
    model = MODELS["xgb"]
    options = model.options(trials=1, least_trees=300, gamma=(35, 35), alpha=(0.2, 0.2), columns_per_tree=(0.5, 0.5))
    tuned = model.fit(TRAINING, VALIDATION, options, 0)
    whole = model.refit(TRAINING, tuned.settings | {"trees": 300}, options, 0)
    assert tuned.settings["trees"] < 150
    assert r2(TEST, whole.predict(TEST)) > 5
    np.testing.assert_allclose(tuned.forecaster.predict(TEST), whole.predict(TEST), atol=1e-9)


def test_with_normalised_inputs_a_network_does_not_depend_on_the_features_origin_or_unit():
    training, _, test = make_designs(macro=0)

    def forecasts(scale, shift):
        fitted, new = (
            replace(
                d,
                panel=replace(
                    d.panel.with_target(d.panel.returns), characteristics=scale * d.panel.characteristics + shift
                ),
            )
            for d in (training, test)
        )
        return next(train_epochs(fitted, [8], 0, 1e-2, 144, np.random.default_rng(0), True)).predict(new)

    usual = forecasts(10, 0)
    assert r2(test, usual) > 5
    np.testing.assert_allclose(forecasts(40, 25), usual, atol=3e-4)
