"""Block coordinate descent on a Gram matrix, for the lasso, the elastic net and the group lasso."""

import numpy as np

from premia_schemas.arrays import Doubles
from premia_schemas.compiled import kernel

# Shares of the largest covariance. Between near twins, such as the ranks of beta and its square, descent
# shifts weight for ever without moving the forecast, so the tolerance eases tenfold every so many sweeps.
_TOLERANCE, _LOOSEST_TOLERANCE = 1e-7, 1e-3
_SWEEPS_TO_EASE = 1000
_MOST_SWEEPS = 200_000


@kernel
def descend(gram: Doubles, covariances: Doubles, bounds: np.ndarray, l1: float, l2: float, beta: Doubles) -> bool:
    """Minimises β'Gβ/2 − b'β + l1 Σ √size ‖β_group‖ + l2 ‖β‖²/2, starting from `beta` and in its place.

    Group g is bounds[g] to bounds[g + 1], and its own block of G must be the identity, which makes each
    step exact. Returns whether it converged.
    """
    unexplained = covariances - gram @ beta
    tolerance, largest = _TOLERANCE, np.abs(covariances).max()
    active, everything = np.ones(len(bounds) - 1, np.bool_), True
    for sweep in range(1, _MOST_SWEEPS):
        if sweep % _SWEEPS_TO_EASE == 0:
            tolerance = min(10 * tolerance, _LOOSEST_TOLERANCE)
        enough, largest_step = tolerance * largest, 0.0
        for group in range(len(active)):
            if not (everything or active[group]):
                continue
            first, end = bounds[group], bounds[group + 1]
            squares = 0.0
            for j in range(first, end):
                squares += (unexplained[j] + beta[j]) ** 2
            kept = max(0.0, 1 - l1 * np.sqrt((end - first) / squares)) / (1 + l2) if squares > 0 else 0.0
            active[group] = kept > 0
            for j in range(first, end):
                step = kept * (unexplained[j] + beta[j]) - beta[j]
                if step != 0:
                    beta[j] += step
                    largest_step = max(largest_step, abs(step))
                    row = gram[j]
                    for k in range(len(beta)):
                        unexplained[k] -= step * row[k]
        if largest_step <= enough and everything:
            return True
        # The groups in use are swept until they settle; then all are, to see whether another should join.
        everything = largest_step <= enough
    return False
