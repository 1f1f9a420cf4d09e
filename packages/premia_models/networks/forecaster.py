"""Fitted networks. They forecast in NumPy, so a stored one needs no TensorFlow."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from premia_features.design import Design
from premia_features.threads import in_threads
from premia_models.array_file import load_arrays, save_arrays
from premia_models.composite import Average
from premia_schemas.arrays import Doubles, Floats

# Few enough that a block's activations stay in cache, and enough to outweigh Python's cost for a block.
_BLOCK_ROWS = 1536


@dataclass(frozen=True)
class Network:
    """Dense layers with ReLU between them. Batch normalisation is already folded into the weights."""

    weights: list[Floats]
    biases: list[Floats]

    def carried_biases(self, first: Floats) -> list[Floats]:
        """What each layer's sums lack if no bias is added on the way, when the first layer's lack `first`.

        relu(a + b) = max(a, -b) + b, and the next layer can add that b: one pass where there were two.
        """
        carried = [first]
        for weights, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            carried.append(bias + carried[-1] @ weights)
        return carried

    def predict(self, design: Design) -> Doubles:
        months, states = design.state.shape
        interactions, dummies = np.split(self.weights[0], [design.interactions])
        # Z W = C (Σ_m x_m W_m): the month's state goes into the weights once, not into every row.
        first_layers = (design.state @ interactions.reshape(states, -1)).reshape(months, -1, dummies.shape[1])
        by_industry = np.pad(dummies, ((0, 1), (0, 0)))
        shifts = self.carried_biases(self.biases[0])
        # Repeated for every row: NumPy is slow to broadcast a short one.
        floors = [np.tile(-shift, (min(_BLOCK_ROWS, len(design)), 1)) for shift in shifts[:-1]]
        forecasts = np.empty(len(design))

        def forecast(blocks: list[tuple[int, slice]]) -> None:
            for month, rows in blocks:
                layer = design.panel.characteristics[rows] @ first_layers[month]
                if design.industries:
                    layer += by_industry.take(design.dummy[rows], axis=0)
                for floor, weights in zip(floors, self.weights[1:], strict=True):
                    layer = np.maximum(layer, floor[: len(layer)], out=layer) @ weights
                forecasts[rows] = layer[:, 0]

        in_threads(forecast, design.tasks(_BLOCK_ROWS))
        return forecasts + float(shifts[-1][0])


class Networks(Average[Network]):
    """Of one shape, differing only in their seeds."""

    def to_bytes(self) -> bytes:
        arrays = {}
        for layer in range(len(self.members[0].weights)):
            arrays[f"weights_{layer}"] = np.stack([member.weights[layer] for member in self.members])
            arrays[f"biases_{layer}"] = np.stack([member.biases[layer] for member in self.members])
        return save_arrays(arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = load_arrays(data)
        weights, biases = ([arrays[f"{kind}_{n}"] for n in range(len(arrays) // 2)] for kind in ("weights", "biases"))
        seeds = range(len(weights[0]))
        return cls([Network([layer[seed] for layer in weights], [layer[seed] for layer in biases]) for seed in seeds])
