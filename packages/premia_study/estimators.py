"""premia's models as objects with scikit-learn's interface. Each model in the registry has a class."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Self, cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin

from premia_explain.parts import Combination, Recorded, parts
from premia_explain.shapley import predictor_names
from premia_features.design import PanelArrays
from premia_models.contract import Model
from premia_models.factors.forecaster import FactorModel
from premia_models.fitted import Fitted
from premia_models.fitting import fit_year
from premia_models.linear.forecaster import Linear
from premia_models.registry import MODELS
from premia_schemas.arrays import Doubles
from premia_schemas.errors import FitError, SettingsError
from premia_schemas.fitting_settings import FittingSettings
from premia_schemas.presets import PRESETS
from premia_study.estimator_rows import RowReader, panel_windows, plain_windows
from premia_study.factor_models import factor_returns, total_r2
from premia_study.fits import CombinedFit, SingleFit, YearFit
from premia_study.panel import Panel
from premia_study.regressors import RegressorForecaster
from premia_study.settings import ModelSpec, validated

_UNFITTED = "The model has not been fitted. Call fit first, or take one from result.model."
# In a class's name these are words, and other short names are acronyms.
_WORDS = ("enet", "fama", "mean", "ridge", "lasso", "mix")


class _Forecaster:
    """What a fitted model or ensemble can do."""

    _reader: RowReader
    _predict: Callable[[PanelArrays], Doubles]
    _combination: Combination | None

    def predict(self, X: Any) -> Doubles:
        """Expected excess returns, one for each row.

        Args:
            X: A `Panel`, or rows of scaled features as the table `panel` has them. Give whole months: a forecast's
                level, rank or vote can depend on the month's other stocks.
        """
        if not hasattr(self, "_predict"):
            raise FitError(_UNFITTED)
        return self._reader.apply(self._predict, X)

    @property
    def coefficients(self) -> "pd.Series[float]":
        """A linear model's slopes on the scaled predictors, by name. `a*dp` is the feature a times dp."""
        slopes = [
            weight * term.encoding.scale * slope
            for weight, term in self._linear_terms()
            for slope in self._slopes(term)
        ]
        return pd.concat(slopes, axis=1).fillna(0).sum(axis=1).rename("coefficient")

    @property
    def coef_(self) -> Doubles:
        return np.asarray(self.coefficients)

    @property
    def intercept_(self) -> float:
        """Before any centring of a month's forecasts."""
        total = 0.0
        for weight, term in self._linear_terms():
            constants = (part.weight * cast(Linear, part.model).intercept for part in parts(term.forecaster))
            total += weight * (term.encoding.offset + term.encoding.scale * sum(constants))
        return total

    def _linear_terms(self) -> list[tuple[float, Fitted]]:
        combination = getattr(self, "_combination", None)
        terms = list(combination.terms.values()) if combination and not combination.rule else []
        linear = [
            (weight, term)
            for weight, term in terms
            if not isinstance(term, Recorded)
            and all(isinstance(part.model, Linear) and not part.model.on_splines for part in parts(term.forecaster))
        ]
        if not terms or len(linear) < len(terms):
            raise AttributeError("Only a fitted model that is linear in the predictors has coefficients.")
        return linear

    def _slopes(self, term: Fitted) -> list["pd.Series[float]"]:
        features, macro = self._reader.features, self._reader.macro.columns[1:]
        found = []
        for part in parts(term.forecaster):
            assert isinstance(part.model, Linear)
            seen = features if part.columns is None else [features[place] for place in part.columns]
            names = predictor_names(seen, macro, term.encoding.industries)
            found.append(pd.Series(part.weight * part.model.slopes, names))
        return found


