"""Non-negative weights, fitted on held-out scores."""

from collections.abc import Sequence

import numpy as np

from premia_features.design import Design, PanelArrays
from premia_features.macro_scaling import MacroScaler
from premia_models.ensembles.contract import Combiner, Rule, Scores
from premia_models.ensembles.weights import apply_weights
from premia_models.losses.factor_noise import FactorNoise
from premia_schemas.arrays import Doubles
from premia_schemas.section import Section

# The weight of the plain squared error beside the filtered one. Alone, that would overlook a wrong bet on a
# volatile characteristic.
_PLAIN_SHARE = 0.1


def blend_weights(scores: Scores, target: Doubles) -> dict[str, float]:
    """The non-negative weights that sum to 1 and have the least squared error: for probabilities, Brier score."""
    errors = np.array([target - values for values in scores.values()])
    return dict(zip(scores, _least_on_simplex(errors @ errors.T), strict=True))


def _learn(members: Sequence[str], forecasts: Scores, rows: PanelArrays, options: Section) -> Rule:
    """A few months' common moves would decide plain least squares, so they are mostly filtered out."""
    noise = FactorNoise.of(Design(rows, MacroScaler.of(rows.macro, "none")))
    errors = np.array([rows.returns - values for values in forecasts.values()])
    products = np.array([errors @ (noise.filtered(own) + _PLAIN_SHARE * own) for own in errors])
    return {"weights": dict(zip(forecasts, _least_on_simplex(products), strict=True))}


def _least_on_simplex(products: Doubles) -> list[float]:
    """The non-negative w that sum to 1 and minimise w' products w."""
    from scipy.optimize import nnls

    variances, directions = np.linalg.eigh((products + products.T) / (np.trace(products) or 1))
    root = np.sqrt(variances.clip(min=0))[:, None] * directions.T
    # Pulling the sum towards 1 only scales the constrained solution, so dividing by the sum recovers it.
    weights, _ = nnls(np.vstack([root, np.ones(len(root))]), np.append(np.zeros(len(root)), 1))
    return list(map(float, weights / weights.sum()))


BLEND = Combiner(
    "blend",
    "The study's models and the constant, weighted to do best on validation.",
    Section,
    version=2,
    learn=_learn,
    apply=apply_weights,
)
