"""Shifts of a network."""

import numpy as np

from premia_explain.later_layers import ACTIVATIONS_A_BLOCK, after_first_layer
from premia_features.design import Design
from premia_features.threads import in_threads
from premia_models.networks.forecaster import Network
from premia_schemas.arrays import Floats


def network_shifts(network: Network, design: Design, other: Design, shifts: Floats) -> None:
    from premia_explain.importance.network_kernel import move_and_rectify

    width, finish, finish_rectified = design.panel.width, after_first_layer(network), after_first_layer(network, True)
    interactions, dummies = np.split(network.weights[0], [design.interactions])
    by_state = interactions.reshape(design.state.shape[1], width, -1)
    by_industry = np.pad(dummies, ((0, 1), (0, 0))) + network.biases[0]
    block_rows = max(1, ACTIVATIONS_A_BLOCK // dummies.shape[1])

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
