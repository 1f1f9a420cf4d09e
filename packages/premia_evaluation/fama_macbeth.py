"""Monthly cross-sectional regressions, from each month's sums of squares and products (Fama and MacBeth 1973)."""

import numpy as np
import polars as pl

from premia_evaluation.inference import mean_test
from premia_features.design import PanelArrays
from premia_features.design.regressions import least_squares, within_month
from premia_schemas.arrays import Doubles
from premia_schemas.result_tables import TABLES


def slopes_alone(centred: Doubles) -> Doubles:
    """Months by features: the slope of returns on each feature. It is NaN where the feature does not vary."""
    variances = centred.diagonal(axis1=1, axis2=2)[:, :-1]
    return centred[:, :-1, -1] / np.where(variances > 0, variances, np.nan)


def slopes_together(centred: Doubles) -> Doubles:
    """The same from one regression on them all. It is NaN too where the others leave nothing of a feature."""
    slopes, pinned = least_squares(centred[:, :-1, :-1], centred[:, :-1, -1:])
    return np.where(pinned > 1 - 1e-6, slopes[:, :, 0], np.nan)


def fama_macbeth(rows: PanelArrays, horizon: int) -> pl.DataFrame:
    """Each feature's mean slope, alone and with all the others, and its Newey-West t."""
    centred = within_month(rows.monthly_moments())
    by_controls = {"none": slopes_alone(centred), "all": slopes_together(centred)}
    return TABLES["fama_macbeth"].of(
        (feature, controls, *mean_test(slopes[:, place], horizon), int(np.isfinite(slopes[:, place]).sum()))
        for place, feature in enumerate(rows.names)
        for controls, slopes in by_controls.items()
    )
