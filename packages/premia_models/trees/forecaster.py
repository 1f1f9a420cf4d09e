"""Fitted trees, evaluated straight on the factored design."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from premia_features.design import Design, slices
from premia_features.threads import in_threads
from premia_models.array_file import load_arrays, save_arrays
from premia_schemas.arrays import Doubles, Floats, Integers

# A heap doubles with each level.
Depth = Annotated[int, Field(ge=1, le=10)]
# The fewest rows, and rows × nodes, that are worth handing to a thread.
_ROWS_A_TASK, _STEPS_A_TASK = 5000, 2_000_000


@dataclass(frozen=True)
class Trees:
    """A sum of trees of one depth, one heap a row. A node that does not split has an infinite threshold,
    and passes its value and its rows on to its left child."""

    feature: Integers
    threshold: Floats
    value: Doubles
    cover: Doubles
    """How many training rows reached each node, counting bootstrap repeats."""

    @property
    def depth(self) -> int:
        return int(self.feature.shape[1]).bit_length()

    def cut(self, depth: int) -> "Trees":
        inner = 2**depth - 1
        return Trees(
            self.feature[:, :inner].copy(),
            self.threshold[:, :inner].copy(),
            self.value[:, : 2 * inner + 1].copy(),
            self.cover[:, : 2 * inner + 1].copy(),
        )

    def predict(self, design: Design) -> Doubles:
        return self.predict_depths(design, shallowest=self.depth).ravel()

    def predict_depths(self, design: Design, shallowest: int) -> Doubles:
        """One row of forecasts for the trees cut at each depth from `shallowest` on, in a single pass."""
        sums = np.zeros((self.depth - shallowest + 1, len(design)))
        self.add_to(sums, design)
        return sums

    def add_to(self, sums: Doubles, design: Design) -> None:
        """`sums` has a row of forecasts for each of the deepest levels."""
        from premia_models.trees.forecast_kernel import sum_trees

        panel, dummy, trees = design.panel, design.dummy, (self.feature, self.threshold, self.value, self.depth)

        def add(months: slice) -> None:
            starts = panel.starts[months.start : months.stop + 1]
            sum_trees(panel.characteristics, dummy, starts, design.state[months], *trees, sums)

        rows = max(_ROWS_A_TASK, _STEPS_A_TASK // self.feature.size)
        in_threads(add, slices(len(design.state), max(1, rows * len(design.state) // len(design))))

    def plus(self, constant: float) -> "Trees":
        """The first tree carries it."""
        return replace(self, value=np.vstack([self.value[0] + constant, self.value[1:]]))

    def to_bytes(self) -> bytes:
        return save_arrays(
            {"feature": self.feature, "threshold": self.threshold, "value": self.value, "cover": self.cover}
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = load_arrays(data)
        return cls(arrays["feature"], arrays["threshold"], arrays["value"], arrays["cover"])
