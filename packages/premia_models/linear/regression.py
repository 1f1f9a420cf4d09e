"""Penalised least squares or Huber regression on the monthly moments."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from premia_features.design import Design
from premia_models.linear.bases import SPLINE_TERMS, with_splines
from premia_models.linear.forecaster import Linear
from premia_models.linear.moments import RANK_TOLERANCE, Moments
from premia_models.losses.huber import huber_threshold
from premia_schemas.arrays import Doubles
from premia_schemas.errors import FitError

# Rows this near the threshold are watched too, so that a small change of fit needs no new pass over the data.
_WATCHED = 0.8
_HUBER_TOLERANCE = 1e-9
_MOST_HUBER_STEPS = 2000


@dataclass(frozen=True)
class Loss:
    """Half the mean loss + penalty × (l1_share × Σ √size ‖group‖ + (1 − l1_share) × ‖β‖²/2).

    β are the slopes of the standardised predictors, made uncorrelated within each group.
    """

    huber: bool
    l1_share: float = 0.0
    on_splines: bool = False

    @property
    def group_size(self) -> int:
        """Of the interactions, in order. A dummy is always a group by itself."""
        return SPLINE_TERMS if self.on_splines else 1


class Regression:
    """One training window, solved at one penalty after another. Each solution starts from the last."""

    def __init__(self, training: Design, loss: Loss, used: np.ndarray | None = None) -> None:
        """`used` marks the only predictors that may have a slope."""
        training = with_splines(training) if loss.on_splines else training
        self._training, self._loss, self._moments = training, loss, Moments.of(training)
        self._scale = self._moments.inverse_scale() * (1 if used is None else used)
        self._rotations = self._decorrelating_rotations()
        self._gram = np.ascontiguousarray(self._standardised(self._standardised(self._moments.zz).T))
        groups = np.arange(0, training.interactions, loss.group_size)
        self._bounds = np.concatenate([groups, np.arange(training.interactions, training.predictors + 1)])
        self._beta = np.zeros(training.predictors)
        self._excess: Doubles
        self._threshold = huber_threshold(training) if loss.huber else np.inf
        self._watch(np.abs(training.target - self._moments.y_mean) > _WATCHED * self._threshold)

    def largest_useful_penalty(self) -> float:
        """One at which the forecast is the constant, or as near it as makes no difference."""
        if not self._loss.l1_share:
            return 1000 * max(float(self._spectrum[0][-1]), 1)
        squares = np.add.reduceat(self._standardised(self._moments.zy) ** 2, self._bounds[:-1])
        return float(np.sqrt(squares / np.diff(self._bounds)).max()) / self._loss.l1_share

    def solve(self, penalty: float) -> Linear:
        if not self._loss.huber:
            return self._least_squares(penalty, self._moments.zy, self._moments.y_mean)
        while True:
            fitted = self._huber(penalty)
            residuals = np.abs(self._training.target - fitted.predict(self._training))
            if not (residuals[~self._watched] > self._threshold).any():
                return fitted
            self._watch(self._watched | (residuals > _WATCHED * self._threshold))

    def _huber(self, penalty: float) -> Linear:
        """Huber's fit is least squares on returns pulled in to the threshold, so only Z'y needs correcting."""
        moments, rows = self._moments, len(self._training)
        excess, weights = self._excess, self._training.panel.weights
        for _ in range(_MOST_HUBER_STEPS):
            pull = excess if weights is None else excess * weights[self._watched]
            covariances = moments.zy - (pull @ self._watched_z - pull.sum() * moments.z_mean) / rows
            fitted = self._least_squares(penalty, covariances, moments.y_mean - pull.sum() / rows)
            residuals = self._training.target[self._watched] - fitted.intercept - self._watched_z @ fitted.slopes
            previous, excess = excess, residuals - residuals.clip(-self._threshold, self._threshold)
            if np.allclose(excess, previous, rtol=0, atol=_HUBER_TOLERANCE + 1e-6 * self._threshold):
                self._excess = excess
                return fitted
        raise FitError(f"Huber's loss did not converge at a penalty of {penalty:g}")

    def _watch(self, rows: np.ndarray) -> None:
        self._watched = rows
        self._excess = np.zeros(rows.sum())
        self._watched_z: Doubles = self._training.dense(np.flatnonzero(rows)).astype(np.float64)

    def _least_squares(self, penalty: float, covariances: Doubles, mean: float) -> Linear:
        covariances, l1 = self._standardised(covariances), penalty * self._loss.l1_share
        if self._loss.l1_share:
            from premia_models.linear.descent import descend

            if not descend(self._gram, covariances, self._bounds, l1, penalty - l1, self._beta):
                raise FitError(f"it did not converge at a penalty of {penalty:g}")
        else:
            variances, directions = self._spectrum
            real = variances > RANK_TOLERANCE * variances[-1]
            self._beta = directions @ (covariances @ directions / np.where(real, variances + penalty, np.inf))
        slopes = self._rotated(self._beta, self._rotations.transpose(0, 2, 1)) * self._scale
        return Linear(mean - slopes @ self._moments.z_mean, slopes, self._loss.on_splines)

    @cached_property
    def _spectrum(self) -> tuple[Doubles, Doubles]:
        variances, directions = np.linalg.eigh(self._gram)
        return variances, directions

    def _decorrelating_rotations(self) -> np.ndarray:
        """For each group, a matrix that makes its predictors uncorrelated, and zeroes any that are redundant."""
        members = np.arange(self._training.interactions).reshape(-1, self._loss.group_size)
        left, right = members[:, :, None], members[:, None, :]
        variances, directions = np.linalg.eigh(self._moments.zz[left, right] * self._scale[left] * self._scale[right])
        rotations: np.ndarray = directions * np.where(variances > 1e-8, variances, np.inf)[:, None, :] ** -0.5
        return rotations

    def _standardised(self, values: np.ndarray) -> np.ndarray:
        """Along the last axis, from the predictors' own coordinates to those of β."""
        return self._rotated(values * self._scale, self._rotations)

    def _rotated(self, values: np.ndarray, rotations: np.ndarray) -> np.ndarray:
        if not self._loss.on_splines:
            return values
        interactions, dummies = np.split(values, [self._training.interactions], axis=-1)
        by_group = interactions.reshape(-1, *rotations.shape[:2]).swapaxes(0, 1) @ rotations
        return np.concatenate([by_group.swapaxes(0, 1).reshape(interactions.shape), dummies], axis=-1)
