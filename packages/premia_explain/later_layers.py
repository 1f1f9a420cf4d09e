"""A network from its first layer's sums onwards.

Changing one input moves those sums along one row of the weights, so the first layer, which is most of the work,
is never computed again.
"""

from collections.abc import Callable

import numpy as np

from premia_models.networks.forecaster import Network
from premia_schemas.arrays import Floats

# Few enough to stay in cache, and enough to outweigh Python's cost for a step.
ACTIVATIONS_A_BLOCK = 131_072


def after_first_layer(network: Network, rectified: bool = False) -> Callable[[Floats], Floats]:
    """From the first layer's sums, biases included, as (..., units, rows), to the forecasts.

    With `rectified`, those sums have been through their ReLU already.
    """
    carried = network.carried_biases(np.zeros_like(network.biases[0]))
    layers = [(-shift[:, None], weights.T.copy()) for shift, weights in zip(carried, network.weights[1:], strict=False)]

    def forecasts(layer: Floats) -> Floats:
        layer = layers[0][1] @ (layer if rectified else np.maximum(layer, 0))
        for floor, weights in layers[1:]:
            layer = weights @ np.maximum(layer, floor, out=layer)
        outputs: Floats = layer[..., 0, :] + carried[-1]
        return outputs

    return forecasts
