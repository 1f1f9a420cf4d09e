"""A fitted model, with what it needs to forecast any rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from premia_features.design import NO_INDUSTRY, Design, Panel
from premia_features.macro_scaling import MacroScaler
from premia_models.contract import Forecaster
from premia_schemas.arrays import Doubles
from premia_schemas.fitting_settings import FittingSettings


@dataclass(frozen=True)
class Encoding:
    """All that is learnt from the fitted window before a model sees it."""

    scaler: MacroScaler
    industries: tuple[int, ...]
    offset: float
    """Added to forecasts: the window's mean return, when the target is demeaned."""

    @classmethod
    def of(cls, window: Panel, settings: FittingSettings) -> Self:
        seen = np.flatnonzero(np.bincount(window.industry)[:NO_INDUSTRY]).tolist() if settings.industry_dummies else ()
        offset = float(window.returns.mean()) if settings.target == "demeaned" else 0.0
        return cls(MacroScaler.of(window.macro, settings.macro_scaling), tuple(seen), offset)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        scaler = MacroScaler(values["macro_low"], values["macro_high"])
        return cls(scaler, tuple(values["industries"]), values["offset"])

    def to_json(self) -> dict[str, Any]:
        scale = {"macro_low": self.scaler.low, "macro_high": self.scaler.high}
        return scale | {"industries": self.industries, "offset": self.offset}


@dataclass(frozen=True)
class Fitted:
    forecaster: Forecaster
    encoding: Encoding

    def design(self, panel: Panel) -> Design:
        return Design(panel, self.encoding.scaler, self.encoding.industries)

    def predict(self, panel: Panel) -> Doubles:
        return self.forecaster.predict(self.design(panel)) + self.encoding.offset


@dataclass(frozen=True)
class WeightedSum:
    """A test year's forecast, as a constant plus weighted models that can be applied to any rows."""

    constant: float
    terms: dict[str, tuple[float, Fitted]]
    """Each model's weight and fit, by name. A single model has one term. A name means the same fit in every sum."""
