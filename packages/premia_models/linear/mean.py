"""The constant forecast. It earns a positive R² by itself, so every other model is judged against it."""

from typing import Any

import numpy as np

from premia_features.design import Design
from premia_models.contract import Model, untuned
from premia_models.linear.forecaster import Linear
from premia_schemas.section import Section


def _constant(window: Design, settings: dict[str, Any], options: Section, seed: int) -> Linear:
    return Linear(window.target_mean, np.zeros(window.predictors))


MEAN = Model(
    name="mean",
    description="The fitted years' mean excess return.",
    options=Section,
    fit=untuned(_constant),
    refit=_constant,
    load=Linear.from_bytes,
    version=1,
    effort=1,
    uses_seed=False,
    level="linear",
)
