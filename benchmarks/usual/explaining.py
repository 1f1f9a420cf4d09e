"""Explanations by the usual means: the shap package, and forecasting again on the dense design."""

import numpy as np


def as_shap_model(trees):
    return {"trees": [_tree(trees, number) for number in range(len(trees.feature))], "input_dtype": np.float32}


def _tree(trees, number):
    feature, threshold = trees.feature[number], trees.threshold[number]
    places, left = [0], []
    for place in places:
        splits = place < len(feature) and np.isfinite(threshold[place])
        left.append(len(places) if splits else -1)
        places += [2 * place + 1, 2 * place + 2] * bool(splits)
    left, inner = np.array(left), np.minimum(places, len(feature) - 1)
    return {
        "children_left": left,
        "children_right": np.where(left < 0, -1, left + 1),
        "children_default": left,
        "features": np.where(left < 0, -1, feature[inner]),
        # shap sends a row left at the threshold, and premia right.
        "thresholds": np.where(left < 0, 0, np.nextafter(threshold[inner], np.float32(-np.inf))).astype(float),
        "values": trees.value[number, places, None],
        "node_sample_weight": trees.cover[number, places],
    }


def dense_networks(networks):
    """One wide product for all the seeds' first layers, which is the fastest plain way."""
    first = np.hstack([network.weights[0] for network in networks])

    def predict(z):
        total = 0
        for network, layer in zip(networks, np.split(z @ first, len(networks), axis=1), strict=True):
            for bias, weights in zip(network.biases, network.weights[1:], strict=False):
                layer = np.maximum(layer + bias, 0) @ weights
            total = total + layer[:, 0] + network.biases[-1]
        return total / len(networks)

    return predict


def zero_out(predict, z, neutral_z_by_macro, width, interactions):
    """Variables × rows of changes in the forecast. Each variable's columns are altered in place and put back."""
    forecasts, shifts = predict(z), []
    changes = [(slice(column, interactions, width), 0) for column in range(width)]
    changes += [(slice(m * width, (m + 1) * width), values) for m, values in enumerate(neutral_z_by_macro, start=1)]
    for columns, values in (*changes, (slice(interactions, None), 0)):
        kept, z[:, columns] = z[:, columns].copy(), values
        shifts.append(predict(z) - forecasts)
        z[:, columns] = kept
    return np.array(shifts)
