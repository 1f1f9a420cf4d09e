"""Logit, lasso and elastic-net logit, and the linear support-vector classifier."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import expit

from premia_models.classifiers.contract import Classifier, log_loss
from premia_models.classifiers.newton import MarginLoss, coefficient_path, linear_scores
from premia_schemas.arrays import Doubles, Floats

# Of the penalty that leaves only the constant.
_PENALTY_SHARES = np.geomspace(0.9, 1e-3, 12)
_SVC_PENALTIES = np.geomspace(10, 1e-4, 6)


def _logistic_derivatives(labels: Doubles, scores: Doubles) -> tuple[Doubles, Doubles]:
    chances = expit(scores)
    return chances - labels, chances * (1 - chances)


def _hinge_parts(labels: Doubles, scores: Doubles) -> tuple[Doubles, Doubles]:
    """Each class weighs the same in all. Otherwise, with a rare label, saying no to every row would win."""
    share = labels.mean()
    return np.where(labels == 1, 0.5 / share, 0.5 / (1 - share)), np.maximum(0, 1 - (2 * labels - 1) * scores)


def _hinge(labels: Doubles, scores: Doubles) -> float:
    weights, shortfalls = _hinge_parts(labels, scores)
    return float(np.mean(weights * shortfalls**2))


def _hinge_derivatives(labels: Doubles, scores: Doubles) -> tuple[Doubles, Doubles]:
    weights, shortfalls = _hinge_parts(labels, scores)
    return -2 * weights * shortfalls * (2 * labels - 1), 2 * weights * (shortfalls > 0)


LOGISTIC = MarginLoss(log_loss, _logistic_derivatives)
SQUARED_HINGE = MarginLoss(_hinge, _hinge_derivatives)


def _logit(predictors: Floats, labels: Doubles, others: Floats, seed: int) -> Iterator[Doubles]:
    """The slight ridge of scikit-learn's C = 1, without which classes that a line separates have no optimum."""
    for coefficients in coefficient_path(predictors, labels, LOGISTIC, [(0, 1 / len(labels))]):
        yield linear_scores(coefficients, others)


def _sparse_logit(mix: float, predictors: Floats, labels: Doubles, others: Floats, seed: int) -> Iterator[Doubles]:
    largest = float(np.abs((labels - labels.mean()).astype(np.float32) @ predictors).max()) / len(labels)
    penalties = [(l1, l1 * (1 - mix) / mix) for l1 in largest * _PENALTY_SHARES]
    for coefficients in coefficient_path(predictors, labels, LOGISTIC, penalties):
        yield linear_scores(coefficients, others)


def _svc(predictors: Floats, labels: Doubles, others: Floats, seed: int) -> Iterator[Doubles]:
    for coefficients in coefficient_path(predictors, labels, SQUARED_HINGE, [(0, l2) for l2 in _SVC_PENALTIES]):
        yield linear_scores(coefficients, others)


LOGIT = Classifier("logit", _logit, log_loss)
LASSO = Classifier("lasso", partial(_sparse_logit, 1.0), log_loss)
ENET = Classifier("enet", partial(_sparse_logit, 0.5), log_loss)
SVC = Classifier("svc", _svc, _hinge, gives_log_odds=False)
