"""Fits any model for one test year."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from premia_features.design import Design, Panel
from premia_features.macro import MacroScaler
from premia_models.contract import Model, Tuned
from premia_schemas.errors import FitError
from premia_schemas.section import Section
from premia_schemas.settings import MacroScaling


@dataclass(frozen=True)
class Fit:
    tuned: Tuned
    scaler: MacroScaler
    validation_mse: float


def fit_year(
    model: Model[Any],
    options: Section,
    training: Panel,
    validation: Panel,
    macro_scaling: MacroScaling,
    seed: int,
    test_year: int,
) -> Fit:
    scaler = MacroScaler.of(training.macro, macro_scaling)
    held_out = Design(validation, scaler)
    # Each fit has its own seed, so the order in which fits are run changes nothing.
    entropy = np.random.SeedSequence([seed, test_year, zlib.crc32(model.name.encode())])
    try:
        tuned = model.fit(Design(training, scaler), held_out, options, int(entropy.generate_state(1)[0] >> 1))
        error = held_out.mean_squared_error(tuned.forecaster.predict(held_out))
        if not np.isfinite(error):
            raise FitError("its forecasts are not finite")
    except Exception as cause:
        raise FitError(
            f"{model.name} could not be fitted for {test_year}: {cause or type(cause).__name__}. "
            f"Finished fits are kept. Change [model.{model.name}] in study.toml, or take it out of models."
        ) from cause
    return Fit(tuned, scaler, error)
