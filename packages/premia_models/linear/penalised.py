"""Ridge, the lasso, the elastic net, and splines under a group lasso: each follows a path of penalties."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field, PositiveInt

from premia_features.design import Design
from premia_models.contract import Model, Tuned
from premia_models.linear.forecaster import Linear
from premia_models.linear.moments import Moments
from premia_models.linear.regression import Loss, Regression
from premia_models.tuning.stopping import Checkpoint, stop_early
from premia_schemas.section import Section


class PathOptions(Section):
    penalties: PositiveInt = 60
    """The most penalties tried, from the one that gives the constant forecast downwards."""
    ratio: float = Field(0.9, gt=0, lt=1)
    """Each penalty is this share of the one before."""
    patience: PositiveInt = 10
    """The path ends after this many penalties without a lower validation error."""


class RidgeOptions(PathOptions):
    ratio: float = Field(0.7, gt=0, lt=1)
    """Each penalty is this share of the one before."""


def _error_on(validation: Design, loss: Loss) -> Callable[[Linear], float]:
    """Plain moments are kept between fits. The splines' are not, and cost more than a whole path's forecasts."""
    if loss.on_splines:
        return lambda fitted: validation.mean_squared_error(fitted.predict(validation))
    moments = Moments.of(validation)
    return lambda fitted: moments.mean_squared_errors(np.array([fitted.intercept]), fitted.slopes[None])[0]


def _fit(loss: Loss, training: Design, validation: Design, options: PathOptions, seed: int) -> Tuned:
    regression, error = Regression(training, loss), _error_on(validation, loss)

    def path() -> Iterator[Checkpoint[Linear]]:
        for penalty in regression.largest_useful_penalty() * options.ratio ** np.arange(options.penalties):
            fitted = regression.solve(penalty)
            settings = {"penalty": float(penalty), "slopes": int(np.count_nonzero(fitted.slopes))}
            yield Checkpoint(error(fitted), fitted, settings)

    best = stop_early(path(), options.patience)
    return Tuned(best.state, best.settings)


def _refit(loss: Loss, window: Design, settings: dict[str, Any], options: PathOptions, seed: int) -> Linear:
    return Regression(window, loss).solve(settings["penalty"])


def _variants(name: str, description: str, loss: Loss, effort: float) -> list[Model[PathOptions]]:
    return [
        Model(
            name=f"{name}_h" if huber else name,
            description=description + (", with Huber's loss." if huber else "."),
            options=PathOptions if loss.l1_share else RidgeOptions,
            fit=partial(_fit, replace(loss, huber=huber)),
            refit=partial(_refit, replace(loss, huber=huber)),
            load=Linear.from_bytes,
            version=1,
            effort=3 * effort if huber else effort,
            uses_seed=False,
            level="learnt" if loss.on_splines else "linear",
        )
        for huber in (False, True)
    ]


RIDGE = _variants("ridge", "Ridge regression", Loss(False), effort=1)
LASSO = _variants("lasso", "The lasso", Loss(False, l1_share=1), effort=1)
ENET = _variants("enet", "The elastic net, half lasso and half ridge", Loss(False, l1_share=0.5), effort=1)
GLM = _variants("glm", "Quadratic splines under a group lasso", Loss(False, l1_share=1, on_splines=True), effort=10)
