"""How much each of `mix`'s learners counts, from its record on months that it was not fitted on."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from premia_features.threads import in_threads
from premia_models.mix.window import Forecasts, Window
from premia_schemas.arrays import Doubles

# The linear premia are fitted afterwards, so the learners are judged on what they know beyond those.
_TIMES_FACTOR_VARIANCE = 10
# How far the weights may stray from the prior's: each alone, and all together as a share of their size.
_OWN_DEVIATION, _COMMON_DEVIATION = 0.1, 0.4
_YEAR = 12


def learner_weights(window: Window, learners: Sequence[Forecasts], prior: Doubles) -> Doubles:
    """The non-negative w with the highest posterior density, around `prior`.

    With V the noise's covariance, month t gives g_t = H_t' V⁻¹ y_t and G_t = F_t' V⁻¹ F_t. H holds the held-out
    forecasts, and F those of the folds' mean, which has their signal and less of their noise. The likelihood has the
    precision ΣG_t / φ and the score Σg_t / φ, where φ comes from how much the months, or the years, disagree.
    """
    from scipy.optimize import nnls

    if len(window.folds) == 1:
        return np.zeros(len(prior))
    noise, panel = window.noise_times(_TIMES_FACTOR_VARIANCE), window.design.panel
    averaged = np.array([learner.averaged for learner in learners])
    series = (window.design.target, *averaged)
    target, *filtered = in_threads(lambda values: panel.weighted(noise.filtered(np.asarray(values, float))), series)

    def sums(rows: slice) -> Doubles:
        earnings = [learner.held_out[rows] @ target[rows] for learner in learners]
        return np.vstack([earnings, averaged[:, rows] @ np.array([values[rows] for values in filtered]).T])

    by_month = np.array([sums(slice(*bounds)) for bounds in pairwise(panel.starts)])
    scores, grams = by_month[:, 0], by_month[:, 1:]
    earned, bet = scores @ prior, grams @ prior @ prior
    if bet.sum() <= 1e-12:
        return np.zeros(len(prior))
    surprises = earned - bet * earned.sum() / bet.sum()
    by_year = np.add.reduceat(surprises, np.arange(0, len(surprises), _YEAR))
    dispersion = max(surprises @ surprises, by_year @ by_year, noise.residual_variance * bet.sum()) / bet.sum()
    belief = np.linalg.inv(_OWN_DEVIATION**2 * np.eye(len(prior)) + _COMMON_DEVIATION**2 * np.outer(prior, prior))
    root = np.linalg.cholesky(grams.sum(axis=0) / dispersion + belief)
    weights: Doubles = nnls(root.T, np.linalg.solve(root, scores.sum(axis=0) / dispersion + belief @ prior))[0]
    return weights
