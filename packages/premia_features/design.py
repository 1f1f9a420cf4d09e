"""The factored design.

A row's predictors are z = (1, macro) ⊗ characteristics, and the macro state is the same for every stock in
a month. So we keep the two factors and never hold Z whole. Predictor m·P + j is characteristic j times
element m of the state.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from premia_features.macro import MacroScaler
from premia_features.threads import in_threads


@dataclass(frozen=True)
class Panel:
    """Consecutive months of scaled characteristics. Month t is rows starts[t] to starts[t + 1]."""

    characteristics: NDArray[np.float32]
    returns: NDArray[np.float64]
    starts: NDArray[np.int64]
    macro: NDArray[np.float64]
    """One unscaled row a month."""
    moments: NDArray[np.float64]
    """Room for each month's A'A, where A = [characteristics, 1, return]; zero until first asked for."""

    @classmethod
    def of(
        cls,
        characteristics: NDArray[np.float32],
        returns: NDArray[np.float64],
        stocks_by_month: NDArray[np.int64],
        macro: NDArray[np.float64],
    ) -> Self:
        side = characteristics.shape[1] + 2
        starts = np.concatenate([[0], np.cumsum(stocks_by_month)]).astype(np.int64)
        return cls(characteristics, returns, starts, macro, np.zeros((len(macro), side, side)))

    def window(self, first_month: int, end_month: int) -> "Panel":
        """A view of some months. It shares their moments, so every year and model reuses them."""
        rows = slice(self.starts[first_month], self.starts[end_month])
        return Panel(
            self.characteristics[rows],
            self.returns[rows],
            self.starts[first_month : end_month + 1] - rows.start,
            self.macro[first_month:end_month],
            self.moments[first_month:end_month],
        )

    def monthly_moments(self) -> NDArray[np.float64]:
        in_threads(self._compute_moments, np.flatnonzero(self.moments[:, -2, -2] == 0).tolist())
        return self.moments

    def _compute_moments(self, month: int) -> None:
        rows = slice(self.starts[month], self.starts[month + 1])
        augmented = np.ones((rows.stop - rows.start, self.moments.shape[1]))
        augmented[:, :-2] = self.characteristics[rows]
        augmented[:, -1] = self.returns[rows]
        self.moments[month] = augmented.T @ augmented


@dataclass(frozen=True)
class Design:
    """What a model sees: a panel, with its macro state scaled as in the fitted window."""

    panel: Panel
    scaler: MacroScaler

    def __len__(self) -> int:
        return len(self.panel.characteristics)

    @cached_property
    def state(self) -> NDArray[np.float32]:
        """(1, scaled macro), one row a month."""
        scaled = self.scaler(self.panel.macro)
        return np.column_stack([np.ones(len(scaled)), scaled]).astype(np.float32)

    @property
    def predictors(self) -> int:
        return int(self.state.shape[1] * self.panel.characteristics.shape[1])

    def blocks(self, most_rows: int) -> Iterator[tuple[int, slice]]:
        """(month, rows) for runs of rows that lie within one month."""
        for month, (start, end) in enumerate(zip(self.panel.starts[:-1], self.panel.starts[1:], strict=True)):
            for first in range(start, end, most_rows):
                yield month, slice(first, min(first + most_rows, end))

    def dense(self, rows: NDArray[np.int64]) -> NDArray[np.float32]:
        """Z itself, for a sample or a block of rows."""
        state = self.state[np.searchsorted(self.panel.starts, rows, side="right") - 1]
        return (state[:, :, None] * self.panel.characteristics[rows, None, :]).reshape(len(rows), -1)

    def mean_squared_error(self, forecasts: NDArray[np.float64] | float) -> float:
        return float(np.mean(np.square(self.panel.returns - forecasts)))
