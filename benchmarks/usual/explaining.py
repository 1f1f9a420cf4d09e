"""premia's trees in the form that the shap package takes."""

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
