from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from premia_features.threads import limited_to
from premia_models.networks.batches import batch_side, draw_epoch
from premia_models.networks.forecaster import Network
from premia_models.networks.gradients import gradients
from premia_models.networks.library import tf
from premia_models.networks.steps import Adam
from premia_models.networks.training import epoch_of_batches, initial_parameters, train_epochs
from premia_models.registry import MODELS
from tests.models.designs import dense, make_designs, r2

# Through premia, so that TensorFlow is set up as in any other fit.
keras = tf.keras
TRAINING, VALIDATION, TEST = make_designs(industries=4)
L1, RATE = 1e-5, 3e-3


def plain_keras(predictors, widths, l1):
    penalty = keras.regularizers.L1(l1)
    model = keras.Sequential([keras.Input((predictors,))])
    for units in widths:
        model.add(keras.layers.Dense(units, activation="relu", kernel_regularizer=penalty))
        model.add(keras.layers.BatchNormalization(momentum=0.9))
    model.add(keras.layers.Dense(1, kernel_initializer="zeros", kernel_regularizer=penalty))
    model.compile(keras.optimizers.Adam(RATE), "mse", jit_compile=False)
    return model


def dense_gradients(parameters, z, target, weight, portfolios=None):
    """The plain network on Z itself, differentiated by TensorFlow."""
    parameters = list(map(tf.constant, parameters))
    with tf.GradientTape() as tape:
        tape.watch(parameters)
        layer = z @ parameters[0] + parameters[1]
        for first in range(2, len(parameters) - 1, 4):
            scale, offset, weights, bias = parameters[first : first + 4]
            active = tf.nn.relu(layer)
            layer = tf.nn.batch_normalization(active, *tf.nn.moments(active, 0), offset, scale, 1e-3) @ weights + bias
        outputs = layer[:, 0] if portfolios is None else tf.reduce_sum(layer * (portfolios @ parameters[-1]), 1)
        loss = tf.reduce_mean(weight * (outputs - target) ** 2)
    return tape.gradient(loss, parameters)


def first_batch(design, **by_month):
    """One batch, and its rows."""
    rows = draw_epoch(design.panel.starts, 12, np.random.default_rng(0))[1][0].ravel()
    target = design.panel.returns.astype("f")
    return next(epoch_of_batches(design, target, 144, np.random.default_rng(0), **by_month)), rows


def random_parameters(predictors, widths, outputs=1):
    random = np.random.default_rng(0)
    shapes = [array.shape for array in initial_parameters(predictors, widths, random, outputs)]
    return [random.normal(0, 0.5, shape).astype("f") for shape in shapes]


@pytest.mark.parametrize("widths", [[7], [7, 1, 4]])
@pytest.mark.parametrize("kind", ["dummies", "weighted", "standardised", "autoencoder"])
def test_the_gradients_equal_those_of_the_dense_network(widths, kind):
    random, panel = np.random.default_rng(1), TRAINING.panel
    weights = random.uniform(0.2, 3, len(TRAINING)) if kind == "weighted" else None
    design = replace(TRAINING, panel=panel.with_target(panel.returns, weights))
    design = design if kind in ("dummies", "standardised") else replace(design, industries=())
    by_month = {"portfolios": random.normal(size=(40, 5)).astype("f")} if kind == "autoencoder" else {}
    batch, rows = first_batch(design, **by_month)
    parameters = random_parameters(design.predictors, widths, 2 if by_month else 1)
    parameters += [random.normal(size=(5, 2)).astype("f")] if by_month else []
    z = design.dense(rows).astype("f")
    if kind == "standardised":
        mean, scale = random.uniform(0.1, 0.6, (2, design.predictors)).astype("f")
        batch, z = batch | {"input_mean": tf.constant(mean), "input_scale": tf.constant(scale)}, (z - mean) * scale
    portfolios = [tf.constant(values[panel.months_of(rows)]) for values in by_month.values()]
    weight = design.panel.weighted(np.ones(len(design)))[rows]
    outside = dense_gradients(parameters, tf.constant(z), panel.returns[rows], weight.astype("f"), *portfolios)
    for ours, theirs in zip(gradients(list(map(tf.constant, parameters)), batch)[0], outside, strict=True):
        assert np.any(theirs)
        np.testing.assert_allclose(np.ravel(ours), np.ravel(theirs), rtol=2e-3, atol=1e-4)


def test_gradient_steps_equal_kerass():
    model, (batch, rows) = plain_keras(TRAINING.predictors, [7, 4], l1=1e-3), first_batch(TRAINING)
    parameters = random_parameters(TRAINING.predictors, [7, 4])
    for weights, values in zip(model.trainable_weights, parameters, strict=True):
        weights.assign(values)
    adam = Adam(parameters, [1e-3 * (array.ndim == 2) for array in parameters], RATE, {})
    for steps in (1, 2):
        adam.take_steps([batch] * steps)
    for _ in range(3):
        model.train_on_batch(dense(TRAINING)[rows], TRAINING.panel.returns[rows])
    learnt, statistics = adam.learnt()
    for ours, outside, start in zip(learnt, model.trainable_weights, parameters, strict=True):
        assert np.abs(ours - start).max() > RATE
        np.testing.assert_allclose(ours, outside.numpy(), atol=RATE / 30)
    # Keras's start from a mean of 0 and a variance of 1, and ours from nothing.
    for ours, outside, start in zip(statistics, model.non_trainable_weights, (0, 1, 0, 1), strict=True):
        np.testing.assert_allclose(ours * (1 - 0.9**3) + start * 0.9**3, outside.numpy(), atol=1e-4)


