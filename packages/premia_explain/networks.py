"""Networks. Changing one input moves the first layer along one row of its weights, so that layer, which is
most of the work, is never computed again."""

from collections.abc import Callable

import numpy as np

from premia_explain.contributions import Contributions, average_stocks, months_of
from premia_features.design import Design
from premia_features.threads import in_threads
from premia_models.networks.forecaster import Network
from premia_schemas.arrays import Floats, Integers

# Few enough to stay in cache, and enough to outweigh Python's cost for a step.
_ACTIVATIONS_A_BLOCK = 131_072


def _after_first_layer(network: Network, rectified: bool = False) -> Callable[[Floats], Floats]:
    """From the first layer's sums, biases included, as (..., units, rows), to the forecasts.

    With `rectified`, those sums have been through their ReLU already.
    """
    # relu(a + b) = max(a, -b) + b, and the next layer can add that b: one pass where there were two.
    carried = [np.zeros_like(network.biases[0])]
    for weights, bias in zip(network.weights[1:], network.biases[1:], strict=True):
        carried.append(bias + carried[-1] @ weights)
    layers = [(-shift[:, None], weights.T.copy()) for shift, weights in zip(carried, network.weights[1:], strict=False)]

    def forecasts(layer: Floats) -> Floats:
        layer = layers[0][1] @ (layer if rectified else np.maximum(layer, 0))
        for floor, weights in layers[1:]:
            layer = weights @ np.maximum(layer, floor, out=layer)
        outputs: Floats = layer[..., 0, :] + carried[-1]
        return outputs

    return forecasts


def network_shap(
    network: Network, design: Design, rows: Integers, pairs: int, random: np.random.Generator
) -> Contributions:
    """Shapley values against the month's average stock, from random orders in which the predictors take the
    stock's own values.

    Each order is also walked backwards, which is exact for interactions of two predictors. All rows share the
    orders, so a stock's values do not depend on which others are explained with it.
    """
    first, finish = network.weights[0], _after_first_layer(network)
    averages, months = average_stocks(design).astype(np.float32), months_of(design, rows)
    starts = averages @ first + network.biases[0]
    orders = np.stack([random.permutation(design.predictors) for _ in range(pairs)])
    values = np.empty((len(rows), design.predictors), order="F")
    block_rows = max(1, _ACTIVATIONS_A_BLOCK // first.shape[1])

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


def network_shifts(network: Network, design: Design, other: Design, shifts: Floats) -> None:
    from premia_explain.network_kernel import move_and_rectify

    width, finish, finish_rectified = design.panel.width, _after_first_layer(network), _after_first_layer(network, True)
    interactions, dummies = np.split(network.weights[0], [design.interactions])
    by_state = interactions.reshape(design.state.shape[1], width, -1)
    by_industry = np.pad(dummies, ((0, 1), (0, 0))) + network.biases[0]
    block_rows = max(1, _ACTIVATIONS_A_BLOCK // dummies.shape[1])

    def shift(blocks: list[tuple[int, slice]]) -> None:
        for month, rows in blocks:
            own, folded = design.panel.characteristics[rows].T, np.tensordot(design.state[month], by_state, 1)
            products = folded.T @ own
            layer = np.add(products, by_industry[design.dummy[rows]].T, order="C")
            gaps, together = (other.panel.characteristics[rows].T - own).copy(), block_rows // own.shape[1]
            block, moved = shifts[:, rows], np.empty((min(together, width), *layer.shape), np.float32)
            for some in (slice(j, min(j + together, width)) for j in range(0, width, together)):
                move_and_rectify(layer, folded[some], gaps[some], moved)
                block[some] = finish_rectified(moved[: some.stop - some.start])
            for place, gap in enumerate((other.state[month] - design.state[month])[1:]):
                block[width + place] = finish(layer + (gap * by_state[1 + place]).T @ own)
            block[-1] = finish(products + by_industry[other.dummy[rows]].T)
            block -= finish(layer)

    in_threads(shift, design.tasks(block_rows))
