"""Least squares with no penalty: on every predictor, or on size, value and momentum alone."""

from functools import partial
from typing import Any

import numpy as np

from premia_features.design import Design
from premia_models.contract import Model, untuned
from premia_models.linear.forecaster import Linear
from premia_models.linear.regression import Loss, Regression
from premia_schemas.section import Section

_THREE = ("mvel1", "bm", "mom12m")


def _solve(
    only: tuple[str, ...], huber: bool, window: Design, settings: dict[str, Any], options: Section, seed: int
) -> Linear:
    used = np.isin(np.arange(window.predictors), [window.panel.names.index(name) for name in only]) if only else None
    return Regression(window, Loss(huber), used).solve(penalty=0)


def _ols(name: str, description: str, only: tuple[str, ...], huber: bool) -> Model[Section]:
    return Model(
        name=f"{name}_h" if huber else name,
        description=f"{'Huber regression' if huber else 'Least squares'} on {description}.",
        options=Section,
        fit=untuned(partial(_solve, only, huber)),
        refit=partial(_solve, only, huber),
        load=Linear.from_bytes,
        version=1,
        effort=2 if huber else 1,
        characteristics=only,
        uses_seed=False,
        level="linear",
    )


OLS = [_ols("ols", "every predictor", (), huber) for huber in (False, True)]
OLS3 = [_ols("ols3", "size, book-to-market and 12-month momentum", _THREE, huber) for huber in (False, True)]
