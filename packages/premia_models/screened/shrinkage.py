"""Linear premia on every predictor, each shrunk by how well the months agree on it."""

import numpy as np

from premia_models.linear.forecaster import Linear
from premia_models.losses.factor_noise import FactorNoise, exposures
from premia_schemas.arrays import Doubles, Integers, Mask
from premia_schemas.compiled import kernel

# A premium's prior variance, as a share of its characteristic's monthly variance: its squared Sharpe ratio.
_PRIOR_SCALES = np.array([0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1])
_RISKY = 0.5
_SWEEPS = 100
_YEAR = 12


def shrunk_premia(noise: FactorNoise, errors: Doubles, by_risk: bool = False, only: Mask | bool = True) -> Linear:
    """The posterior mean of b in errors_t = Z_t b + [C_t, 1] f_t + ε_t, where Z has no dummies.

    A month's noise has the covariance V_t = [C_t, 1] Λ [C_t, 1]' + σ²I, so the likelihood has the precision
    Σ Z_t' V_t⁻¹ Z_t / h and the score Σ Z_t' V_t⁻¹ errors_t / h, where h is `_overlap`. With the macro variables
    standardised, the prior of a slope on characteristic j is Σ_k π_k N(0, s_k Λ_j). The s_k are `_PRIOR_SCALES`, and π
    is learnt from all the slopes (empirical Bayes). With `by_risk`, the characteristics whose Λ_j is near the mean or
    above have a π of their own, since premia go with risk. Characteristics outside `only` get no slope.
    """
    design, grams = noise.design, noise.grams
    sums = exposures(design, errors - design.mean(errors))
    returns = noise.factor_returns(sums)
    variance = noise.residual_variance * _overlap(returns[:, :-1])
    # With K = (G + σ²/Λ)⁻¹, filtering turns a month's Gram matrix G into G - G K G = G K σ²/Λ.
    ridge = noise.residual_variance / noise.variances
    weighted_grams, weighted_sums = (grams @ noise.inverses * ridge)[:, :-1, :-1], (returns * ridge)[:, :-1]
    # Centred, so that a premium and its swings with the macro state are judged apart.
    means, deviations = design.state[:, 1:].mean(axis=0, dtype=float), design.state[:, 1:].std(axis=0, dtype=float)
    to_standard = np.diag(np.append(1, 1 / np.where(deviations > 1e-6, deviations, np.inf)))
    to_standard[0, 1:] = -means * to_standard.diagonal()[1:]
    state, size = design.state @ to_standard, design.interactions
    gram = np.tensordot(state[:, :, None] * state[:, None], weighted_grams, (0, 0)).transpose(0, 2, 1, 3)
    is_risky = by_risk & (noise.variances[:-1] > _RISKY * noise.variances[:-1].mean())
    slopes = _posterior_means(
        gram.reshape(size, size) / variance,
        (state.T @ weighted_sums).ravel() / variance,
        np.outer(np.tile(noise.variances[:-1] * only, state.shape[1]), _PRIOR_SCALES),
        np.tile(is_risky, state.shape[1]).astype(np.int64),
    )
    slopes = to_standard @ slopes.reshape(state.shape[1], -1)
    fitted_mean = np.vdot(design.state @ slopes, grams[:, -1, :-1]) / len(design)
    return Linear(float(design.mean(errors) - fitted_mean), np.append(slopes, np.zeros(len(design.industries))))


def _overlap(returns: Doubles) -> float:
    """How many months it takes to learn as much as from one independent month. Annual returns overlap.

    The median over the characteristics' returns f of var(sum of 12 neighbouring f) / (12 var f), and at least 1.
    """
    if len(returns) < 4 * _YEAR:
        return 1.0
    centred = returns - returns.mean(axis=0)
    by_year = np.lib.stride_tricks.sliding_window_view(centred, _YEAR, axis=0).sum(axis=2)
    return max(1.0, float(np.median(by_year.var(axis=0) / (_YEAR * centred.var(axis=0)).clip(min=1e-300))))


@kernel
def _posterior_means(gram: Doubles, moment: Doubles, prior_variances: Doubles, groups: Integers) -> Doubles:
    """Mean-field variational Bayes, one slope at a time. Each slope's prior is a mixture of normals with its
    row's variances, and the mixture's weights are learnt from all the slopes of its group, 0 or 1."""
    slopes, scales = np.zeros(len(moment)), prior_variances.shape[1]
    pseudo_counts = np.full((2, scales), 0.25 / (scales - 1))
    pseudo_counts[:, 0] = 0.25
    counts = pseudo_counts
    for _ in range(_SWEEPS):
        log_weights, counts = np.log(counts), pseudo_counts.copy()
        for k in range(len(moment)):
            score = moment[k] - np.sum(gram[k] * slopes) + gram[k, k] * slopes[k]
            variances = prior_variances[k] / (1 + gram[k, k] * prior_variances[k])
            evidence = (
                log_weights[groups[k]] + (score * score * variances - np.log1p(gram[k, k] * prior_variances[k])) / 2
            )
            chances = np.exp(evidence - evidence.max())
            chances /= chances.sum()
            slopes[k] = score * np.sum(chances * variances)
            counts[groups[k]] += chances
    return slopes
