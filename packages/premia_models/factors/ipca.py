"""Instrumented principal components (Kelly, Pruitt and Su 2019): r = ZΓf + e, fitted on the monthly moments."""

from itertools import count
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from premia_features.design import Design
from premia_features.threads import one_blas_thread
from premia_models.contract import Model, Range, Tuned
from premia_models.factors.forecaster import FactorModel, principal_factors
from premia_models.linear.moments import RANK_TOLERANCE
from premia_models.networks.forecaster import Network
from premia_models.tuning.errors import forecast_error
from premia_schemas.arrays import Doubles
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


class _Alternation:
    """Alternating least squares on each month's W = Z'Z and q = Z'r. Only W's upper triangle is kept."""

    def __init__(self, window: Design, constant: bool) -> None:
        moments, self._window = window.panel.monthly_moments(), window
        used = window.panel.width + constant
        self._upper = np.triu_indices(used)
        places = np.ravel_multi_index(self._upper, moments.shape[1:])
        self._w, self._q = moments.reshape(len(moments), -1).take(places, axis=1), moments[:, :used, -1].copy()
        sizes = np.linalg.eigvalsh(moments.sum(axis=0)[:used, :used])
        self._largest, rank = sizes[-1] / len(moments), int(np.sum(sizes > RANK_TOLERANCE * sizes[-1]))
        self._start = np.linalg.svd(self._q, full_matrices=False).Vh[:rank].T

    def solve(self, factors: int) -> FactorModel:
        gamma, explained = self._start[:, :factors], 0.0
        if not gamma.size:
            return self._model(np.zeros((len(gamma), 1)), np.zeros((len(self._q), 1)))
        for step in count():
            f, before = self._factors(gamma), explained
            explained = float(np.sum(self._q @ gamma * f))
            if not explained - before > _TOLERANCE * 10 ** (step / _STEPS_TO_EASE) * explained:
                break
            gamma = np.linalg.qr(self._gamma(f)).Q
        for_loadings, for_factors = principal_factors(gamma.T @ gamma, f, gamma.shape[1])
        return self._model(gamma @ for_loadings, f @ for_factors)

    def _factors(self, gamma: Doubles) -> Doubles:
        """f = (Γ'WΓ)⁻¹ Γ'q, for every month."""
        (i, j), (a, b) = self._upper, np.triu_indices(gamma.shape[1])
        left, right = gamma.T.take(i, axis=1), gamma.T.take(j, axis=1) * np.where(i == j, 0.5, 1)
        grams = np.empty((len(self._q), gamma.shape[1], gamma.shape[1]))
        grams[:, a, b] = grams[:, b, a] = self._w @ (left[a] * right[b] + left[b] * right[a]).T
        grams += _RIDGE * self._largest * np.eye(gamma.shape[1])
        return np.asarray(np.linalg.solve(grams, (self._q @ gamma)[..., None])[..., 0], np.float64)

    def _gamma(self, f: Doubles) -> Doubles:
        """Solves (Σ ff' ⊗ W) vec Γ = Σ f ⊗ q, where vec stacks columns. Both ff' and W are symmetric."""
        from scipy.linalg import cho_factor, cho_solve

        factors, width = f.shape[1], self._q.shape[1]
        system, block = np.zeros((factors, width, factors, width)), np.empty((width, width))
        left, right = np.tril_indices(factors)
        for a, b, sums in zip(left, right, (f[:, left] * f[:, right]).T @ self._w, strict=True):
            block[self._upper] = block.T[self._upper] = sums
            system[a, :, b] = block
        lower = system.reshape(factors * width, -1)
        lower[np.diag_indices_from(lower)] += _RIDGE * lower.diagonal().max()
        solved: Doubles = cho_solve(cho_factor(lower.T, overwrite_a=True), (f.T @ self._q).ravel())
        return solved.reshape(factors, width).T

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
    version=1,
    effort=5,
    bytes_a_value=0.2,
    uses_seed=False,
)
