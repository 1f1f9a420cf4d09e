"""A fitted linear model."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

from premia_features.design import Design


@dataclass(frozen=True)
class Linear:
    intercept: float
    slopes: NDArray[np.float64]

    def predict(self, design: Design) -> NDArray[np.float64]:
        slopes_by_month = design.state @ self.slopes.reshape(design.state.shape[1], -1)
        forecasts = np.empty(len(design))
        for month, rows in design.blocks(4096):
            forecasts[rows] = design.panel.characteristics[rows] @ slopes_by_month[month]
        return forecasts + self.intercept

    def to_bytes(self) -> bytes:
        return save({"intercept": np.array([self.intercept]), "slopes": self.slopes})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = load(data)
        return cls(float(arrays["intercept"][0]), arrays["slopes"])