class Estimator(_Forecaster, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """The base of premia's models. Each takes the options of its `[model.NAME]` section as keywords."""

    # Options become attributes, and one of them is called `model`.
    _model: ClassVar[Model[Any]]

    def spec(self, name: str) -> ModelSpec:
        return ModelSpec(name, self._model, validated(self._model.options, self.get_params(), ("model", name)))

    def fit(self, X: Any, y: Any = None, *, validation_years: int | None = None, seed: int = 0, **fitting: Any) -> Self:
        """Tunes the model on the latest rows, and then fits it on all of them.

        For forecasts that are out of sample, pass the model to `premia.walk_forward` instead.

        Args:
            X: A `Panel`. Or, with `y`, a frame or array of scaled features in order of time, of which the last 30%
                validate. A column `month` tells which rows belong together.
            y: Each row's return.
            validation_years: Of a panel. By default, two fifths of its years.
            seed: The same rows, options and seed give the same model.
            **fitting: Settings of `[fitting]`, such as `target="rank"`.

        Example:
            >>> premia.models.PLS(max_components=10).fit(panel).coefficients
        """
        usual = {"refit": True}
        if isinstance(X, Panel):
            self._reader, usual = RowReader.of(X), usual | PRESETS["default"]["fitting"]
            windows = panel_windows(X, validation_years)
        else:
            self._reader, windows = plain_windows(X, y)
        settings = validated(FittingSettings, usual | fitting, ("fitting",))
        made = fit_year(self._model, self.spec(self._model.name).options, windows, settings, seed, test_year=0)
        return self._holding(self._reader, made.final, made.settings)

    def _holding(self, reader: RowReader, fitted: Fitted, chosen: dict[str, Any]) -> Self:
        self._reader, self._predict = reader, fitted.predict
        self._combination = Combination({self._model.name: (1.0, fitted)})
        self.best_params_, self.feature_names_in_ = chosen, np.array(reader.features, object)
        self.n_features_in_ = len(reader.features)
        return self


class FactorEstimator(Estimator):
    """The base of `IPCA` and `Autoencoder`, which explain returns as loadings times latent factors."""

    @property
    def _factors(self) -> FactorModel:
        if not hasattr(self, "_predict"):
            raise FitError(_UNFITTED)
        assert self._combination is not None
        return cast(FactorModel, cast(Fitted, self._combination.terms[self._model.name][1]).forecaster)

    def loadings(self, X: Any) -> Doubles:
        """Of `IPCA` and `Autoencoder`: each row's loading on each factor. `X` is as for `predict`."""
        model = self._factors
        return self._reader.apply(model.loadings, X)

    def tangency_weights(self, X: Any) -> Doubles:
        """Each row's weight in the mix of the factors with the highest Sharpe ratio in the fitted months.

        It is scaled to a volatility of 1% in those months. `X` is as for `predict`.
        """
        model = self._factors
        return self._reader.apply(model.portfolios, X) @ model.tangency

    def factor_returns(self, panel: Panel) -> pd.DataFrame:
        """The factors' returns in each month of a `Panel`. They are out of sample only after the fitted months."""
        model, years = self._factors, self._reader.checked(panel).years
        months = {month: f for year in years for month, f in factor_returns(model, panel, year).items()}
        return pd.DataFrame(months.values(), pd.DatetimeIndex(months, name="month"), range(1, len(model.premia) + 1))

    def total_r2(self, panel: Panel) -> float | None:
        """The share of a `Panel`'s squared returns, in percent, that each month's own factor returns explain."""
        model = self._factors
        return total_r2(dict.fromkeys(self._reader.checked(panel).years, model), panel)


class FittedEnsemble(_Forecaster):
    """An ensemble of one test year.

    Attributes:
        weights: Each member's weight.
        best_params_: All that was learnt on the validation years.
    """

    def __init__(self, fit: YearFit) -> None:
        self._name, self._reader, self._predict = fit.spec.name, RowReader.of(fit.year.panel), fit.predict
        self._combination, self._options = fit.combination(), fit.spec.options
        self.weights, self.best_params_ = fit.weights if isinstance(fit, CombinedFit) else {}, fit.record.settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return self._options.model_dump()

    def __repr__(self) -> str:
        return f"{self._name}({', '.join(f'{name}={weight:.3g}' for name, weight in self.weights.items())})"


def as_estimator(fit: YearFit) -> Any:
    if fit.spec.method is None:
        raise SettingsError(
            f"A stored study keeps only the forecasts and explanations of {fit.spec.name}, since keeping the model "
            "would take a pickle. premia.walk_forward keeps your regressors."
        )
    if not isinstance(fit, SingleFit) or not isinstance(fit.spec.method, Model):
        return FittedEnsemble(fit)
    if isinstance(fit.final.forecaster, RegressorForecaster):
        return fit.final.forecaster.estimator
    estimator = ESTIMATORS[class_name(fit.spec.method.name)](**dict(fit.spec.options))
    return estimator._holding(RowReader.of(fit.year.panel), fit.final, fit.record.settings)


def class_name(model: str) -> str:
    """pls is PLS, ridge_h is RidgeHuber, and fama_macbeth is FamaMacbeth."""
    words = ["huber" if word == "h" else word for word in model.split("_")]
    return "".join(word.title() if len(word) > 4 or word in _WORDS else word.upper() for word in words)


def _estimator_class(model: Model[Any]) -> type[Estimator]:
    fields = model.options.model_fields
    defaults = {name: field.get_default(call_default_factory=True) for name, field in fields.items()}

    def initialise(self: Estimator, **options: Any) -> None:
        validated(model.options, options, ("model", model.name))
        self.__dict__ |= defaults | options

    # scikit-learn's get_params, clone and repr all read the signature.
    keywords = (
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=value) for name, value in defaults.items()
    )
    itself = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    vars(initialise)["__signature__"] = inspect.Signature([itself, *keywords])
    arguments = "".join(f"\n    {name}: {field.description}" for name, field in fields.items())
    name = class_name(model.name)
    about = (
        f"{model.description}\n\nArgs:{arguments or ' None.'}\n\nExample:\n    >>> premia.models.{name}().fit(panel)"
    )
    base = FactorEstimator if model.load == FactorModel.from_bytes else Estimator
    return type(
        name, (base,), {"_model": model, "__init__": initialise, "__doc__": about, "__module__": "premia.models"}
    )


ESTIMATORS = {class_name(name): _estimator_class(model) for name, model in MODELS.items()}
