"""Lewellen's (2015) forecast: the mean slopes of past months' cross-sectional regressions."""

from typing import Any

import numpy as np
from pydantic import Field, PositiveInt

from premia_features.design import Design
from premia_features.design.regressions import within_month
from premia_features.threads import one_blas_thread
from premia_models.contract import Model, Tuned
from premia_models.linear.forecaster import Linear
from premia_schemas.arrays import Doubles
from premia_schemas.section import Section

# Belsley, Kuh and Welsch's condition index for harmful collinearity.
_CONDITION_LIMIT = 30


class FamaMacbethOptions(Section):
    months: tuple[PositiveInt, ...] = Field((120, 360), min_length=1)
    """Each of these is tried: how many of the latest months' slopes are averaged. Lewellen's is 120."""


@one_blas_thread()
def _monthly_slopes(centred: Doubles) -> Doubles:
    """Least squares, with no slope along a mix of the characteristics that hardly varies in the month.

    The ranks of beta and its square may differ for a single stock. Their huge slopes would then swamp the mean.
    """
    variances = centred.diagonal(axis1=1, axis2=2)[:, :-1, None]
    scale = np.where(variances > 0, variances, np.inf) ** -0.5
    inverse = np.linalg.pinv(centred[:, :-1, :-1] * scale * scale.mT, rtol=_CONDITION_LIMIT**-2, hermitian=True)
    slopes: Doubles = (scale * (inverse @ (scale * centred[:, :-1, -1:])))[..., 0]
    return slopes


def _averaged(window: Design, months: int) -> Linear:
    panel = window.panel
    stocks = np.diff(panel.starts)
    # A month with no more stocks than slopes is fitted exactly, noise and all, so it counts only if all are like it.
    enough = stocks > panel.width + 1
    used = np.flatnonzero(enough | ~enough.any())[-months:]
    moments = panel.monthly_moments()[used]
    centred = within_month(moments)
    slopes = _monthly_slopes(centred)
    means = moments[:, -2] / moments[:, -2, -2:-1]
    # A characteristic has no slope in a month when nobody has it.
    varies = centred.diagonal(axis1=1, axis2=2)[:, :-1] > 0
    average = slopes.sum(axis=0) / varies.sum(axis=0).clip(min=1)
    intercepts = (
        means[:, -1] - window.target_shift[used] - (means[:, :-2] * np.where(varies, slopes, average)).sum(axis=1)
    )
    return Linear(float(intercepts.mean()), np.pad(average, (0, window.predictors - panel.width)))


def _fit(training: Design, validation: Design, options: FamaMacbethOptions, seed: int) -> Tuned:
    fits = {months: _averaged(training, months) for months in sorted(options.months)}
    best = min(fits, key=lambda months: validation.mean_squared_error(fits[months].predict(validation)))
    return Tuned(fits[best], {"months": best})


def _refit(window: Design, settings: dict[str, Any], options: FamaMacbethOptions, seed: int) -> Linear:
    return _averaged(window, settings["months"])


FAMA_MACBETH = Model(
    name="fama_macbeth",
    description="The mean slopes of monthly regressions on the characteristics.",
    options=FamaMacbethOptions,
    fit=_fit,
    refit=_refit,
    load=Linear.from_bytes,
    version=2,
    effort=1,
    bytes_a_value=0.1,
    uses_seed=False,
    level="linear",
)
