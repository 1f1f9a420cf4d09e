"""premia's models as classes with scikit-learn's `fit`, `predict` and `get_params`: `PLS`, `Lasso`, `RF` and so on.

`dir(premia.models)` lists them, and `help` on one gives its options.
"""

from premia_study.estimators import ESTIMATORS, Estimator

__all__ = list(ESTIMATORS)


def __getattr__(name: str) -> type[Estimator]:
    if name not in ESTIMATORS:
        raise AttributeError(f"premia.models has no {name}. Choose from {', '.join(ESTIMATORS)}.")
    return ESTIMATORS[name]


def __dir__() -> list[str]:
    return __all__
