"""Instrumented principal components (Kelly, Pruitt and Su 2019): r = ZΓf + e, fitted on the monthly moments."""

from functools import cache
from itertools import count
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from premia_features.design import Design
from premia_features.threads import one_blas_thread
from premia_models.contract import Model, Range, Tuned
from premia_models.factors.forecaster import FactorModel, principal_factors, telling_months
from premia_models.linear.moments import RANK_TOLERANCE
from premia_models.networks.forecaster import Network
from premia_models.tuning.errors import forecast_error
from premia_schemas.arrays import Doubles, Integers
from premia_schemas.section import Section

FactorCount = Annotated[int, Field(ge=1, le=20)]
# Of the explained sum of squares. A factor too many drifts for ever among equally poor directions, so the
# tolerance eases tenfold every so many steps.
_TOLERANCE, _STEPS_TO_EASE = 1e-12, 30
# Only so that a singular system has a solution.
_RIDGE = 1e-12


class IpcaOptions(Section):
    factors: Range[FactorCount] = (1, 6)
    """Every number of factors in this range is tried."""
    constant: bool = True
    """Whether a constant is among the instruments, beside the characteristics."""


@cache
def _triangle(size: int) -> tuple[Integers, Integers, Integers]:
    """The rows and columns of an upper triangle, and where among those each cell of a symmetric matrix is."""
    (rows, columns), places = np.triu_indices(size), np.empty((size, size), np.int64)
    places[rows, columns] = places[columns, rows] = np.arange(len(rows))
    return rows, columns, places


class _Point(NamedTuple):
    gamma: Doubles
    f: Doubles
    explained: float
    grams: Doubles


class _Alternation:
    """Alternating least squares on each month's W = Z'Z and q = Z'r. Only W's upper triangle is kept."""

    def __init__(self, window: Design, constant: bool) -> None:
        moments, self._window = window.panel.monthly_moments(), window
        used = window.panel.width + constant
        i, j, _ = _triangle(used)
        places, self._halving = np.ravel_multi_index((i, j), moments.shape[1:]), np.where(i == j, 0.5, 1)
        self._w, self._q = moments.reshape(len(moments), -1).take(places, axis=1), moments[:, :used, -1].copy()
        sizes = np.linalg.eigvalsh(moments.sum(axis=0)[:used, :used])
        self._largest, rank = sizes[-1] / len(moments), int(np.sum(sizes > RANK_TOLERANCE * sizes[-1]))
        self._start = np.linalg.svd(self._q, full_matrices=False).Vh[:rank].T

    def solve(self, factors: int) -> FactorModel:
        if not self._start.size:
            return self._model(np.zeros((len(self._start), 1)), np.zeros((len(self._q), 1)))
        point = self._at(self._start[:, :factors])
        gamma, run = point.gamma, 0
        for step in count(1):
            before, earlier, gamma = point.explained, gamma, self._gamma(point.f)
            # Nesterov's momentum halves the steps. It starts afresh whenever it overshoots.
            point, run = self._at(gamma + run / (run + 3) * (gamma - earlier)), run + 1
            if point.explained < before:
                point, run = self._at(gamma), 1
            if not point.explained - before > _TOLERANCE * 10 ** (step / _STEPS_TO_EASE) * point.explained:
                break
        f = point.f[telling_months(point.grams)]
        for_loadings, for_factors = principal_factors(point.gamma.T @ point.gamma, f, f.shape[1])
        return self._model(point.gamma @ for_loadings, f @ for_factors)

    def _at(self, gamma: Doubles) -> _Point:
        """f = (Γ'WΓ)⁻¹ Γ'q, for every month."""
        (i, j, _), (a, b, places) = _triangle(len(gamma)), _triangle(gamma.shape[1])
        left, right = gamma.T.take(i, axis=1), gamma.T.take(j, axis=1) * self._halving
        grams = self._w @ (left[a] * right[b] + left[b] * right[a]).T + _RIDGE * self._largest * (a == b)
        grams, sums = grams.take(places, axis=1), self._q @ gamma
        f = np.asarray(np.linalg.solve(grams, sums[..., None])[..., 0], np.float64)
        return _Point(gamma, f, float(np.vdot(sums, f)), grams)

    def _gamma(self, f: Doubles) -> Doubles:
        """Solves (Σ ff' ⊗ W) vec Γ = Σ f ⊗ q, where vec stacks columns, and gives the nearest orthonormal matrix."""
        from scipy.linalg import cho_factor, cho_solve

        factors, width = f.shape[1], self._q.shape[1]
        (a, b, _), system = _triangle(factors), np.zeros((factors, width, factors, width))
        # Both ff' and W are symmetric, and Cholesky's method reads half of the system.
        system[b, :, a] = ((f[:, a] * f[:, b]).T @ self._w).take(_triangle(width)[2], axis=1)
        lower = system.reshape(factors * width, -1)
        lower.flat[:: len(lower) + 1] += _RIDGE * lower.diagonal().max()
        cholesky = cho_factor(lower.T, overwrite_a=True, check_finite=False)
        solved = cho_solve(cholesky, (f.T @ self._q).ravel(), check_finite=False)
        parts = np.linalg.svd(solved.reshape(factors, width).T, full_matrices=False)
        return np.asarray(parts.U @ parts.Vh, np.float64)

    def _model(self, gamma: Doubles, f: Doubles) -> FactorModel:
        layer: Any = np.pad(gamma, ((0, self._window.panel.width + 1 - len(gamma)), (0, 0)))
        return FactorModel.from_history([Network([layer[:-1]], [layer[-1]])], None, f, self._window.predictors)


@one_blas_thread()
def _fit(training: Design, validation: Design, options: IpcaOptions, seed: int) -> Tuned:
    alternation = _Alternation(training, options.constant)
    fits = (alternation.solve(factors) for factors in range(options.factors[0], options.factors[1] + 1))
    best = min(fits, key=lambda fit: forecast_error(validation, fit.predict(validation)))
    return Tuned(best, {"factors": len(best.premia)})


@one_blas_thread()
def _refit(window: Design, settings: dict[str, Any], options: IpcaOptions, seed: int) -> FactorModel:
    return _Alternation(window, options.constant).solve(settings["factors"])


IPCA = Model(
    name="ipca",
    description="Latent factors whose loadings are linear in the characteristics.",
    options=IpcaOptions,
    fit=_fit,
    refit=_refit,
    load=FactorModel.from_bytes,
    version=3,
    effort=5,
    bytes_a_value=0.2,
    uses_seed=False,
)
