"""Trains one network, an epoch at a time."""

import math
from collections.abc import Iterator, Sequence
from itertools import count, pairwise

import numpy as np

from premia_features.design import Design
from premia_models.linear.moments import Moments
from premia_models.networks.batches import batch_side, draw_epoch
from premia_models.networks.forecaster import Network
from premia_models.networks.gradients import NORMALISATION_EPSILON, Batch, Tensor
from premia_models.networks.library import tf
from premia_models.networks.steps import Adam, Arrays
from premia_schemas.arrays import Floats, Integers

# In bytes. TensorFlow aborts on a tensor that starts anywhere else.
_ALIGNMENT = 64


def train_epochs(
    training: Design,
    widths: Sequence[int],
    l1: float,
    rate: float,
    batch_size: int,
    random: np.random.Generator,
    normalise_inputs: bool = False,
) -> Iterator[Network]:
    """The network after each epoch, without end. It minimises mean squared error + l1 × Σ|weights|."""
    # The output is mean + deviation × network, so Adam's steps are on the scale of the returns. The
    # penalties are restated to keep the objective the same.
    mean, deviation = training.target_mean, float(training.target.std()) or 1.0
    parameters = initial_parameters(training.predictors, widths, random)
    penalties = [l1 / deviation**2 * (array.ndim == 2) for array in parameters]
    penalties[-2] *= deviation
    scaling = _input_scaling(training) if normalise_inputs else {}
    adam, target = Adam(parameters, penalties, rate, scaling), ((training.target - mean) / deviation).astype(np.float32)

    def epoch(_: int) -> Network:
        adam.take_steps(epoch_of_batches(training, target, batch_size, random))
        learnt, statistics = adam.learnt()
        if scaling:
            learnt[0] = scaling["input_scale"][:, None] * learnt[0]
            learnt[1] = learnt[1] - scaling["input_mean"] @ learnt[0]
        return as_network(learnt, statistics, mean, deviation)

    return map(epoch, count())


def _input_scaling(training: Design) -> Arrays:
    """What batch normalisation of the predictors would do to a batch of all the training rows."""
    moments = Moments.of(training)
    scale = (moments.zz.diagonal() + NORMALISATION_EPSILON) ** -0.5
    return {"input_mean": moments.z_mean.astype(np.float32), "input_scale": scale.astype(np.float32)}


def epoch_of_batches(
    training: Design, target: Floats, batch_size: int, random: np.random.Generator, **by_month: Floats
) -> Iterator[Batch]:
    """`by_month` holds further inputs, with one row a month."""
    panel, side = training.panel, batch_side(batch_size, len(training))
    by_row = (
        {"target": target} if panel.weights is None else {"target": target, "weight": panel.weights.astype(np.float32)}
    )
    characteristics = np.ascontiguousarray(panel.characteristics, np.float32)
    for months, groups in zip(*draw_epoch(panel.starts, side, random), strict=True):
        rows = groups.ravel()
        batch = {
            "characteristics": _gathered(characteristics, groups),
            **{name: _gathered(values, rows) for name, values in by_row.items()},
            **{name: _gathered(values, months) for name, values in {"state": training.state, **by_month}.items()},
        }
        if training.industries:
            dummy = training.dummy.take(rows)
            order = dummy.argsort(kind="stable")
            batch["dummy"] = tf.constant(np.array([dummy, order, dummy.take(order)], np.int32))
        yield batch


def _gathered(values: Floats, places: Integers) -> Tensor:
    """values[places], written straight into memory that TensorFlow can use. Converting an array copies it twice."""
    size = places.size * values[0].size
    room = np.empty(size + _ALIGNMENT, np.float32)
    first = -room.ctypes.data % _ALIGNMENT // room.itemsize
    taken = room[first : first + size].reshape(*places.shape, *values.shape[1:])
    # No place is out of range, but the default mode would copy once more.
    return tf.experimental.dlpack.from_dlpack(values.take(places, 0, taken, "clip").__dlpack__())


def initial_parameters(
    predictors: int, widths: Sequence[int], random: np.random.Generator, outputs: int = 1
) -> list[Floats]:
    """Glorot-uniform hidden layers, and a zero output layer, so that training starts from the constant."""
    parameters = []
    for inputs, units in pairwise([predictors, *widths]):
        weights = random.uniform(-1, 1, (inputs, units)) * math.sqrt(6 / (inputs + units))
        parameters += [weights, np.zeros(units), np.ones(units), np.zeros(units)]
    return [array.astype(np.float32) for array in (*parameters, np.zeros((widths[-1], outputs)), np.zeros(outputs))]


def as_network(parameters: list[Floats], statistics: list[Floats], mean: float = 0, deviation: float = 1) -> Network:
    """Folds the normalisation and the returns' scale into the weights."""
    weights, biases = [parameters[0]], [parameters[1]]
    for layer in range(len(statistics) // 2):
        scale, offset, next_weights, next_bias = parameters[2 + 4 * layer : 6 + 4 * layer]
        layer_mean, variance = statistics[2 * layer : 2 * layer + 2]
        scale = scale / np.sqrt(variance + NORMALISATION_EPSILON)
        weights.append(scale[:, None] * next_weights)
        biases.append((offset - layer_mean * scale) @ next_weights + next_bias)
    weights[-1], biases[-1] = weights[-1] * deviation, biases[-1] * deviation + mean
    return Network(weights, biases)
