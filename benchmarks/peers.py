"""Three plain scripts that a researcher would write in place of premia: ridge, XGBoost, and XGBoost on ranks.

Each is tuned on the validation years and fitted again on all the years before the test year.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import xgboost

from premia_schemas.arrays import Doubles, Floats, Integers, Mask

_PENALTIES = 10.0 ** np.arange(-4, 3)
_DEPTHS = (2, 4)
_MOST_TREES, _PATIENCE = 500, 30
_BOOSTING = {
    "eta": 0.05,
    "subsample": 0.7,
    "colsample_bytree": 0.7,
    "min_child_weight": 200,
    "max_bin": 64,
    "base_score": 0,
}


@dataclass(frozen=True)
class Rows:
    """Stock-months, with the features ranked on -1..1."""

    features: Floats
    year: Integers
    demeaned: Doubles
    """Returns less their month's mean."""
    ranks: Doubles
    """Of the returns within their month, on -1..1."""


def _ridge(rows: Rows, training: Mask, validation: Mask, test: Mask) -> Doubles:
    def slopes(window: Mask, penalty: float) -> Doubles:
        x = rows.features[window].astype(float)
        return np.linalg.solve(x.T @ x / len(x) + penalty * np.eye(x.shape[1]), x.T @ rows.demeaned[window] / len(x))

    def error(penalty: float) -> float:
        return float(np.var(rows.demeaned[validation] - rows.features[validation] @ slopes(training, penalty)))

    return rows.features[test] @ slopes(training | validation, min(_PENALTIES, key=error))


def _boosted(x: Floats, target: Doubles, training: Mask, validation: Mask) -> tuple[xgboost.Booster, xgboost.Booster]:
    """The booster that validation chose, and one with its settings on both windows."""
    matrix = xgboost.QuantileDMatrix(x[training], target[training], max_bin=64)
    held_out = [(xgboost.QuantileDMatrix(x[validation], target[validation], ref=matrix, max_bin=64), "validation")]
    tried = {
        depth: xgboost.train(
            _BOOSTING | {"max_depth": depth},
            matrix,
            _MOST_TREES,
            evals=held_out,
            early_stopping_rounds=_PATIENCE,
            verbose_eval=False,
        )
        for depth in _DEPTHS
    }
    depth = min(tried, key=lambda depth: tried[depth].best_score)
    trees, both = tried[depth].best_iteration + 1, training | validation
    whole = xgboost.QuantileDMatrix(x[both], target[both], max_bin=64)
    return tried[depth][:trees], xgboost.train(_BOOSTING | {"max_depth": depth}, whole, trees)


def _xgboost(rows: Rows, training: Mask, validation: Mask, test: Mask) -> Doubles:
    _, refitted = _boosted(rows.features, rows.demeaned, training, validation)
    return np.asarray(refitted.inplace_predict(rows.features[test]), float)


def _xgboost_on_ranks(rows: Rows, training: Mask, validation: Mask, test: Mask) -> Doubles:
    """In return units, by the slope of the validation years' returns on its forecasts."""
    tuned, refitted = _boosted(rows.features, rows.ranks, training, validation)
    held_out = np.asarray(tuned.inplace_predict(rows.features[validation]), float)
    # Kept above zero, so that one bad window does not turn the ranking over.
    slope = max(float(held_out @ rows.demeaned[validation]) / max(float(held_out @ held_out), 1e-30), 1e-3)
    return slope * np.asarray(refitted.inplace_predict(rows.features[test]), float)


PEERS: dict[str, Callable[[Rows, Mask, Mask, Mask], Doubles]] = {
    "ridge": _ridge,
    "XGBoost": _xgboost,
    "XGBoost on ranks": _xgboost_on_ranks,
}


def peer_forecasts(peer: str, rows: Rows, first_test_year: int, validation_years: int) -> Doubles:
    """For the rows from `first_test_year` on, which must be in order of time."""
    return np.concatenate(
        [
            PEERS[peer](rows, rows.year < start, (rows.year >= start) & (rows.year < year), rows.year == year)
            for year in range(first_test_year, rows.year.max() + 1)
            for start in [year - validation_years]
        ]
    )
