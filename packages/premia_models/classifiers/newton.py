"""Minimises a penalised loss of a linear score by Newton steps, each on one weighted Gram matrix."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from premia_schemas.arrays import Doubles, Floats
from premia_schemas.compiled import kernel
from premia_schemas.errors import FitError

_TOLERANCE = 1e-5
_MOST_STEPS, _MOST_HALVINGS, _MOST_SWEEPS = 200, 30, 1000
_LEAST_CURVATURE = 1e-10


@dataclass(frozen=True)
class MarginLoss:
    mean: Callable[[Doubles, Doubles], float]
    derivatives: Callable[[Doubles, Doubles], tuple[Doubles, Doubles]]
    """Each row's slope and curvature, at its label and score."""


def coefficient_path(
    predictors: Floats, labels: Doubles, loss: MarginLoss, penalties: Iterable[tuple[float, float]]
) -> Iterator[Doubles]:
    """For each (l1, l2), the constant and then β that minimise mean loss + l1 ‖β‖₁ + l2 ‖β‖² / 2."""
    coefficients, scores = np.zeros(1 + predictors.shape[1]), np.zeros(len(labels))
    for l1, l2 in penalties:

        def cost(at: Doubles, its_scores: Doubles, l1: float = l1, l2: float = l2) -> float:
            return float(loss.mean(labels, its_scores) + l1 * np.abs(at[1:]).sum() + l2 * (at[1:] @ at[1:]) / 2)

        reached = cost(coefficients, scores)
        for _ in range(_MOST_STEPS):
            step = _newton_step(predictors, *loss.derivatives(labels, scores), coefficients, l1, l2)
            moves, before = linear_scores(step, predictors), reached
            for length in 0.5 ** np.arange(_MOST_HALVINGS):
                tried = coefficients + length * step, scores + length * moves
                if (lower := cost(*tried)) < before:
                    (coefficients, scores), reached = tried, lower
                    break
            if before - reached <= _TOLERANCE * before:
                break
        else:
            raise FitError(f"A linear classifier did not converge in {_MOST_STEPS} steps.")
        yield coefficients


def linear_scores(coefficients: Doubles, predictors: Floats) -> Doubles:
    scores: Doubles = (predictors @ coefficients[1:].astype(np.float32)).astype(np.float64) + coefficients[0]
    return scores


def _newton_step(
    predictors: Floats, slopes: Doubles, curvatures: Doubles, coefficients: Doubles, l1: float, l2: float
) -> Doubles:
    rows, beta = len(slopes), coefficients[1:]
    curvatures = np.maximum(curvatures, _LEAST_CURVATURE)
    # Centring on the weighted means takes the constant out of the problem.
    means = (curvatures / curvatures.sum()).astype(np.float32) @ predictors
    weighted = predictors - means
    weighted *= np.sqrt(curvatures, dtype=np.float32)[:, None]
    gram = (weighted.T @ weighted).astype(np.float64) / rows
    gradient = (slopes.astype(np.float32) @ predictors - means * slopes.sum()) / rows + l2 * beta
    # Twin columns make the matrix singular, and rounding can make it indefinite. This changes no optimum.
    gram += np.diag(1e-5 * gram.diagonal() + _LEAST_CURVATURE + l2)
    step = _lasso_step(gram, gradient, l1, beta) if l1 else np.linalg.solve(gram, -gradient)
    return np.append(-slopes.sum() / curvatures.sum() - means @ step, step)


@kernel
def _lasso_step(gram: Doubles, gradient: Doubles, l1: float, start: Doubles) -> Doubles:
    """Coordinate descent. The return models' `descend` needs a unit diagonal, which weights would not leave."""
    beta, unexplained = start.copy(), -gradient
    for _ in range(_MOST_SWEEPS):
        largest = 0.0
        for j in range(len(beta)):
            pull = unexplained[j] + gram[j, j] * beta[j]
            step = np.sign(pull) * max(abs(pull) - l1, 0.0) / gram[j, j] - beta[j]
            if step != 0:
                beta[j] += step
                largest = max(largest, abs(step) * gram[j, j])
                for k in range(len(beta)):
                    unexplained[k] -= step * gram[j, k]
        if largest <= 1e-4 * l1:
            break
    return beta - start
