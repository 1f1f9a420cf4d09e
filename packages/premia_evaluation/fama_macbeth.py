"""Monthly cross-sectional regressions, from each month's sums of squares and products (Fama and MacBeth 1973)."""

import numpy as np
import polars as pl

from premia_evaluation.inference import mean_test
from premia_features.design import PanelArrays
from premia_features.threads import one_blas_thread
from premia_schemas.arrays import Doubles
from premia_schemas.result_tables import TABLES

# Features are float32. Below this share of the largest, a variance is their rounding.
_ROUNDING = 1e-10


def within_month(moments: Doubles) -> Doubles:
    """From each month's A'A for A = [features, 1, return], that of [features, return] less the month's means."""
    kept = np.delete(np.arange(moments.shape[1]), -2)
    sums, stocks = moments[:, kept, -2], moments[:, -2, -2]
    centred: Doubles = moments[:, kept[:, None], kept] - sums[:, :, None] * sums[:, None, :] / stocks[:, None, None]
    varies = centred.diagonal(axis1=1, axis2=2) > _ROUNDING * moments[:, kept, kept]
    return centred * (varies[:, :, None] & varies[:, None, :])


def least_squares(gram: Doubles, targets: Doubles) -> tuple[Doubles, Doubles]:
    """Solves gram @ slopes = targets, for one system or a stack. Also gives how far each slope is pinned down.

    That is 1 unless its regressor is constant, or an exact combination of the others.
    """
    variances = gram.diagonal(axis1=-2, axis2=-1)
    scale = np.where(variances > 0, variances, np.inf)[..., None] ** -0.5
    with one_blas_thread():
        sizes, directions = np.linalg.eigh(gram * scale * scale.mT)
        real = sizes > _ROUNDING * sizes[..., -1:]
        rotated = directions.mT @ (targets * scale) / np.where(real, sizes, np.inf)[..., None]
        return scale * (directions @ rotated), (directions**2 * real[..., None, :]).sum(axis=-1)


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
