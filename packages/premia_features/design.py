"""The factored design.

A row's predictors are z = (1, macro) ⊗ characteristics, and the macro state is the same for every stock in
a month. So we keep the two factors and never hold Z whole. Predictor m·P + j is characteristic j times
element m of the state. Any industry dummies come after those, and are kept as one code a row.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from premia_features.macro_scaling import MacroScaler
from premia_features.threads import in_threads
from premia_schemas.arrays import Doubles, Floats, Integers, Mask

Rows = slice | Integers

# Two-digit SIC codes end at 99.
NO_INDUSTRY = 100
_ROWS_A_TASK = 40_000


@dataclass(frozen=True)
class Panel:
    """Consecutive months of scaled characteristics. Month t is rows starts[t] to starts[t + 1]."""

    characteristics: Floats
    returns: Doubles
    industry: NDArray[np.uint8]
    starts: Integers
    macro: Doubles
    """One unscaled row a month."""
    names: tuple[str, ...]
    moments: Doubles
    """Room for each month's A'A, where A = [columns, 1, return]; zero until first asked for."""
    industry_sums: Doubles
    """Likewise, for each month's sums of A by industry."""
    transform: Callable[[Floats], Floats] | None = None
    """Makes other columns of a block of characteristics. Only linear models work on such a panel."""

    @classmethod
    def of(
        cls,
        characteristics: Floats,
        returns: Doubles,
        stocks_by_month: Integers,
        macro: Doubles,
        industry: NDArray[np.uint8] | None = None,
        names: tuple[str, ...] = (),
    ) -> Self:
        starts = np.concatenate([[0], np.cumsum(stocks_by_month)]).astype(np.int64)
        industry = np.full(len(returns), NO_INDUSTRY, np.uint8) if industry is None else industry
        room = _room_for_moments(len(macro), characteristics.shape[1])
        return cls(characteristics, returns, industry, starts, macro, names, *room)

    @property
    def width(self) -> int:
        return int(self.moments.shape[1]) - 2

    def columns(self, rows: Rows) -> Floats:
        return self.transform(self.characteristics[rows]) if self.transform else self.characteristics[rows]

    def transformed(self, transform: Callable[[Floats], Floats]) -> "Panel":
        moments, sums = _room_for_moments(len(self.macro), transform(self.characteristics[:1]).shape[1])
        return replace(self, moments=moments, industry_sums=sums, transform=transform)

    def window(self, first_month: int, end_month: int) -> "Panel":
        """A view of some months. It shares their moments, so every year and model reuses them."""
        rows, months = slice(self.starts[first_month], self.starts[end_month]), slice(first_month, end_month)
        return replace(
            self,
            characteristics=self.characteristics[rows],
            returns=self.returns[rows],
            industry=self.industry[rows],
            starts=self.starts[first_month : end_month + 1] - rows.start,
            macro=self.macro[months],
            moments=self.moments[months],
            industry_sums=self.industry_sums[months],
        )

    def monthly_moments(self) -> Doubles:
        def compute(month: int) -> None:
            augmented = self._augmented(month)
            self.moments[month] = augmented.T @ augmented

        in_threads(compute, np.flatnonzero(self.moments[:, -2, -2] == 0).tolist())
        return self.moments

    def monthly_industry_sums(self) -> Doubles:
        def compute(month: int) -> None:
            industry = self.industry[self.starts[month] : self.starts[month + 1]]
            order = industry.argsort(kind="stable")
            codes, firsts = np.unique(industry[order], return_index=True)
            self.industry_sums[month, codes] = np.add.reduceat(self._augmented(month)[order], firsts)

        in_threads(compute, np.flatnonzero(~self.industry_sums[:, :, -2].any(axis=1)).tolist())
        return self.industry_sums

    def _augmented(self, month: int) -> Doubles:
        rows = slice(self.starts[month], self.starts[month + 1])
        augmented = np.ones((rows.stop - rows.start, self.width + 2))
        augmented[:, :-2] = self.columns(rows)
        augmented[:, -1] = self.returns[rows]
        return augmented


def _room_for_moments(months: int, width: int) -> tuple[Doubles, Doubles]:
    return np.zeros((months, width + 2, width + 2)), np.zeros((months, NO_INDUSTRY + 1, width + 2))


@dataclass(frozen=True)
class Design:
    """What a model sees: a panel, with the macro scale and the industries of the window that was fitted."""

    panel: Panel
    scaler: MacroScaler
    industries: tuple[int, ...] = ()
    """Those that have a dummy."""
    demeaned: bool = False

    def __len__(self) -> int:
        return len(self.panel.characteristics)

    @cached_property
    def state(self) -> Floats:
        """(1, scaled macro), one row a month."""
        scaled = self.scaler(self.panel.macro)
        return np.column_stack([np.ones(len(scaled)), scaled]).astype(np.float32)

    @cached_property
    def dummy(self) -> NDArray[np.uint8]:
        """Each row's place in `industries`, or one past their end if it has no dummy."""
        places = np.full(NO_INDUSTRY + 1, len(self.industries), np.uint8)
        places[list(self.industries)] = np.arange(len(self.industries))
        return places.take(self.panel.industry)

    @cached_property
    def target_shift(self) -> Doubles:
        """What comes off each month's returns: their mean, when the target is demeaned."""
        if not self.demeaned:
            return np.zeros(len(self.state))
        return np.add.reduceat(self.panel.returns, self.panel.starts[:-1]) / np.diff(self.panel.starts)

    @cached_property
    def target(self) -> Doubles:
        returns = self.panel.returns
        return returns - np.repeat(self.target_shift, np.diff(self.panel.starts)) if self.demeaned else returns

    @property
    def interactions(self) -> int:
        return int(self.state.shape[1]) * self.panel.width

    @property
    def predictors(self) -> int:
        return self.interactions + len(self.industries)

    def narrowed(self, columns: Integers, months: Mask | None = None) -> "Design":
        """A copy of some of the characteristics, in all or some of the months."""
        panel, stocks = self.panel, np.diff(self.panel.starts)
        kept, rows = (slice(None),) * 2 if months is None else (months, np.repeat(months, stocks))
        characteristics = panel.characteristics.take(columns, axis=1)[rows]
        narrow = Panel.of(characteristics, panel.returns[rows], stocks[kept], panel.macro[kept], panel.industry[rows])
        return replace(self, panel=narrow)

    def tasks(self, most_rows: int) -> list[list[tuple[int, slice]]]:
        """Every row once, as (month, rows) blocks that lie within a month, bundled into work for a thread."""
        tasks: dict[int, list[tuple[int, slice]]] = {}
        for month, (start, end) in enumerate(pairwise(self.panel.starts.tolist())):
            for first in range(start, end, most_rows):
                tasks.setdefault(first // _ROWS_A_TASK, []).append((month, slice(first, min(first + most_rows, end))))
        return list(tasks.values())

    def dense(self, rows: Integers) -> Floats:
        """Z itself, for a sample or a block of rows."""
        state = self.state[np.searchsorted(self.panel.starts, rows, side="right") - 1]
        z = (state[:, :, None] * self.panel.columns(rows)[:, None, :]).reshape(len(rows), self.interactions)
        return np.hstack([z, self.dummy[rows, None] == np.arange(len(self.industries))]) if self.industries else z

    def mean_squared_error(self, forecasts: Doubles | float) -> float:
        return float(np.mean(np.square(self.target - forecasts)))
