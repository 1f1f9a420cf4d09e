"""Stacking for classifiers: a ridge logit on the members' held-out scores."""

from dataclasses import dataclass

import numpy as np

from premia_models.ensembles.contract import Scores
from premia_models.ensembles.weights import combine
from premia_schemas.arrays import Doubles


@dataclass(frozen=True)
class ClassifierStack:
    intercept: float
    weights: dict[str, float]
    """In log odds for a unit of each score."""

    def __call__(self, scores: Scores) -> Doubles:
        """Probabilities."""
        return np.exp(-np.logaddexp(0, -self.intercept - combine(self.weights, scores)))


def stack_classifiers(scores: Scores, labels: Doubles, strength: float = 1) -> ClassifierStack:
    """A ridge logit on standardised out-of-fold scores. To stack with the features, pass them as further scores."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    columns = np.column_stack(list(scores.values()))
    scaler = StandardScaler().fit(columns)
    # Lighter rows are a stronger penalty. Its own parameter has another name from scikit-learn 1.10 on.
    logit = LogisticRegression(solver="newton-cholesky")
    logit.fit(scaler.transform(columns), labels, sample_weight=np.full(len(labels), 1 / strength))
    weights = logit.coef_[0] / scaler.scale_
    intercept = float(logit.intercept_[0] - weights @ scaler.mean_)
    return ClassifierStack(intercept, dict(zip(scores, weights.tolist(), strict=True)))
