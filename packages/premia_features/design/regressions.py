"""Least squares within each month, from its sums of squares and products."""

import numpy as np

from premia_features.threads import one_blas_thread
from premia_schemas.arrays import Doubles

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
