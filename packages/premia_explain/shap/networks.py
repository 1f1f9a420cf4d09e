"""Sampled SHAP values of a network."""

import numpy as np

from premia_explain.later_layers import ACTIVATIONS_A_BLOCK, after_first_layer
from premia_explain.shap.contributions import Contributions, average_stocks
from premia_features.design import Design
from premia_features.threads import in_threads
from premia_models.networks.forecaster import Network
from premia_schemas.arrays import Integers


def network_shap(
    network: Network, design: Design, rows: Integers, pairs: int, random: np.random.Generator
) -> Contributions:
    """Shapley values against the month's average stock, from random orders in which the predictors take the
    stock's own values.

    Each order is also walked backwards, which is exact for interactions of two predictors. All rows share the
    orders, so a stock's values do not depend on which others are explained with it.
    """
    first, finish = network.weights[0], after_first_layer(network)
    averages, months = average_stocks(design).astype(np.float32), design.panel.months_of(rows)
    starts = averages @ first + network.biases[0]
    orders = np.stack([random.permutation(design.predictors) for _ in range(pairs)])
    values = np.empty((len(rows), design.predictors), order="F")
    block_rows = max(1, ACTIVATIONS_A_BLOCK // first.shape[1])

    def explain(start: int) -> None:
        block = slice(start, start + block_rows)
        gaps = (design.dense(rows[block]) - averages[months[block]]).T.copy()
        sums, together = np.zeros(gaps.shape), block_rows // gaps.shape[1]
        origin = starts[months[block]].T.copy()
        for some in np.split(orders, range(together, pairs, together)):
            # The walk back starts from the stock itself, and undoes the predictors in the same order.
            forth = np.tile(origin, (len(some), 1, 1))
            back, before = forth + first.T @ gaps, np.empty((len(gaps) + 1, *forth.shape[::2]), np.float32)
            before[0] = finish(forth) - finish(back)
            for step, changed in enumerate(some.T, start=1):
                move = np.einsum("ou,or->our", first[changed], gaps[changed])
                forth += move
                back -= move
                np.subtract(finish(forth), finish(back), out=before[step])
            for number, order in enumerate(some):
                sums[order] += np.diff(before[:, number], axis=0)
        values[block] = sums.T / (2 * pairs)

    in_threads(explain, range(0, len(rows), block_rows))
    return Contributions(design, finish(starts.T)[months].astype(np.float64), values)
