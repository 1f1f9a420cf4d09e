"""Puts the macro variables on the scale of the window being fitted."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from premia_schemas.fitting_settings import MacroScaling


@dataclass(frozen=True)
class MacroScaler:
    """Maps each variable's range in a fitted window to [-1, 1]. With no bounds it changes nothing."""

    low: list[float] | None = None
    high: list[float] | None = None

    @classmethod
    def of(cls, macro: NDArray[np.float64], scaling: MacroScaling) -> Self:
        if scaling == "none":
            return cls()
        return cls(macro.min(axis=0).tolist(), macro.max(axis=0).tolist())

    def __call__(self, macro: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.low is None or self.high is None:
            return macro
        low, high = np.array(self.low), np.array(self.high)
        # Clipped, so that a month wilder than any seen cannot blow a forecast up.
        centred: NDArray[np.float64] = 2 * np.clip(macro, low, high) - low - high
        return centred / np.where(high > low, high - low, 1.0)
