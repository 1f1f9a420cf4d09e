"""SHAP values of forests and boosted trees."""

import numpy as np

from premia_explain.shap.contributions import Contributions
from premia_features.design import Design
from premia_features.threads import in_threads
from premia_models.trees.forecaster import Trees
from premia_schemas.arrays import Floats, Integers

# The rows of a block share the kernel's tables.
_BLOCK_ROWS = 4096


def tree_shap(trees: Trees, design: Design, rows: Integers) -> Contributions:
    """Exact path-dependent TreeSHAP. The base is the mean forecast for the rows that the trees were grown on."""
    from premia_explain.shap.tree_kernel import add_tree_shap

    points, weights = np.polynomial.legendre.leggauss((trees.depth + 1) // 2)
    rule = np.array([(points + 1) / 2, weights / 2])
    used, feature = np.unique(trees.feature, return_inverse=True)
    values = np.zeros((design.predictors, len(rows)))

    def explain(first: int) -> None:
        block = slice(first, first + _BLOCK_ROWS)
        predictors = _predictors(design, rows[block], used)
        sums = np.zeros(predictors.shape)
        add_tree_shap(predictors, feature, trees.threshold, trees.value, trees.cover, trees.depth, rule, sums)
        values[used, block] = sums

    in_threads(explain, range(0, len(rows), _BLOCK_ROWS))
    leaves = slice(trees.feature.shape[1], None)
    base = (trees.value[:, leaves] * trees.cover[:, leaves] / trees.cover[:, :1]).sum()
    return Contributions(design, np.full(len(rows), base), values.T)


def _predictors(design: Design, rows: Integers, used: Integers) -> Floats:
    """Only these predictors, in rising order, as predictors × rows."""
    products, dummies = np.split(used, [np.searchsorted(used, design.interactions)])
    elements, columns = np.divmod(products, design.panel.width)
    values = design.panel.characteristics[rows].T[columns] * design.state[design.panel.months_of(rows)].T[elements]
    return np.vstack([values, design.dummy[rows] == (dummies - design.interactions)[:, None]])
