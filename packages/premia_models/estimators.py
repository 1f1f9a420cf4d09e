"""Any scikit-learn regressor, behind the model contract. It gets the dense design, and is never stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.model_selection import ParameterGrid

from premia_features.design import Design
from premia_models.contract import Model, Tuned
from premia_models.tuning.stopping import Checkpoint, least_error
from premia_schemas.arrays import Doubles, Integers
from premia_schemas.errors import FitError, SettingsError
from premia_schemas.section import Section

BYTES_A_VALUE = 8
_BLOCK_ROWS = 20_000


@dataclass(frozen=True)
class _DenseForecaster:
    estimator: Any

    def predict(self, design: Design) -> Doubles:
        blocks = (self.estimator.predict(design.dense(rows).astype(np.float64)) for rows in _blocks(design))
        forecasts = np.concatenate([np.asarray(block, np.float64).ravel() for block in blocks])
        if len(forecasts) != len(design) or not np.isfinite(forecasts).all():
            raise FitError("it does not give one finite forecast for each row")
        return forecasts

    def to_bytes(self) -> bytes:
        _never_stored()


def as_model(name: str, estimator: Any, grid: Mapping[str, Sequence[Any]] | None) -> Model[Section]:
    """Every setting in `grid` is fitted on the training years, and the best on validation is chosen."""
    if not isinstance(estimator, BaseEstimator) or not is_regressor(estimator):
        raise SettingsError(f"{name} must be a scikit-learn regressor, such as Ridge(), not {estimator!r:.80}.")
    try:
        candidates = list(ParameterGrid(dict(grid or {})))
        for candidate in candidates:
            clone(estimator).set_params(**candidate)
    except (TypeError, ValueError) as error:
        raise SettingsError(f"The grid does not suit {name}: {error}") from error

    def refit(window: Design, settings: dict[str, Any], options: Section, seed: int) -> _DenseForecaster:
        fresh = clone(clone(estimator).set_params(**candidates[settings.get("candidate", 0)]))
        unseeded = [key for key, value in fresh.get_params().items() if key.endswith("random_state") and value is None]
        # Both are fresh copies, since some estimators work in place.
        fresh.set_params(**dict.fromkeys(unseeded, seed)).fit(_dense(window), window.target.copy())
        return _DenseForecaster(fresh)

    def fit(training: Design, validation: Design, options: Section, seed: int) -> Tuned:
        def tried(place: int) -> Checkpoint[_DenseForecaster]:
            settings = {"candidate": place, "parameters": str(candidates[place])} if grid else {}
            fitted = refit(training, settings, options, seed)
            return Checkpoint(
                validation.mean_squared_error(fitted.predict(validation)) if grid else 0, fitted, settings
            )

        best = least_error(map(tried, range(len(candidates))))
        return Tuned(best.state, best.settings)

    return Model(name, type(estimator).__name__, Section, fit, refit, _never_stored, version=1, effort=1)


def _blocks(design: Design) -> list[Integers]:
    return np.split(np.arange(len(design)), range(_BLOCK_ROWS, len(design), _BLOCK_ROWS))


def _dense(design: Design) -> Doubles:
    """In double precision: the interactions are so nearly collinear that solvers go astray in single."""
    whole = np.empty((len(design), design.predictors))
    for rows in _blocks(design):
        whole[rows] = design.dense(rows)
    return whole


def _never_stored(*_: object) -> NoReturn:
    raise TypeError("Only an estimator's forecasts are kept: storing it would take a pickle.")
