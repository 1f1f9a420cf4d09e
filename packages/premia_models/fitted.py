"""A fitted model, with what it needs to forecast any rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from premia_features.design import NO_INDUSTRY, Design, PanelArrays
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
    """Added to forecasts: the window's mean return, when the model leaves the level out."""
    centred: bool = False
    """Whether each month's mean comes off the model's forecasts first."""
    scale: float = 1.0
    """Turns the model's forecasts into returns."""

    @classmethod
    def of(cls, window: PanelArrays, settings: FittingSettings, centred: bool = False) -> Self:
        seen = np.flatnonzero(np.bincount(window.industry)[:NO_INDUSTRY]).tolist() if settings.industry_dummies else ()
        offset = float(window.returns.mean()) if centred or settings.target != "excess" else 0.0
        return cls(MacroScaler.of(window.macro, settings.macro_scaling), tuple(seen), offset, centred)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        scaler = MacroScaler(values["macro_low"], values["macro_high"])
        level = values["offset"], values.get("centred", False), values.get("scale", 1.0)
        return cls(scaler, tuple(values["industries"]), *level)

    def to_json(self) -> dict[str, Any]:
        macro = {"macro_low": self.scaler.low, "macro_high": self.scaler.high, "industries": self.industries}
        return macro | {"offset": self.offset, "centred": self.centred, "scale": self.scale}


@dataclass(frozen=True)
class Fitted:
    """A forecast is scale × the forecaster's own + its month's level."""

    forecaster: Forecaster
    encoding: Encoding

    def design(self, panel: PanelArrays) -> Design:
        return Design(panel, self.encoding.scaler, self.encoding.industries)

    def predict(self, panel: PanelArrays) -> Doubles:
        """`panel` must hold whole months, since a centred forecast depends on the month's other stocks."""
        scaled = self._scaled(panel)
        return scaled + panel.by_row(self._levels(panel, scaled))

    def levels(self, panel: PanelArrays) -> Doubles:
        """For each month, the part of its forecasts that all its stocks share."""
        return self._levels(panel, self._scaled(panel))

    def _scaled(self, panel: PanelArrays) -> Doubles:
        return self.encoding.scale * self.forecaster.predict(self.design(panel))

    def _levels(self, panel: PanelArrays, scaled: Doubles) -> Doubles:
        drift = panel.month_means(scaled) if self.encoding.centred else np.zeros(len(panel.macro))
        return self.encoding.offset - drift
