"""The dense design, multiplied out on the GPU so that only its factors cross the bus."""

from typing import Any

import cupy
import numpy as np

from premia_features.design import Design


def dense_on_gpu(design: Design, start: int, end: int) -> Any:
    """`design.dense` for a run of rows."""
    months = design.panel.months_of(np.arange(start, end))
    state, characteristics = cupy.asarray(design.state[months]), cupy.asarray(design.panel.characteristics[start:end])
    dense, width = cupy.empty((end - start, design.predictors), np.float32), design.panel.width
    for m in range(state.shape[1]):
        cupy.multiply(characteristics, state[:, m, None], out=dense[:, m * width : (m + 1) * width])
    if design.industries:
        dense[:, design.interactions :] = cupy.asarray(design.dummy[start:end, None]) == cupy.arange(
            len(design.industries)
        )
    return dense
