"""Any scikit-learn regressor, behind the model contract. It gets the dense design as a pandas frame."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import polars as pl
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.model_selection import ParameterGrid
from sklearn.utils.validation import has_fit_parameter

from premia_explain.parts import Recorded
from premia_explain.shapley import predictor_names
from premia_features.design import Design
from premia_models.contract import Model, Tuned
from premia_models.fitting import naming_failures
from premia_models.tuning.stopping import Checkpoint, least_error
from premia_schemas.arrays import Doubles, Integers
from premia_schemas.errors import FitError, SettingsError
from premia_schemas.records import FitRecord
from premia_schemas.section import Section
from premia_study.explanations import record_answers
from premia_study.fits import SingleFit, TestYear, fit_in_memory
from premia_study.settings import ModelSpec

_BYTES_A_VALUE = 8
_BLOCK_ROWS = 20_000


@dataclass(frozen=True)
class RegressorForecaster:
    estimator: Any
    columns: list[str]

    def predict(self, design: Design) -> Doubles:
        blocks = (pd.DataFrame(design.dense(rows), columns=self.columns, dtype=np.float64) for rows in _blocks(design))
        forecasts = np.concatenate([np.asarray(self.estimator.predict(block), np.float64).ravel() for block in blocks])
        if len(forecasts) != len(design) or not np.isfinite(forecasts).all():
            raise FitError("it does not give one finite forecast for each row")
        return forecasts

    def to_bytes(self) -> bytes:
        _never_stored()


def check_regressor(name: str, estimator: Any, grid: Mapping[str, Sequence[Any]] | None) -> list[dict[str, Any]]:
    """Returns each combination of the grid."""
    if not isinstance(estimator, BaseEstimator) or not is_regressor(estimator):
        raise SettingsError(f"{name} must be a scikit-learn regressor, such as Ridge(), not {estimator!r:.80}.")
    try:
        candidates = list(ParameterGrid(dict(grid or {})))
        for candidate in candidates:
            clone(estimator).set_params(**candidate)
    except (TypeError, ValueError) as error:
        raise SettingsError(f"The grid does not suit {name}: {error}") from error
    return candidates


def as_model(
    name: str, estimator: Any, grid: Mapping[str, Sequence[Any]] | None, macro_variables: Sequence[str]
) -> Model[Section]:
    """Every setting in `grid` is fitted on the training years, and the best on validation is chosen."""
    candidates = check_regressor(name, estimator, grid)

    def refit(window: Design, settings: dict[str, Any], options: Section, seed: int) -> RegressorForecaster:
        fresh = clone(clone(estimator).set_params(**candidates[settings.get("candidate", 0)]))
        unseeded = [key for key, value in fresh.get_params().items() if key.endswith("random_state") and value is None]
        # Both are fresh copies, since some estimators work in place.
        columns = predictor_names(window.panel.names, macro_variables, window.industries)
        rows = pd.DataFrame(_dense(window), columns=columns, copy=False)
        weights = {} if window.panel.weights is None else {"sample_weight": window.panel.weights}
        if weights and not has_fit_parameter(fresh, "sample_weight"):
            raise FitError("fitting.weights needs a regressor whose fit takes sample_weight")
        fresh.set_params(**dict.fromkeys(unseeded, seed)).fit(rows, window.target.copy(), **weights)
        return RegressorForecaster(fresh, columns)

    def fit(training: Design, validation: Design, options: Section, seed: int) -> Tuned:
        def tried(place: int) -> Checkpoint[RegressorForecaster]:
            settings = {"candidate": place, "parameters": str(candidates[place])} if grid else {}
            fitted = refit(training, settings, options, seed)
            return Checkpoint(
                validation.mean_squared_error(fitted.predict(validation)) if grid else 0, fitted, settings
            )

        best = least_error(map(tried, range(len(candidates))))
        return Tuned(best.state, best.settings)

    return Model(name, type(estimator).__name__, Section, fit, refit, _never_stored, version=1, effort=1, file_name="")


def answers(
    name: str, estimator: Any, grid: Mapping[str, Sequence[Any]] | None, year: TestYear, explain: bool
) -> tuple[FitRecord, pl.DataFrame, Recorded | None]:
    """Fits a regressor, and gets all that a stored study keeps of it: its forecasts, and what explanations need."""
    spec = ModelSpec(name, as_model(name, estimator, grid, year.panel.macro_variables), Section())
    try:
        fit = fit_in_memory(year, {name: spec}, lambda _: nullcontext())(name)
        assert isinstance(fit, SingleFit)
        windows = {"validation": fit.validation_forecasts(), "test": fit.forecasts}
        with naming_failures(name, year.year):
            recorded = record_answers(fit.final, year) if explain else None
    except FitError as error:
        cause = str(error.__cause__ or error).rstrip(".")
        raise FitError(f"{name} could not be fitted for {year.year}: {cause}. The study is as it was.") from error
    rows = (pl.DataFrame({"test_year": year.year, "window": key, "forecast": part}) for key, part in windows.items())
    return fit.record, pl.concat(rows), recorded


def check_size(year: TestYear, max_gigabytes: float) -> None:
    """Refuses, before any fit, a dense design that would not fit in memory."""
    panel, fitting = year.panel, year.settings.fitting
    years = year.split.fitted_years if fitting.refit else year.split.training_years
    rows = sum(panel.years[past].scored_rows for past in years)
    predictors = len(panel.features) * (1 + len(panel.macro_variables))
    if fitting.industry_dummies:
        predictors += panel.rows("panel", years, ["industry"])["industry"].drop_nulls().n_unique()
    if (gigabytes := rows * predictors * _BYTES_A_VALUE / 1e9) > max_gigabytes:
        raise SettingsError(
            f"The dense design for {year.year}, {rows:,} rows by {predictors:,} predictors, would take "
            f"{gigabytes:.3g} GB, and the limit is {max_gigabytes:g}. Use fewer characteristics or macro variables, "
            "or raise max_gigabytes if there is memory for that and for the estimator's own copies."
        )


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
