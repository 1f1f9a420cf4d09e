from itertools import islice

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from premia_models.networks.batches import batch_side, draw_epoch
from premia_models.networks.forecaster import Network
from premia_models.networks.steps import forward, take_steps
from premia_models.networks.training import initial_parameters, train_epochs
from premia_models.registry import MODELS
from tests.models.designs import dense, make_designs, r2

TRAINING, VALIDATION, TEST = make_designs(industries=4)
L1, RATE = 1e-5, 3e-3


def plain_keras(predictors, widths, l1):
    penalty = keras.regularizers.L1(l1)
    model = keras.Sequential([keras.Input((predictors,))])
    for units in widths:
        model.add(keras.layers.Dense(units, activation="relu", kernel_regularizer=penalty))
        model.add(keras.layers.BatchNormalization(momentum=0.9))
    model.add(keras.layers.Dense(1, kernel_initializer="zeros", kernel_regularizer=penalty))
    model.compile(keras.optimizers.Adam(RATE), "mse")
    return model


def twins(widths):
    """The same random parameters for us and for Keras, and one batch in both forms."""
    random = np.random.default_rng(0)
    model = plain_keras(TRAINING.predictors, widths, l1=1e-3)
    parameters = [random.normal(0, 0.5, weights.shape).astype("f") for weights in model.trainable_weights]
    for weights, values in zip(model.trainable_weights, parameters, strict=True):
        weights.assign(values)
    months, rows = (part[0] for part in draw_epoch(TRAINING.panel.starts, 12, random))
    batch = {
        "characteristics": TRAINING.panel.characteristics[rows],
        "dummy": TRAINING.dummy[rows],
        "state": TRAINING.state[months],
        "target": TRAINING.panel.returns[rows].astype("f"),
    }
    return model, parameters, batch, dense(TRAINING)[rows.ravel()]


@pytest.mark.parametrize("widths", [[7], [7, 4]])
def test_the_factored_network_equals_the_dense_one(widths):
    model, parameters, batch, z = twins(widths)
    outputs, _ = forward(parameters, batch)
    np.testing.assert_allclose(outputs.numpy().ravel(), model(z, training=True).numpy().ravel(), atol=1e-5)


def test_gradient_steps_equal_kerass():
    model, parameters, batch, z = twins([7, 4])
    for _ in range(3):
        model.train_on_batch(z, batch["target"].ravel())
    zeros = [np.zeros_like(array) for array in parameters]
    progress = {"count": np.float32(0), "parameters": parameters, "momenta": zeros, "velocities": zeros}
    progress["statistics"] = [np.zeros(units, "f") for units in (7, 7, 4, 4)]
    penalties = np.array([1e-3 * (array.ndim == 2) for array in parameters], "f")
    batches = {name: np.stack([values] * 5) for name, values in batch.items()}
    after = take_steps(progress, batches, np.int32(3), np.float32(RATE), penalties)
    for ours, outside, start in zip(after["parameters"], model.trainable_weights, parameters, strict=True):
        assert np.abs(ours.numpy() - start).max() > RATE
        np.testing.assert_allclose(ours.numpy(), outside.numpy(), atol=RATE / 30)


def test_a_stored_network_equals_a_plain_dense_pass():
    random = np.random.default_rng(0)
    weights = [random.normal(size=shape).astype("f") for shape in ((TEST.predictors, 6), (6, 3), (3, 1))]
    biases = [random.normal(size=units).astype("f") for units in (6, 3, 1)]
    hidden = np.maximum(np.maximum(dense(TEST) @ weights[0] + biases[0], 0) @ weights[1] + biases[1], 0)
    np.testing.assert_allclose(Network(weights, biases).predict(TEST), hidden @ weights[2][:, 0] + biases[2], atol=1e-4)


def test_padding_the_widths_changes_nothing():
    padded, plain = (
        next(train_epochs(TRAINING, [5, 3], L1, RATE, 144, np.random.default_rng(0), padded)).predict(TEST)
        for padded in (True, False)
    )
    assert initial_parameters(15, [5, 3], 32, np.random.default_rng(0))[0].shape == (15, 32)
    assert padded.std() > 1e-3
    np.testing.assert_allclose(plain, padded, atol=1e-4)


def test_the_grid_uses_the_pyramid_and_the_forecast_is_the_mean_of_its_seeds():
    model = MODELS["nn3"]
    tuned = model.fit(TRAINING, VALIDATION, model.options(seeds=3, epochs=2), 0)
    assert tuned.settings["widths"] == [32, 16, 8]
    assert np.log10([tuned.settings["l1"], tuned.settings["rate"]]) % 1 == pytest.approx([0, 0], abs=1e-9)
    members = np.array([member.predict(TEST) for member in tuned.forecaster.members])
    assert len(np.unique(members, axis=0)) == 3
    np.testing.assert_allclose(tuned.forecaster.predict(TEST), members.mean(axis=0))


@pytest.mark.parametrize("widths", [[16], [16, 8]])
def test_it_is_as_accurate_as_plain_keras_within_seed_noise(widths):
    ours, outside, epochs = [], [], 15
    z, z_validation, z_test = map(dense, (TRAINING, VALIDATION, TEST))
    # Keras gets its best chance: on raw returns it does far worse.
    scale = TRAINING.panel.returns.std()
    for seed in range(3):
        networks = islice(train_epochs(TRAINING, widths, L1, RATE, 144, np.random.default_rng(seed)), epochs)
        best = min(networks, key=lambda network: VALIDATION.mean_squared_error(network.predict(VALIDATION)))
        ours.append(r2(TEST, best.predict(TEST)))
        keras.utils.set_random_seed(seed)
        model = plain_keras(TRAINING.predictors, widths, L1 / scale**2)
        stop = keras.callbacks.EarlyStopping(patience=epochs, restore_best_weights=True)
        held_out = {
            "validation_data": (z_validation, VALIDATION.panel.returns / scale),
            "validation_batch_size": 10_000,
        }
        model.fit(z, TRAINING.panel.returns / scale, 144, epochs, verbose=0, callbacks=[stop], **held_out)
        outside.append(r2(TEST, scale * model(z_test).numpy().ravel()))
    assert np.mean(outside) > 10
    assert np.mean(ours) > np.mean(outside) - 2 * np.sqrt((np.var(ours, ddof=1) + np.var(outside, ddof=1)) / 3)


@given(st.lists(st.integers(1, 60), min_size=1, max_size=20), st.integers(2, 12))
def test_each_group_of_a_batch_lies_in_its_month(counts, side):
    starts = np.cumsum([0, *counts])
    months, rows = draw_epoch(starts, side, np.random.default_rng(0))
    assert rows.shape == (len(months), side, side)
    assert ((starts[months][..., None] <= rows) & (rows < starts[months + 1][..., None])).all()


def test_rows_of_small_and_large_months_are_drawn_equally_often():
    starts, random = np.cumsum([0, *[3, 14, 400] * 20]), np.random.default_rng(0)
    drawn = np.mean(
        [np.bincount(draw_epoch(starts, 10, random)[1].ravel(), minlength=starts[-1]) for _ in range(300)], 0
    )
    by_month = np.add.reduceat(drawn, starts[:-1]) / np.diff(starts)
    np.testing.assert_allclose(by_month.reshape(20, 3).mean(axis=0), 1, atol=0.06)


@pytest.mark.parametrize(("rows", "side"), [(475_000, 100), (100_000, 50), (20_000, 25), (100, 6)])
def test_the_batch_shrinks_on_a_small_panel(rows, side):
    assert batch_side(10_000, rows) == side
