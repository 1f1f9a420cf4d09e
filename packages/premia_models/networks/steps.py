"""Steps of Keras's Adam, as a TensorFlow graph.

One graph serves every width, batch and year. XLA takes a second to compile each shape, and then runs a large
batch no faster, on threads that all networks have to share.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from threading import Lock

import numpy as np

from premia_models.device import GPU_ADVICE, on_gpu
from premia_models.networks.gradients import Batch, Tensor, gradients
from premia_models.networks.library import tf
from premia_schemas.arrays import Floats
from premia_schemas.errors import FitError

# Of the normalisation. Keras's 0.99 would trail the weights by several epochs, at a few dozen steps to the epoch.
_MOMENTUM = 0.9
_BETA_1, _BETA_2, _ADAM_EPSILON = 0.9, 0.999, 1e-7
_GRAPHS: dict[tuple[int, tuple[str, ...]], Callable[..., list[Tensor]]] = {}
_TRACING = Lock()

Arrays = dict[str, Floats]


class Adam:
    """One network in training. Its parameters lie end to end in one vector, so a step updates them all at once."""

    def __init__(self, parameters: Sequence[Floats], penalties: Sequence[float], rate: float, fixed: Arrays) -> None:
        """`penalties` holds each parameter's L1 weight, and `fixed` the inputs that every batch has."""
        self._shapes, sizes = [array.shape for array in parameters], [array.size for array in parameters]
        self._ends, self._unit_ends = np.cumsum(sizes), np.cumsum(np.repeat(sizes[2:-1:4], 2))
        self._rate, self._steps = rate, 0
        vector = np.concatenate(parameters, axis=None, dtype=np.float32)
        self._progress = [
            vector,
            np.zeros_like(vector),
            np.zeros_like(vector),
            np.zeros(self._unit_ends[-1], np.float32),
        ]
        self._fixed = {
            "sizes": np.array(sizes, np.int32),
            "penalties": np.repeat(penalties, sizes).astype(np.float32),
            **fixed,
        }

    def take_steps(self, batches: Iterable[Batch]) -> None:
        # On the CPU, handing operations from thread to thread costs more than it gains.
        executor = "" if on_gpu() else "SINGLE_THREADED_EXECUTOR"
        with tf.device(_device(on_gpu())), tf.experimental.function_executor_type(executor):
            progress = list(map(tf.constant, self._progress))
            fixed = {name: tf.constant(values) for name, values in self._fixed.items()}
            for batch in batches:
                inputs = fixed | batch | {"schedule": tf.constant(self._next_schedule())}
                progress = _graph(len(self._shapes), inputs)(*progress, *inputs.values())
            self._progress = [part.numpy() for part in progress]

    def _next_schedule(self) -> Floats:
        """The step's size, and its share in the running statistics. Both make up for the means' start at zero."""
        self._steps += 1
        size = self._rate * math.sqrt(1 - _BETA_2**self._steps) / (1 - _BETA_1**self._steps)
        return np.array([size, (1 - _MOMENTUM) / (1 - _MOMENTUM**self._steps)], np.float32)

    def learnt(self) -> tuple[list[Floats], list[Floats]]:
        """The parameters, and the running mean and variance of each hidden layer."""
        parts = np.split(self._progress[0], self._ends[:-1])
        parameters = [part.reshape(shape) for part, shape in zip(parts, self._shapes, strict=True)]
        return parameters, np.split(self._progress[-1], self._unit_ends[:-1])


@cache
def _device(gpu: bool) -> str:
    """Named outright: left alone, TensorFlow takes whichever it finds, without a word."""
    if gpu and not tf.config.list_physical_devices("GPU"):
        raise FitError(f"TensorFlow finds no usable GPU. {GPU_ADVICE.removesuffix('.')}")
    return "/GPU:0" if gpu else "/CPU:0"


def _graph(parameters: int, inputs: Batch) -> Callable[..., list[Tensor]]:
    """`_step`, traced once for each depth and kind of input. Its arguments are flat, which makes a call far cheaper."""
    names = tuple(inputs)

    def flat(*tensors: Tensor) -> list[Tensor]:
        return _step(parameters, tensors[:4], dict(zip(names, tensors[4:], strict=True)))

    with _TRACING:
        if (parameters, names) not in _GRAPHS:
            kinds = (tf.TensorSpec([None] * part.ndim, part.dtype) for part in inputs.values())
            _GRAPHS[parameters, names] = tf.compat.v1.wrap_function(flat, [*[tf.TensorSpec([None])] * 4, *kinds])
        return _GRAPHS[parameters, names]


def _step(parameters: int, progress: Sequence[Tensor], inputs: Batch) -> list[Tensor]:
    vector, momenta, velocities, statistics = progress
    parts, sizes = tf.split(vector, inputs["sizes"], num=parameters), tf.unstack(inputs["sizes"], parameters)
    # A layer's weights have a column for each value of the bias that follows them, and an encoder as many as the last.
    for n in range(0, parameters - 1, 4):
        parts[n] = tf.reshape(parts[n], [-1, sizes[n + 1]])
    if "portfolios" in inputs:
        parts[-1] = tf.reshape(parts[-1], [-1, sizes[-2]])
    slopes, latest = (tf.concat([tf.reshape(part, [-1]) for part in found], 0) for found in gradients(parts, inputs))
    slopes += inputs["penalties"] * tf.sign(vector)
    momenta += (1 - _BETA_1) * (slopes - momenta)
    velocities += (1 - _BETA_2) * (tf.square(slopes) - velocities)
    step_size, share = tf.unstack(inputs["schedule"], 2)
    vector -= step_size * momenta / (tf.sqrt(velocities) + _ADAM_EPSILON)
    return [vector, momenta, velocities, statistics + share * (latest - statistics)]
