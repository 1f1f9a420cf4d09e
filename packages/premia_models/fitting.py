"""Fits any model for one test year."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from premia_features.design import Design, PanelArrays
from premia_models.contract import Model
from premia_models.device import GPU_ADVICE, on_gpu
from premia_models.fitted import Encoding, Fitted
from premia_models.targets import Targets
from premia_schemas.arrays import Doubles
from premia_schemas.errors import FitError
from premia_schemas.fitting_settings import FittingSettings
from premia_schemas.section import Section


class Windows(NamedTuple):
    training: PanelArrays
    validation: PanelArrays
    history: PanelArrays
    """Both, and any months between them."""

    @classmethod
    def split(cls, history: PanelArrays, training_months: int) -> Self:
        return cls(history.window(0, training_months), history.window(training_months, len(history.macro)), history)


@dataclass(frozen=True)
class Fit:
    tuned: Fitted
    """Fitted on the training months alone, so its forecasts for the validation months are out of sample."""
    refitted: Fitted | None
    settings: dict[str, Any]
    validation_forecasts: Doubles
    validation_mse: float

    @property
    def final(self) -> Fitted:
        return self.refitted or self.tuned


def fit_version(model: Model[Any], settings: FittingSettings, ranked: bool) -> str:
    """Changes whenever the same data and settings would give other forecasts. `ranked` is the panel's."""
    return f"{model.version}, centred" if _is_centred(model, settings, ranked) else str(model.version)


def _is_centred(model: Model[Any], settings: FittingSettings, ranked: bool) -> bool:
    """A model that has not learnt the market's level must not move it: it would drift with the macro state."""
    if model.level == "linear" and ranked and not settings.industry_dummies and settings.weights == "equal":
        return False
    return model.level == "arbitrary" or settings.target != "excess"


def fit_year(
    model: Model[Any],
    options: Section,
    windows: Windows,
    settings: FittingSettings,
    seed: int,
    test_year: int,
) -> Fit:
    training, validation, history = windows
    # Each fit has its own seed, so the order in which fits are run changes nothing.
    seed = int(np.random.SeedSequence([seed, test_year, zlib.crc32(model.name.encode())]).generate_state(1)[0] >> 1)

    centred = _is_centred(model, settings, history.ranked)

    def design(panel: PanelArrays, encoding: Encoding) -> Design:
        return Design(targets.of(panel), encoding.scaler, encoding.industries, demeaned=settings.target != "excess")

    with naming_failures(model.name, test_year):
        if not len(training.macro) or not len(validation.macro):
            raise FitError("no target is complete within its training or validation years")
        if absent := [name for name in model.characteristics if name not in history.names]:
            raise FitError(f"it needs {', '.join(absent)}, which the study does not have")
        encoding, targets = Encoding.of(training, settings, centred), Targets(settings, training)
        first_options = model.before_refit(options) if settings.refit else options
        chosen = model.fit(design(training, encoding), design(validation, encoding), first_options, seed)
        tuned, refitted = Fitted(chosen.forecaster, encoding), None
        forecasts = tuned.predict(validation)
        if not np.isfinite(forecasts).all():
            raise FitError("its forecasts are not finite")
        if targets.is_transformed:
            tuned = Fitted(chosen.forecaster, replace(encoding, scale=targets.slope(validation, forecasts)))
            forecasts = tuned.predict(validation)
        if settings.refit:
            encoding = replace(Encoding.of(history, settings, centred), scale=tuned.encoding.scale)
            refitted = Fitted(model.refit(design(history, encoding), chosen.settings, options, seed), encoding)
    return Fit(tuned, refitted, chosen.settings, forecasts, float(np.mean(np.square(validation.returns - forecasts))))


@contextmanager
def naming_failures(model: str, test_year: int) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as cause:
        advice = GPU_ADVICE if on_gpu() else "Install premia again."
        raise FitError(f"{model} could not be fitted for {test_year}: {cause.name} is missing. {advice}") from cause
    except Exception as cause:
        raise FitError(
            f"{model} could not be fitted for {test_year}: {str(cause) or type(cause).__name__}. "
            "Finished fits are kept. Change its options, or take it out of the models."
        ) from cause
