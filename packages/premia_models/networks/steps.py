"""Gradient steps in TensorFlow, compiled by XLA.

The network is Keras's Dense(relu), BatchNormalization, ..., Dense(1), with Keras's Adam. Its parameters are
a flat list: the first layer's weights and bias, then for each hidden layer the normalisation's scale and
offset and the next layer's weights and bias.
"""

import os
from collections.abc import Callable
from functools import cache, partial
from typing import Any

# TensorFlow reads these as it loads. They silence its start-up notices, which are not about the study.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
# XLA splits its sums by the number of threads. A fixed number trains the same network on any computer or worker.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "2")
# Or it would take all of a GPU's memory, and leave none for the trees.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

import tensorflow as tf

from premia_models.device import GPU_ADVICE, on_gpu
from premia_schemas.errors import FitError

Tensor = Any

NORMALISATION_EPSILON = 1e-3
# Keras's 0.99 would trail the weights by several epochs, at a few dozen steps to the epoch.
STATISTICS_MOMENTUM = 0.9
_BETA_1, _BETA_2, _ADAM_EPSILON = 0.9, 0.999, 1e-7
_COMPILED: dict[tuple[tuple[int, ...], ...], Callable[..., dict[str, Tensor]]] = {}


def forward(parameters: list[Tensor], batch: dict[str, Tensor]) -> tuple[Tensor, list[Tensor]]:
    """A batch's outputs, and each hidden layer's mean and variance.

    The batch's `characteristics` are groups × stocks × P, `dummy` groups × stocks, and `state` one row a group.
    With `portfolios`, also one row a group, it is an autoencoder: the last parameter turns them into factors, and the
    network gives the loadings on those. With `input_mean` and `input_scale`, the predictors are standardised.
    """
    if "portfolios" in batch:
        *parameters, encoder = parameters
    if "input_scale" in batch:
        standardised = batch["input_scale"][:, None] * parameters[0]
        parameters = [standardised, parameters[1] - (batch["input_mean"][None] @ standardised)[0], *parameters[2:]]
    (groups, stocks, width), states = batch["characteristics"].shape, batch["state"].shape[1]
    interactions, dummies = parameters[0][: states * width], parameters[0][states * width :]
    first_layers = tf.reshape(batch["state"] @ tf.reshape(interactions, [states, -1]), [groups, width, -1])
    layer = tf.reshape(batch["characteristics"] @ first_layers, [groups * stocks, -1]) + parameters[1]
    if dummies.shape[0]:
        layer += tf.gather(tf.pad(dummies, [[0, 1], [0, 0]]), tf.reshape(tf.cast(batch["dummy"], tf.int32), [-1]))
    statistics = []
    for first in range(2, len(parameters), 4):
        scale, offset, weights, bias = parameters[first : first + 4]
        layer = tf.nn.relu(layer)
        mean = tf.reduce_mean(layer, axis=0)
        variance = tf.maximum(tf.reduce_mean(layer * layer, axis=0) - mean * mean, 0.0)
        # Normalising the small weight matrix instead of the large batch halves the time.
        scale *= tf.math.rsqrt(variance + NORMALISATION_EPSILON)
        layer = layer @ (scale[:, None] * weights) + ((offset - mean * scale)[None] @ weights + bias)
        statistics += [mean, variance]
    if "portfolios" in batch:
        layer = tf.reduce_sum(tf.reshape(layer, [groups, stocks, -1]) * (batch["portfolios"] @ encoder)[:, None], 2)
    return tf.reshape(layer, [groups, stocks]), statistics


def take_steps(*arguments: Any) -> dict[str, Tensor]:
    """`_take_steps`, compiled once for each set of shapes."""
    shapes = tuple(tuple(array.shape) for array in tf.nest.flatten(arguments))
    # One function for all shapes would be traced as often, and would warn of it.
    if shapes not in _COMPILED:
        _COMPILED[shapes] = tf.function(jit_compile=True, autograph=False)(partial(_take_steps))
    with tf.device(_device(on_gpu())):
        return _COMPILED[shapes](*arguments)


@cache
def _device(gpu: bool) -> str:
    """Named outright: left alone, TensorFlow takes whichever it finds, without a word."""
    if gpu and not tf.config.list_physical_devices("GPU"):
        raise FitError(f"TensorFlow finds no usable GPU. {GPU_ADVICE.removesuffix('.')}")
    return "/GPU:0" if gpu else "/CPU:0"


def _take_steps(
    progress: dict[str, Tensor], batches: dict[str, Tensor], steps: Tensor, rate: Tensor, penalties: Tensor
) -> dict[str, Tensor]:
    """Runs the first `steps` of `batches`. `penalties` holds each parameter's L1 weight."""

    def step(k: Tensor, before: dict[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        with tf.GradientTape() as tape:
            tape.watch(before["parameters"])
            outputs, statistics = forward(before["parameters"], {name: part[k] for name, part in batches.items()})
            squares = tf.square(outputs - batches["target"][k])
            loss = tf.reduce_mean(squares * batches["weight"][k] if "weight" in batches else squares)
        gradients = tape.gradient(loss, before["parameters"])
        count = before["count"] + 1
        step_size = rate * tf.sqrt(1 - _BETA_2**count) / (1 - _BETA_1**count)
        after = {"count": count, "parameters": [], "momenta": [], "velocities": [], "statistics": []}
        for n, parameter in enumerate(before["parameters"]):
            gradient = gradients[n] + penalties[n] * tf.sign(parameter)
            momentum = _BETA_1 * before["momenta"][n] + (1 - _BETA_1) * gradient
            velocity = _BETA_2 * before["velocities"][n] + (1 - _BETA_2) * gradient * gradient
            after["parameters"].append(parameter - step_size * momentum / (tf.sqrt(velocity) + _ADAM_EPSILON))
            after["momenta"].append(momentum)
            after["velocities"].append(velocity)
        share = (1 - STATISTICS_MOMENTUM) / (1 - STATISTICS_MOMENTUM**count)
        for old, new in zip(before["statistics"], statistics, strict=True):
            after["statistics"].append(old + share * (new - old))
        return k + 1, after

    finished: dict[str, Tensor] = tf.while_loop(lambda k, _: k < steps, step, (0, progress))[1]
    return finished
