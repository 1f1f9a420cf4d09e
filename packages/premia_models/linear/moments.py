"""Sums of squares and products of the full design, built from the monthly ones."""

from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import Self

import numpy as np

from premia_features.design import Design
from premia_schemas.arrays import Doubles

# A predictor whose variance is below this share of its mean square is a constant seen through rounding.
_CONSTANT = 1e-10
# Below this share of the largest, a direction is rounding error.
RANK_TOLERANCE = 1e-10
_MONTHS_AT_ONCE = 120


@dataclass(frozen=True)
class Moments:
    """Means, and covariances with divisor n, of the predictors z and the return y."""

    z_mean: Doubles
    y_mean: float
    zz: Doubles
    zy: Doubles
    yy: float

    @classmethod
    def of(cls, design: Design) -> Self:
        """Z'Z = Σ_t (x_t x_t') ⊗ (C_t'C_t), and likewise Z'1 and Z'y."""
        # Transformed columns' monthly moments are not kept between fits, and all at once the splines' take a gigabyte.
        months = len(design.state)
        step = _MONTHS_AT_ONCE if design.panel.transform else months
        parts = (_sums(design, first, min(first + step, months)) for first in range(0, months, step))
        zz, z_sum, zy = reduce(lambda total, part: tuple(map(iadd, total, part)), parts)
        rows = len(design)
        z_mean, y_mean = z_sum / rows, design.target_mean
        yy = design.mean_squared_error(y_mean)
        return cls(z_mean, y_mean, zz / rows - np.outer(z_mean, z_mean), zy / rows - z_mean * y_mean, yy)

    def inverse_scale(self) -> Doubles:
        """1 / standard deviation, and 0 for a constant predictor, which takes it out of the fit."""
        variance = np.diag(self.zz)
        varies = variance > _CONSTANT * (variance + self.z_mean**2)
        return np.where(varies, np.where(varies, variance, 1) ** -0.5, 0)

    def mean_squared_errors(self, intercepts: Doubles, slopes: Doubles) -> Doubles:
        """For many linear forecasts at once, one a row of `slopes`."""
        bias = intercepts + slopes @ self.z_mean - self.y_mean
        errors: Doubles = self.yy - 2 * slopes @ self.zy + ((slopes @ self.zz) * slopes).sum(axis=1) + bias**2
        return errors


def _sums(design: Design, first: int, end: int) -> tuple[Doubles, ...]:
    """Z'Z, Z'1 and Z'y over these months."""
    panel, state, shift = design.panel.window(first, end), design.state[first:end], design.target_shift[first:end]
    panel, state = panel.transformed(panel.transform) if panel.transform else panel, state.astype(np.float64)
    monthly, (months, states), width = panel.monthly_moments(), state.shape, panel.width
    state_products = (state[:, :, None] * state[:, None, :]).reshape(months, -1)
    blocks = (state_products.T @ monthly.reshape(months, -1)).reshape(states, states, width + 2, width + 2)
    zz = blocks[:, :, :width, :width].transpose(0, 2, 1, 3).reshape(design.interactions, -1)
    z_sum = (state.T @ monthly[:, :width, -2]).ravel()
    zy = (state.T @ (monthly[:, :width, -1] - shift[:, None] * monthly[:, :width, -2])).ravel()
    if design.industries:
        sums = panel.monthly_industry_sums()[:, design.industries]
        counts = sums[:, :, -2].sum(axis=0)
        cross = np.tensordot(state, sums[:, :, :width], (0, 0)).transpose(0, 2, 1).reshape(len(zz), -1)
        zz = np.block([[zz, cross], [cross.T, np.diag(counts)]])
        z_sum, zy = np.append(z_sum, counts), np.append(zy, sums[:, :, -1].sum(axis=0) - shift @ sums[:, :, -2])
    return zz, z_sum, zy
