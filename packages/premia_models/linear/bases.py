"""Other columns for a linear model to work on. Each is still multiplied by the macro state."""

from dataclasses import replace

import numpy as np

from premia_features.design import Design
from premia_schemas.arrays import Floats

_KNOTS = (-0.5, 0.0, 0.5)
SPLINE_TERMS = 2 + len(_KNOTS)


def splines(characteristics: Floats) -> Floats:
    """A quadratic spline's terms for each characteristic in turn.

    Each term averages zero over evenly spread ranks. Otherwise its products with the macro variables would
    be bets on the whole market, which the other models' predictors are not. A missing value,
    which is scaled to 0, has no terms for the same reason.
    """
    rows, width = characteristics.shape
    terms = np.empty((rows, width, SPLINE_TERMS), np.float32)
    present = characteristics != 0
    terms[..., 0], terms[..., 1] = characteristics, (np.square(characteristics) - 1 / 3) * present
    for term, knot in enumerate(_KNOTS, start=2):
        terms[..., term] = (np.square(np.maximum(characteristics - knot, 0)) - (1 - knot) ** 3 / 6) * present
    return terms.reshape(rows, width * SPLINE_TERMS)


def with_splines(design: Design) -> Design:
    return replace(design, panel=design.panel.transformed(splines))
