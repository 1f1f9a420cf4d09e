"""Where trees may split: quantiles of each predictor, in a sample of the training rows."""

import numpy as np
from numpy.typing import NDArray

from premia_features.design import Design
from premia_features.threads import in_threads
from premia_schemas.arrays import Floats

_SAMPLE_ROWS = 20_000


def sample_predictors(training: Design, random: np.random.Generator) -> Floats:
    rows = random.choice(len(training), min(len(training), _SAMPLE_ROWS), replace=False)
    return training.dense(np.sort(rows))


def bin_predictors(training: Design, random: np.random.Generator) -> tuple[Floats, NDArray[np.uint8]]:
    """Each predictor's bin edges, and its bin in every training row: a byte where Z would take four."""
    from premia_models.trees.growing_kernels import BINS, bin_predictor

    sample = np.sort(sample_predictors(training, random).T)
    edges = np.ascontiguousarray(sample[:, np.arange(1, BINS) * sample.shape[1] // BINS])
    codes = np.empty((training.predictors, len(training)), np.uint8)
    panel, width = training.panel, training.panel.characteristics.shape[1]

    def bin_characteristic(column: int) -> None:
        values = np.ascontiguousarray(panel.characteristics[:, column])
        for predictor, state in zip(range(column, training.interactions, width), training.state.T.copy(), strict=True):
            bin_predictor(values, panel.starts, state, edges[predictor], codes[predictor])

    in_threads(bin_characteristic, range(width))
    # A dummy has one edge, however rare its industry was in the sample.
    edges[training.interactions :] = [1] + [np.inf] * (BINS - 2)
    codes[training.interactions :] = np.arange(len(training.industries), dtype=np.uint8)[:, None] == training.dummy
    return edges, codes
