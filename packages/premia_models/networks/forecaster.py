"""A fitted network. It forecasts in NumPy, so a stored one needs no TensorFlow."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

from premia_features.design import Design
from premia_features.threads import in_threads

# Few enough that a block's activations stay in cache, and enough to outweigh Python's cost for a block.
_BLOCK_ROWS = 1536


@dataclass(frozen=True)
class Network:
    """Dense layers with ReLU between them. Batch normalisation is already folded into the weights."""

    weights: list[NDArray[np.float32]]
    biases: list[NDArray[np.float32]]

    def predict(self, design: Design) -> NDArray[np.float64]:
        months, states = design.state.shape
        # Z W = C (Σ_m x_m W_m): the month's state goes into the weights once, not into every row.
        first_layers = design.state @ self.weights[0].reshape(states, -1)
        first_layers = first_layers.reshape(months, -1, self.weights[0].shape[1])
        # relu(a + b) = max(a, -b) + b, and the next layer can add that b: one pass where there were two.
        shifts = [self.biases[0]]
        for weights, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            shifts.append(bias + shifts[-1] @ weights)
        forecasts = np.empty(len(design))

        def forecast(blocks: list[tuple[int, slice]]) -> None:
            for month, rows in blocks:
                layer = design.panel.characteristics[rows] @ first_layers[month]
                for shift, weights in zip(shifts, self.weights[1:], strict=False):
                    layer = np.maximum(layer, -shift, out=layer) @ weights
                forecasts[rows] = layer[:, 0]

        blocks = list(design.blocks(_BLOCK_ROWS))
        in_threads(forecast, (blocks[first : first + 32] for first in range(0, len(blocks), 32)))
        return forecasts + float(shifts[-1][0])

    def to_bytes(self) -> bytes:
        weights = {f"weights_{layer}": array for layer, array in enumerate(self.weights)}
        return save(weights | {f"biases_{layer}": array for layer, array in enumerate(self.biases)})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = load(data)
        layers = range(len(arrays) // 2)
        return cls([arrays[f"weights_{n}"] for n in layers], [arrays[f"biases_{n}"] for n in layers])
