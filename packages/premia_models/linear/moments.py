"""Sums of squares and products of the full design, built from the monthly ones."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from premia_features.design import Design

Vector = NDArray[np.float64]
Matrix = NDArray[np.float64]

# A predictor whose variance is below this share of its mean square is a constant seen through rounding.
_CONSTANT = 1e-10


@dataclass(frozen=True)
class Moments:
    """Means, and covariances with divisor n, of the predictors z and the return y."""

    z_mean: Vector
    y_mean: float
    zz: Matrix
    zy: Vector
    yy: float

    @classmethod
    def of(cls, design: Design) -> Self:
        """Z'Z = Σ_t (x_t x_t') ⊗ (C_t'C_t), and likewise Z'1 and Z'y."""
        monthly = design.panel.monthly_moments() / len(design)
        state = design.state.astype(np.float64)
        months, states = state.shape
        width = monthly.shape[1] - 2
        state_products = (state[:, :, None] * state[:, None, :]).reshape(months, -1)
        blocks = state_products.T @ monthly[:, :width, :width].reshape(months, -1)
        zz = blocks.reshape(states, states, width, width).transpose(0, 2, 1, 3).reshape(design.predictors, -1)
        z_mean = (state.T @ monthly[:, :width, -2]).ravel()
        zy = (state.T @ monthly[:, :width, -1]).ravel()
        y_mean, yy = monthly[:, -2:, -1].sum(axis=0)
        return cls(z_mean, y_mean, zz - np.outer(z_mean, z_mean), zy - z_mean * y_mean, yy - y_mean**2)

    def inverse_scale(self) -> Vector:
        """1 / standard deviation, and 0 for a constant predictor, which takes it out of the fit."""
        variance = np.diag(self.zz)
        varies = variance > _CONSTANT * (variance + self.z_mean**2)
        return np.where(varies, np.where(varies, variance, 1) ** -0.5, 0)

    def mean_squared_errors(self, intercepts: Vector, slopes: Matrix) -> Vector:
        """For many linear forecasts at once, one a row of `slopes`."""
        bias = intercepts + slopes @ self.z_mean - self.y_mean
        errors: Vector = self.yy - 2 * slopes @ self.zy + ((slopes @ self.zz) * slopes).sum(axis=1) + bias**2
        return errors
