"""Linear models, in closed form."""

import numpy as np

from premia_explain.contributions import Contributions, average_stocks, months_of
from premia_features.design import Design
from premia_features.threads import in_threads
from premia_models.linear.bases import SPLINE_TERMS, with_splines
from premia_models.linear.forecaster import Linear
from premia_schemas.arrays import Doubles, Floats, Integers

_BLOCK_ROWS = 1024


def linear_shap(model: Linear, design: Design, rows: Integers) -> Contributions:
    """φ = slope × (predictor − its mean over the month's stocks). A spline's terms count as one predictor."""
    fitted, terms = (with_splines(design), SPLINE_TERMS) if model.on_splines else (design, 1)
    averages, months = average_stocks(fitted), months_of(design, rows)
    values = np.empty((len(rows), design.predictors), order="F")
    for first in range(0, len(rows), _BLOCK_ROWS):
        block = slice(first, first + _BLOCK_ROWS)
        each = (fitted.dense(rows[block]) - averages[months[block]]) * model.slopes
        interactions, dummies = np.split(each, [fitted.interactions], axis=1)
        values[block] = np.hstack([interactions.reshape(len(each), -1, terms).sum(axis=2), dummies])
    return Contributions(design, (model.intercept + averages @ model.slopes)[months], values)


def linear_shifts(model: Linear, design: Design, other: Design, shifts: Floats) -> None:
    width, terms = design.panel.width, SPLINE_TERMS if model.on_splines else 1
    if model.on_splines:
        design, other = with_splines(design), with_splines(other)
    interactions, dummies = np.split(model.slopes, [design.interactions])
    slopes = interactions.reshape(design.state.shape[1], -1).astype(np.float32)
    slopes_by_month, moved = design.state @ slopes, other.state - design.state

    def shift(blocks: list[tuple[int, slice]]) -> None:
        for month, rows in blocks:
            columns = design.panel.columns(rows)
            each = (other.panel.columns(rows) - columns) * slopes_by_month[month]
            shifts[:width, rows] = np.einsum("rct->cr", each.reshape(len(each), width, terms))
            shifts[width:-1, rows] = (moved[month, 1:, None] * slopes[1:]) @ columns.T

    in_threads(shift, design.tasks(_BLOCK_ROWS))
    by_industry: Doubles = np.append(dummies, 0)
    shifts[-1] = by_industry[other.dummy] - by_industry[design.dummy]
