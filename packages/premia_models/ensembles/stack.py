"""Stacking: a ridge regression on the members' validation forecasts."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from premia_features.design import PanelArrays
from premia_models.ensembles.contract import Combiner, Rule, Scores
from premia_models.ensembles.weights import combine
from premia_schemas.arrays import Doubles
from premia_schemas.result_tables import CONSTANT_MODEL
from premia_schemas.section import Section

_FOLDS = 5
# Relative to the regressors' sums of squares, from the plain average down to nearly least squares.
_PENALTIES = np.geomspace(1e3, 1e-2, 21)


class StackOptions(Section):
    features: bool = False
    """Whether the second-level model also sees the characteristics."""


def _cross_validated_ridge(moments: Doubles, members: int, rows: int) -> tuple[Doubles, float]:
    """Coefficients and penalty, from each month's A'A with A = [regressors, target]. Folds are runs of months."""
    folds = [fold.sum(axis=0) for fold in np.array_split(moments, min(_FOLDS, len(moments)))]
    total = moments.sum(axis=0)
    # The least penalty: a prior that a weight lies within about 1 of its equal share. It binds if all are nearly flat.
    least = total[-1, -1] / rows * (np.arange(len(total) - 1) < members)

    def solve(sums: Doubles, penalty: float) -> Doubles:
        gram, scales = sums[:-1, :-1], sums.diagonal()[:-1].copy()
        # Members share one scale. On its own, a nearly flat one could be magnified many times, and then come to life.
        scales[:members] = scales[:members].sum() / max(1, members)
        return np.linalg.solve(gram + np.diag(np.maximum(least, penalty * np.where(scales, scales, 1))), sums[:-1, -1])

    def held_out_error(penalty: float) -> float:
        residuals = (np.append(-solve(total - fold, penalty), 1) for fold in folds)
        return sum(float(residual @ fold @ residual) for residual, fold in zip(residuals, folds, strict=True))

    penalty = min(_PENALTIES.tolist(), key=held_out_error)
    return solve(total, penalty), penalty


def _learn(members: Sequence[str], forecasts: Scores, rows: PanelArrays, options: StackOptions) -> Rule:
    """Forecast = constant + Σ w (member - constant), with each w shrunk towards an equal share."""
    models = [member for member in forecasts if member != CONSTANT_MODEL]
    equal, moments = np.full(len(models), 1 / max(1, len(models))), []
    for start, end in pairwise(rows.starts.tolist()):
        views = np.array([forecasts[model][start:end] for model in models]).reshape(len(models), end - start).T
        views = views - forecasts[CONSTANT_MODEL][start:end, None]
        # The market's move is noise that all of a month's rows share, and it would swamp what tells members apart.
        returns = rows.returns[start:end] - rows.returns[start:end].mean()
        features = [rows.characteristics[start:end]] if options.features else []
        augmented = np.column_stack([views, *features, returns - views @ equal])
        moments.append(augmented.T @ augmented)
    coefficients, penalty = _cross_validated_ridge(np.array(moments), len(models), len(rows.returns))
    shares = equal + coefficients[: len(models)]
    weights = {CONSTANT_MODEL: float(1 - shares.sum()), **dict(zip(models, shares.tolist(), strict=True))}
    slopes = {"slopes": coefficients[len(models) :].tolist()} if options.features else {}
    return {"weights": weights, "penalty": penalty, **slopes}


def _apply(rule: Rule, forecasts: Scores, rows: PanelArrays) -> Doubles:
    combined = combine(rule["weights"], forecasts)
    return combined + rows.characteristics @ np.array(rule["slopes"]) if "slopes" in rule else combined


STACK = Combiner(
    "stack",
    "A ridge regression on the models' validation forecasts, shrunk towards their plain average.",
    StackOptions,
    version=3,
    learn=_learn,
    apply=_apply,
)
