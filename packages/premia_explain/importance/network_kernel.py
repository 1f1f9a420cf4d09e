"""The one pass over a network's first layer that NumPy would make three of."""

import numpy as np

from premia_models.compiled import kernel
from premia_schemas.arrays import Floats


@kernel
def move_and_rectify(layer: Floats, weights: Floats, gaps: Floats, moved: Floats) -> None:
    """moved[c] = relu(layer + weights[c] ⊗ gaps[c]), where `layer` is units × rows."""
    for changed in range(len(gaps)):
        gap = gaps[changed]
        for unit in range(len(layer)):
            weight, before, after = weights[changed, unit], layer[unit], moved[changed, unit]
            for row in range(len(gap)):
                value = before[row] + weight * gap[row]
                after[row] = value if value > 0 else np.float32(0)
