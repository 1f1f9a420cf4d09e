"""Shifts of a linear model, in closed form."""

import numpy as np

from premia_features.design import Design
from premia_features.threads import in_threads
from premia_models.linear.bases import SPLINE_TERMS, with_splines
from premia_models.linear.forecaster import Linear
from premia_schemas.arrays import Doubles, Floats

_BLOCK_ROWS = 1024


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
