"""SHAP values of a linear model, in closed form."""

import numpy as np

from premia_explain.shap.contributions import Contributions, average_stocks
from premia_features.design import Design
from premia_models.linear.bases import SPLINE_TERMS, with_splines
from premia_models.linear.forecaster import Linear
from premia_schemas.arrays import Integers

_BLOCK_ROWS = 1024


def linear_shap(model: Linear, design: Design, rows: Integers) -> Contributions:
    """φ = slope × (predictor − its mean over the month's stocks). A spline's terms count as one predictor."""
    fitted, terms = (with_splines(design), SPLINE_TERMS) if model.on_splines else (design, 1)
    averages, months = average_stocks(fitted), design.panel.months_of(rows)
    values = np.empty((len(rows), design.predictors), order="F")
    for first in range(0, len(rows), _BLOCK_ROWS):
        block = slice(first, first + _BLOCK_ROWS)
        each = (fitted.dense(rows[block]) - averages[months[block]]) * model.slopes
        interactions, dummies = np.split(each, [fitted.interactions], axis=1)
        values[block] = np.hstack([interactions.reshape(len(each), -1, terms).sum(axis=2), dummies])
    return Contributions(design, (model.intercept + averages @ model.slopes)[months], values)
