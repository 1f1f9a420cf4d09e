"""What PLS and PCR share: every number of components is fitted at once, and validation picks one."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from premia_features.design import Design
from premia_models.contract import Model, Tuned
from premia_models.linear.forecaster import Linear
from premia_models.linear.moments import Moments
from premia_schemas.arrays import Doubles
from premia_schemas.section import Section

# Given the standardised predictors' correlations, their covariances with the return, and a limit: what
# each component in turn adds to the slopes, one row a component. It stops early when none is left.
Components = Callable[[Doubles, Doubles, int], Doubles]


class ComponentOptions(Section):
    max_components: int = Field(100, ge=0)
    """Validation chooses between none, which is the constant, and this many."""


def component_path(training: Design, components: Components, most: int) -> tuple[Doubles, Doubles]:
    """Intercepts and slopes with 0, 1, 2... components."""
    moments = Moments.of(training)
    scale = moments.inverse_scale()
    steps = components(moments.zz * np.outer(scale, scale), moments.zy * scale, most)
    slopes = np.vstack([np.zeros_like(scale), steps]).cumsum(axis=0) * scale
    return moments.y_mean - slopes @ moments.z_mean, slopes


def component_model(name: str, description: str, components: Components) -> Model[ComponentOptions]:
    return Model(
        name=name,
        description=description,
        options=ComponentOptions,
        fit=partial(_fit, components),
        refit=partial(_refit, components),
        load=Linear.from_bytes,
        version=1,
        effort=1,
        uses_seed=False,
        level="linear",
    )


def _fit(components: Components, training: Design, validation: Design, options: ComponentOptions, seed: int) -> Tuned:
    intercepts, slopes = component_path(training, components, options.max_components)
    best = int(Moments.of(validation).mean_squared_errors(intercepts, slopes).argmin())
    return Tuned(Linear(intercepts[best], slopes[best]), {"components": best})


def _refit(
    components: Components, window: Design, settings: dict[str, Any], options: ComponentOptions, seed: int
) -> Linear:
    intercepts, slopes = component_path(window, components, settings["components"])
    return Linear(intercepts[-1], slopes[-1])
