"""A fitted linear model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from premia_features.design import Design
from premia_features.threads import in_threads
from premia_models.array_file import load_arrays, save_arrays
from premia_models.linear.bases import SPLINE_TERMS, splines
from premia_schemas.arrays import Doubles

_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Linear:
    intercept: float
    slopes: Doubles
    on_splines: bool = False

    def predict(self, design: Design) -> Doubles:
        interactions, dummies = np.split(self.slopes, [len(self.slopes) - len(design.industries)])
        characteristics, states = design.panel.characteristics, design.state.shape[1]
        if self.on_splines:
            # Making the splines is most of the work, and a group lasso uses few characteristics.
            by_characteristic = interactions.reshape(states, -1, SPLINE_TERMS)
            used = np.flatnonzero(by_characteristic.any(axis=(0, 2)))
            interactions = by_characteristic[:, used]
        slopes_by_month = design.state @ interactions.reshape(states, -1)
        forecasts: Doubles = (self.intercept + np.append(dummies, 0)).take(design.dummy)

        def add(blocks: list[tuple[int, slice]]) -> None:
            for month, rows in blocks:
                block = characteristics[rows]
                columns = splines(block.take(used, axis=1)) if self.on_splines else block
                forecasts[rows] += columns @ slopes_by_month[month]

        in_threads(add, design.tasks(_BLOCK_ROWS))
        return forecasts

    def to_bytes(self) -> bytes:
        scalars = {"intercept": np.array([self.intercept]), "on_splines": np.array([self.on_splines])}
        return save_arrays(scalars | {"slopes": self.slopes})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = load_arrays(data)
        return cls(float(arrays["intercept"][0]), arrays["slopes"], bool(arrays["on_splines"][0]))
