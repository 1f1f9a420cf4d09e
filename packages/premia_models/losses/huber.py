"""Where Huber's loss turns from squared to absolute."""

import numpy as np

from premia_features.design import Design
from premia_models.contract import Influence

_QUANTILE = 0.999


def huber_threshold(training: Design) -> float:
    """From the constant forecast's residuals: a model explains too little of returns to move their tail."""
    return float(np.quantile(np.abs(training.target - training.target.mean()), _QUANTILE))


def huber_influence(training: Design) -> Influence:
    """Huber's own loss clips the errors. XGBoost has only a smooth likeness of it."""
    threshold = huber_threshold(training)
    return lambda errors: errors.clip(-threshold, threshold)
