"""Non-negative weights, fitted on held-out scores."""

from collections.abc import Sequence

import numpy as np

from premia_features.design import Panel
from premia_models.ensembles.contract import Combiner, Rule, Scores, Values
from premia_models.ensembles.weights import apply_weights
from premia_schemas.section import Section


def blend_weights(scores: Scores, target: Values) -> dict[str, float]:
    """The non-negative weights that sum to 1 and have the least squared error: for probabilities, Brier score."""
    from scipy.optimize import nnls

    errors = np.column_stack([target - values for values in scores.values()])
    root = np.linalg.qr(errors / (np.linalg.norm(errors) or 1), mode="r")
    # Pulling the sum towards 1 only scales the constrained solution, so dividing by the sum recovers it.
    weights, _ = nnls(np.vstack([root, np.ones(len(scores))]), np.append(np.zeros(len(root)), 1))
    return dict(zip(scores, (weights / weights.sum()).tolist(), strict=True))


def _learn(members: Sequence[str], forecasts: Scores, rows: Panel, options: Section) -> Rule:
    return {"weights": blend_weights(forecasts, rows.returns)}


BLEND = Combiner(
    "blend",
    "The study's models and the constant, weighted to do best on validation.",
    Section,
    version=1,
    learn=_learn,
    apply=apply_weights,
)
