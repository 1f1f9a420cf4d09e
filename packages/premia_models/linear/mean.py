"""The constant forecast. It earns a positive R² by itself, so every other model is judged against it."""

import numpy as np

from premia_features.design import Design
from premia_models.contract import Model, Tuned
from premia_models.linear.forecaster import Linear
from premia_schemas.section import Section


def _fit(training: Design, validation: Design, options: Section, seed: int) -> Tuned:
    return Tuned(Linear(float(training.panel.returns.mean()), np.zeros(training.predictors)), {})


MEAN = Model(
    name="mean",
    description="The training window's mean excess return.",
    options=Section,
    fit=_fit,
    load=Linear.from_bytes,
    file_name="model.safetensors",
    version=1,
    effort=1,
)
