"""XGBoost as a classifier. Its path is the number of trees."""

from collections.abc import Iterator

import numpy as np

from premia_models.classifiers.contract import Classifier, log_loss
from premia_models.xgboost_library import xgboost
from premia_schemas.arrays import Doubles, Floats

_TREES_A_STEP, _MOST_TREES = 10, 500
_BINS = 64
_SETTINGS = {
    "objective": "binary:logistic",
    "max_depth": 4,
    "eta": 0.1,
    "subsample": 0.8,
    "colsample_bytree": 0.7,
    "lambda": 5,
    "max_bin": _BINS,
    "nthread": 1,
}


def _path(predictors: Floats, labels: Doubles, others: Floats, seed: int) -> Iterator[Doubles]:
    training = xgboost.QuantileDMatrix(predictors, labels, max_bin=_BINS, nthread=1)
    scored = xgboost.DMatrix(others, nthread=1)
    # Predictions for a cached matrix take in only the trees added since the last.
    trees = xgboost.Booster(_SETTINGS | {"seed": seed, "seed_per_iteration": True}, [training, scored])
    for tree in range(_MOST_TREES):
        trees.update(training, tree)
        if (tree + 1) % _TREES_A_STEP == 0:
            yield trees.predict(scored, output_margin=True).astype(np.float64)


XGB = Classifier("xgb", _path, log_loss)
