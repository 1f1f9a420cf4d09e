"""Forests and boosted trees."""

import numpy as np

from premia_explain.contributions import Contributions, Integers
from premia_features.design import Design
from premia_features.threads import in_threads
from premia_models.trees.ensemble import Trees

# The rows of a block share the kernel's tables.
_BLOCK_ROWS = 4096


def tree_shap(trees: Trees, design: Design, rows: Integers) -> Contributions:
    """Exact path-dependent TreeSHAP. The base is the mean forecast for the rows that the trees were grown on."""
    from premia_explain.tree_kernels import add_tree_shap

    points, weights = np.polynomial.legendre.leggauss((trees.depth + 1) // 2)
    rule = np.array([(points + 1) / 2, weights / 2])
    values = np.empty((len(rows), design.predictors))

    def explain(first: int) -> None:
        block = slice(first, first + _BLOCK_ROWS)
        predictors = design.dense(rows[block]).T.copy()
        sums = np.zeros(predictors.shape)
        add_tree_shap(predictors, trees.feature, trees.threshold, trees.value, trees.cover, trees.depth, rule, sums)
        values[block] = sums.T

    in_threads(explain, range(0, len(rows), _BLOCK_ROWS))
    leaves = slice(trees.feature.shape[1], None)
    base = (trees.value[:, leaves] * trees.cover[:, leaves] / trees.cover[:, :1]).sum()
    return Contributions(np.full(len(rows), base), values)