def test_a_fit_is_the_same_every_time_and_on_any_number_of_threads():
    """With `--device gpu` it shows that no sum there, the dummies' above all, depends on the order of its threads."""
    model, stored = MODELS["nn2"], set()
    for threads in (1, 3):
        with limited_to(threads):
            stored.add(
                model.fit(TRAINING, VALIDATION, model.options(trials=5, seeds=3, epochs=3), 0).forecaster.to_bytes()
            )
    assert len(stored) == 1


def test_a_stored_network_equals_a_plain_dense_pass():
    random = np.random.default_rng(0)
    weights = [random.normal(size=shape).astype("f") for shape in ((TEST.predictors, 6), (6, 3), (3, 1))]
    biases = [random.normal(size=units).astype("f") for units in (6, 3, 1)]
    hidden = np.maximum(np.maximum(dense(TEST) @ weights[0] + biases[0], 0) @ weights[1] + biases[1], 0)
    np.testing.assert_allclose(Network(weights, biases).predict(TEST), hidden @ weights[2][:, 0] + biases[2], atol=1e-4)


def test_the_grid_uses_the_pyramid_and_the_forecast_is_the_mean_of_its_seeds():
    model = MODELS["nn3"]
    tuned = model.fit(TRAINING, VALIDATION, model.options(seeds=3, epochs=2), 0)
    assert tuned.settings["widths"] == [32, 16, 8]
    assert np.log10([tuned.settings["l1"], tuned.settings["rate"]]) % 1 == pytest.approx([0, 0], abs=1e-9)
    members = np.array([member.predict(TEST) for member in tuned.forecaster.members])
    assert len(np.unique(members, axis=0)) == 3
    np.testing.assert_allclose(tuned.forecaster.predict(TEST), members.mean(axis=0))


def test_epochs_are_scored_on_a_sample_of_a_large_validation_window():
    model = MODELS["nn3"]

    def stored(validation, **options):
        return model.fit(TRAINING, validation, model.options(epochs=6, **options), 0).forecaster.to_bytes()

    few = len(VALIDATION) // 100
    assert stored(VALIDATION, validation_rows=few) == stored(VALIDATION.thinned(few)) != stored(VALIDATION)


def keras_forecasts(widths, epochs, seeds):
    """For each seed, those of the best epoch. Batches are drawn row by row, and one traced epoch serves all."""
    # Keras gets its best chance: on raw returns it does far worse.
    scale = TRAINING.panel.returns.std()
    z, z_validation, z_test = (tf.constant(dense(part), tf.float32) for part in (TRAINING, VALIDATION, TEST))
    target = tf.constant(TRAINING.panel.returns / scale, tf.float32)
    model = plain_keras(TRAINING.predictors, widths, L1 / scale**2)
    model.optimizer.build(model.trainable_weights)
    fresh = [(variable, variable.numpy()) for variable in model.optimizer.variables]

    @tf.function(autograph=False)
    def epoch(batches):
        def step(k):
            model.train_step((tf.gather(z, batches[k]), tf.gather(target, batches[k])))
            return [k + 1]

        tf.while_loop(lambda k: k < batches.shape[0], step, [0], parallel_iterations=1)
        return scale * model(z_validation)[:, 0], scale * model(z_test)[:, 0]

    for seed in seeds:
        keras.utils.set_random_seed(seed)
        model.set_weights(plain_keras(TRAINING.predictors, widths, 0).get_weights())
        for variable, value in fresh:
            variable.assign(value)
        orders = (np.random.default_rng([seed, n]).permutation(len(z)) for n in range(epochs))
        forecasts = [epoch(tf.constant(np.resize(order, (len(z) // 144, 144)))) for order in orders]
        yield min(forecasts, key=lambda pair: VALIDATION.mean_squared_error(pair[0].numpy()))[1].numpy()


@pytest.mark.parametrize("widths", [[16], [16, 8]])
def test_it_is_as_accurate_as_plain_keras_within_seed_noise(widths):
    ours, epochs = [], 15
    for seed in range(3):
        networks = islice(train_epochs(TRAINING, widths, L1, RATE, 144, np.random.default_rng(seed)), epochs)
        best = min(networks, key=lambda network: VALIDATION.mean_squared_error(network.predict(VALIDATION)))
        ours.append(r2(TEST, best.predict(TEST)))
    outside = [r2(TEST, forecasts) for forecasts in keras_forecasts(widths, epochs, range(3))]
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
