"""Trains one network, an epoch at a time."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from premia_features.design import Design
from premia_models.linear.moments import Moments
from premia_models.networks.batches import batch_side, draw_epoch
from premia_models.networks.forecaster import Network
from premia_models.networks.steps import NORMALISATION_EPSILON, take_steps
from premia_schemas.arrays import Doubles, Floats, Integers

# XLA compiles once for each shape. Calls of a fixed length, and widths rounded up with units that stay at
# zero, let a few compiled programs serve every trial and year.
_STEPS_A_CALL = 16
_WIDTH_MULTIPLE = 32


def train_epochs(
    training: Design,
    widths: Sequence[int],
    l1: float,
    rate: float,
    batch_size: int,
    random: np.random.Generator,
    padded: bool = True,
    normalise_inputs: bool = False,
) -> Iterator[Network]:
    """The network after each epoch, without end. It minimises mean squared error + l1 × Σ|weights|."""
    # The output is mean + deviation × network, so Adam's steps are on the scale of the returns. The
    # penalties are restated to keep the objective the same.
    mean, deviation = training.target_mean, float(training.target.std()) or 1.0
    parameters = initial_parameters(training.predictors, widths, _WIDTH_MULTIPLE if padded else 1, random)
    penalties = np.array([l1 / deviation**2 * (array.ndim == 2) for array in parameters], np.float32)
    penalties[-2] *= deviation
    scaling = _input_scaling(training) if normalise_inputs else {}
    repeated = {name: np.tile(values, (_STEPS_A_CALL, 1)) for name, values in scaling.items()}
    target = (training.target - mean) / deviation
    for learnt, statistics in run_epochs(
        training, target, parameters, penalties, rate, batch_size, random, lambda _: repeated
    ):
        if scaling:
            learnt[0] = scaling["input_scale"][:, None] * learnt[0]
            learnt[1] = learnt[1] - scaling["input_mean"] @ learnt[0]
        yield as_network(learnt, statistics, widths, mean, deviation)


def _input_scaling(training: Design) -> dict[str, Floats]:
    """What batch normalisation of the predictors would do to a batch of all the training rows."""
    moments = Moments.of(training)
    scale = (moments.zz.diagonal() + NORMALISATION_EPSILON) ** -0.5
    return {"input_mean": moments.z_mean.astype(np.float32), "input_scale": scale.astype(np.float32)}


def run_epochs(
    training: Design,
    target: Doubles,
    parameters: list[Floats],
    penalties: Floats,
    rate: float,
    batch_size: int,
    random: np.random.Generator,
    further_inputs: Callable[[Integers], dict[str, Floats]],
) -> Iterator[tuple[list[Floats], list[Floats]]]:
    """The parameters and the normalisation's statistics after each epoch, without end.

    `further_inputs` is given the months of some batches' groups, and adds to what `forward` sees of them.
    """
    panel, wanted = training.panel, target.astype(np.float32)
    weights = None if panel.weights is None else panel.weights.astype(np.float32)
    progress: dict[str, Any] = {
        "count": np.float32(0),
        "parameters": parameters,
        "momenta": [np.zeros_like(array) for array in parameters],
        "velocities": [np.zeros_like(array) for array in parameters],
        "statistics": [np.zeros_like(scale) for scale in parameters[2:-1:4] for _ in range(2)],
    }
    side = batch_side(batch_size, len(training))
    while True:
        months, rows = draw_epoch(panel.starts, side, random)
        for first in range(0, len(rows), _STEPS_A_CALL):
            chosen = np.arange(first, first + _STEPS_A_CALL) % len(rows)
            batches = {
                "characteristics": panel.characteristics.take(rows[chosen], axis=0),
                "dummy": training.dummy.take(rows[chosen]),
                "state": training.state[months[chosen]],
                "target": wanted.take(rows[chosen]),
                **further_inputs(months[chosen]),
            }
            if weights is not None:
                batches["weight"] = weights.take(rows[chosen])
            steps = np.int32(min(_STEPS_A_CALL, len(rows) - first))
            progress = take_steps(progress, batches, steps, np.float32(rate), penalties)
        learnt, statistics = ([part.numpy() for part in progress[name]] for name in ("parameters", "statistics"))
        yield learnt, statistics


def initial_parameters(
    predictors: int, widths: Sequence[int], multiple: int, random: np.random.Generator, outputs: int = 1
) -> list[Floats]:
    """Glorot-uniform hidden layers, and a zero output layer, so that training starts from the constant."""
    parameters, held_inputs = [], predictors
    for inputs, units in pairwise([predictors, *widths]):
        held = math.ceil(units / multiple) * multiple
        weights = np.zeros((held_inputs, held))
        weights[:inputs, :units] = random.uniform(-1, 1, (inputs, units)) * math.sqrt(6 / (inputs + units))
        parameters += [weights, np.zeros(held), np.ones(held), np.zeros(held)]
        held_inputs = held
    return [array.astype(np.float32) for array in (*parameters, np.zeros((held_inputs, outputs)), np.zeros(outputs))]


def as_network(
    parameters: list[Floats], statistics: list[Floats], widths: Sequence[int], mean: float, deviation: float
) -> Network:
    """Folds the normalisation and the returns' scale into the weights, and drops the padding."""
    weights, biases = [parameters[0][:, : widths[0]].copy()], [parameters[1][: widths[0]]]
    for layer, (inputs, units) in enumerate(pairwise([*widths, len(parameters[-1])])):
        scale, offset, next_weights, next_bias = parameters[2 + 4 * layer : 6 + 4 * layer]
        layer_mean, variance = statistics[2 * layer : 2 * layer + 2]
        scale = scale / np.sqrt(variance + NORMALISATION_EPSILON)
        weights.append((scale[:, None] * next_weights)[:inputs, :units].copy())
        biases.append(((offset - layer_mean * scale) @ next_weights + next_bias)[:units])
    weights[-1], biases[-1] = weights[-1] * deviation, biases[-1] * deviation + mean
    return Network(weights, biases)
