"""The ensembles that see the predictors too: a stack on scores and data, and a small student of the stack."""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit

from premia_models.classifiers.linear import LOGISTIC
from premia_models.classifiers.newton import coefficient_path, linear_scores
from premia_models.xgboost_library import xgboost
from premia_schemas.arrays import Doubles, Floats

# The members have used the predictors already, so a slope on one must overcome a penalty 100 times a score's.
_PREDICTOR_SCALE = 0.1
TEMPERATURE = 2.0
_STUDENT_TREES = 30
_STUDENT = {"objective": "binary:logistic", "max_depth": 3, "eta": 0.3, "max_bin": 64, "nthread": 1}


def stack_with_predictors(
    known: Mapping[str, Doubles],
    predictors: Floats,
    labels: Doubles,
    new: Mapping[str, Doubles],
    others: Floats,
    ridge: float,
) -> Doubles:
    """The new rows' probabilities, by a ridge logit on out-of-fold log odds and on those rows' predictors."""
    scores = np.column_stack(list(known.values()))
    centre, spread = scores.mean(axis=0), scores.std(axis=0).clip(min=1e-6)

    def columns(log_odds: Mapping[str, Doubles], rows: Floats) -> Floats:
        standard = (np.column_stack(list(log_odds.values())) - centre) / spread
        return np.hstack([standard, _PREDICTOR_SCALE * rows], dtype=np.float32)

    (coefficients,) = coefficient_path(columns(known, predictors), labels, LOGISTIC, [(0, ridge / len(labels))])
    return np.asarray(expit(linear_scores(coefficients, columns(new, others))))


def distilled(teacher: Doubles, predictors: Floats, others: Floats) -> Doubles:
    """The other rows' probabilities, by a logit and a few shallow trees that learn the teacher's log odds.

    Those are divided by a temperature first. Probabilities near 0 or 1 then still tell the student which rows are the
    likelier, and it sees no label.
    """
    softened = expit(teacher / TEMPERATURE)
    (coefficients,) = coefficient_path(predictors, softened, LOGISTIC, [(0, 0.1 / len(softened))])
    taught, asked = (
        xgboost.DMatrix(rows, labels, base_margin=linear_scores(coefficients, rows), nthread=1)
        for rows, labels in ((predictors, softened), (others, None))
    )
    trees = xgboost.train(_STUDENT, taught, _STUDENT_TREES)
    return np.asarray(expit(TEMPERATURE * trees.predict(asked, output_margin=True).astype(np.float64)))
