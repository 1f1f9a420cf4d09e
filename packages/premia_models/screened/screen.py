"""Finds the few characteristics that are worth a flexible model, in one pass over all the rows."""

import numpy as np
from numpy.typing import NDArray

from premia_features.threads import in_threads
from premia_models.losses.factor_noise import FactorNoise
from premia_schemas.arrays import Doubles, Floats, Integers

_TWINS = 0.95


def screen(noise: FactorNoise, fewest: int, most: int) -> Integers:
    """The characteristics that score above zero, strongest first: no fewer than `fewest` and no more than `most`,
    and none that correlates above 0.95 with a stronger one."""
    scores, _ = screen_scores(noise)
    gram = noise.grams.sum(axis=0)
    gram = gram[:-1, :-1] - np.outer(gram[-1, :-1], gram[-1, :-1]) / gram[-1, -1]
    twins = np.square(gram) > _TWINS**2 * np.outer(gram.diagonal(), gram.diagonal())
    kept: list[int] = []
    for column in np.argsort(-scores, kind="stable"):
        if len(kept) < (most if scores[column] > 0 else fewest) and not twins[column, kept].any():
            kept.append(column)
    return np.array(kept, np.int64)


def screen_scores(noise: FactorNoise) -> tuple[Doubles, Doubles]:
    """Each characteristic's score, and its scores with each macro variable, one row a variable.

    A term g is tested by s_t = Σ_i g_it e_it, with e the filtered returns and months as the observations:
    χ² = (Σ_t s_t)² / Σ_t s_t². The terms of characteristic c are of two families: its shapes c, c² − 1/3 and
    c³ − 0.6c, each alone and times each centred macro variable; and its products with the other characteristics.
    Its score is its largest χ² − 2 ln m, where m counts the family's tests over all characteristics: 2 ln m is about
    the largest χ² that luck gives.
    """
    design, panel = noise.design, noise.design.panel
    errors = panel.weighted(noise.filtered(design.target - design.target_mean)).astype(np.float32)

    def sums(month: int) -> Floats:
        rows = slice(panel.starts[month], panel.starts[month + 1])
        c, e = panel.characteristics[rows], errors[rows]
        weighted = c * e[:, None]
        products, slope, cube = weighted.T @ c, e @ c, np.einsum("ij,ij,ij->j", weighted, c, c)
        # Legendre's polynomials, which are uncorrelated on ranks.
        return np.vstack([slope, products.diagonal() - e.sum() / 3, cube - 0.6 * slope, products])

    by_month = np.stack(in_threads(sums, range(len(design.state))))
    state = design.state - np.append(0, design.state[:, 1:].mean(axis=0))
    shapes = _chi_squared(by_month[:, :3, None] * state[:, None, :, None])
    pairs = _chi_squared(by_month[:, 3:]) * (1 - np.eye(panel.width))
    shapes, pairs = (tests - 2 * np.log(tests.size) for tests in (shapes, pairs))
    return np.maximum(shapes.max(axis=(0, 1)), pairs.max(axis=0)), shapes[:, 1:].max(axis=0)


def _chi_squared(by_month: NDArray[np.floating]) -> Doubles:
    squares = np.square(by_month, dtype=float).sum(axis=0)
    statistics: Doubles = by_month.sum(axis=0, dtype=float) ** 2 / squares.clip(min=1e-300)
    return statistics
