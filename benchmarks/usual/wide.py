"""The fastest dense ways that we know of to fit the penalised models and the forest."""

import lightgbm
import numpy as np
import xgboost
from sklearn.linear_model import LinearRegression, Ridge, enet_path
from sklearn.preprocessing import StandardScaler

from benchmarks.usual.data import Rows
from benchmarks.usual.models import best_slopes

_BOOTSTRAP_SHARE = 0.632


def ols(training: Rows, validation: Rows, options):
    return LinearRegression().fit(*training).predict


def ridge(training: Rows, validation: Rows, options):
    """One fit, at a penalty picked beforehand. premia's side tunes it."""
    scaler = StandardScaler()
    model = Ridge(10 * len(training.y), solver="cholesky", copy_X=False)
    model.fit(scaler.fit_transform(training.z), training.y)
    slopes = (model.coef_ / scaler.scale_).astype(np.float32)
    return lambda z: z @ slopes + (model.intercept_ - scaler.mean_ @ slopes)


def enet(training: Rows, validation: Rows, options):
    """The whole path on a precomputed Gram matrix."""
    scaler = StandardScaler()
    z, y = scaler.fit_transform(training.z), training.y - training.y.mean()
    covariances = z.T @ y
    penalties = np.abs(covariances).max() / len(y) / 0.5 * options.ratio ** np.arange(options.penalties)
    path = enet_path(z, y, l1_ratio=0.5, alphas=penalties, precompute=z.T @ z, Xy=covariances, check_input=False)[1]
    return best_slopes(path / scaler.scale_[:, None], training, validation)


def xgboost_forest(training: Rows, trees: int, depth: int, drawn: int):
    settings = {"max_depth": depth, "colsample_bynode": drawn / training.z.shape[1], "subsample": _BOOTSTRAP_SHARE}
    settings |= {"num_parallel_tree": trees, "eta": 1, "lambda": 0, "max_bin": 64}
    return xgboost.train(settings, xgboost.QuantileDMatrix(*training, max_bin=64), 1).inplace_predict


def lightgbm_forest(training: Rows, trees: int, depth: int, drawn: int):
    settings = {"boosting": "rf", "max_depth": depth, "num_leaves": 2**depth, "max_bin": 63, "verbose": -1}
    settings |= {"bagging_fraction": _BOOTSTRAP_SHARE, "bagging_freq": 1, "bin_construct_sample_cnt": 20_000}
    settings |= {"feature_fraction_bynode": drawn / training.z.shape[1]}
    return lightgbm.train(settings, lightgbm.Dataset(*training), trees).predict
