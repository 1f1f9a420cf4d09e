"""The design's two factors, and their monthly moments."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from premia_features.threads import in_threads, thread_count
from premia_schemas.arrays import Doubles, Floats, Integers
from premia_schemas.registry import PAST_SIGNALS

Rows = slice | Integers

# Two-digit SIC codes end at 99.
NO_INDUSTRY = 100


@dataclass(frozen=True)
class PanelArrays:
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
    market_cap: Doubles | None = None
    """As it was when the month began, and NaN where it is unknown."""
    ranked: bool = True
    """Whether the characteristics are ranks, and so average zero in every month."""
    weights: Doubles | None = None
    """Of each row in a fit and in the moments. They average 1."""
    read_past: Callable[[], Floats] | None = None
    """Gives `past`, which few models ask for."""

    @classmethod
    def of(
        cls,
        characteristics: Floats,
        returns: Doubles,
        stocks_by_month: Integers,
        macro: Doubles,
        industry: NDArray[np.uint8] | None = None,
        names: tuple[str, ...] = (),
        *,
        market_cap: Doubles | None = None,
        ranked: bool = True,
    ) -> Self:
        starts = np.concatenate([[0], np.cumsum(stocks_by_month)]).astype(np.int64)
        industry = np.full(len(returns), NO_INDUSTRY, np.uint8) if industry is None else industry
        room = _room_for_moments(len(macro), characteristics.shape[1])
        return cls(
            characteristics, returns, industry, starts, macro, names, *room, market_cap=market_cap, ranked=ranked
        )

    @property
    def width(self) -> int:
        return int(self.moments.shape[1]) - 2

    @property
    def past(self) -> Floats:
        """Rows × `PAST_SIGNALS`. Rows that have no past, such as made-up ones, are average in all of them."""
        return self.read_past() if self.read_past else np.zeros((len(self.returns), len(PAST_SIGNALS)), np.float32)

    def with_past(self) -> "PanelArrays":
        """The past's signals as further characteristics."""
        moments, sums = _room_for_moments(len(self.macro), self.width + len(PAST_SIGNALS))
        wider, names = np.hstack([self.characteristics, self.past]), (*self.names, *PAST_SIGNALS)
        return replace(self, characteristics=wider, names=names, moments=moments, industry_sums=sums, read_past=None)

    def months_of(self, rows: Integers) -> Integers:
        return np.searchsorted(self.starts, rows, side="right") - 1

    def month_means(self, values: Doubles) -> Doubles:
        """Of a value for each row, one mean a month. Rows count equally."""
        means: Doubles = np.add.reduceat(values, self.starts[:-1]) / np.diff(self.starts)
        return means

    def by_row(self, monthly: Doubles) -> Doubles:
        """A value for each month, repeated for its rows."""
        return np.repeat(monthly, np.diff(self.starts))

    def weighted(self, values: Doubles) -> Doubles:
        return values if self.weights is None else values * self.weights

    def with_target(self, returns: Doubles, weights: Doubles | None = None) -> "PanelArrays":
        """The same predictors, with something else to fit. Weights are rescaled to average 1."""
        moments, sums = _room_for_moments(len(self.macro), self.width)
        weights = None if weights is None else weights / weights.mean()
        return replace(self, returns=returns, weights=weights, moments=moments, industry_sums=sums)

    def columns(self, rows: Rows) -> Floats:
        return self.transform(self.characteristics[rows]) if self.transform else self.characteristics[rows]

    def transformed(self, transform: Callable[[Floats], Floats]) -> "PanelArrays":
        moments, sums = _room_for_moments(len(self.macro), transform(self.characteristics[:1]).shape[1])
        return replace(self, moments=moments, industry_sums=sums, transform=transform)

    def window(self, first_month: int, end_month: int) -> "PanelArrays":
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
            market_cap=None if self.market_cap is None else self.market_cap[rows],
            weights=None if self.weights is None else self.weights[rows],
            read_past=lambda: self.past[rows],
        )

    def take(self, rows: Integers) -> "PanelArrays":
        """A copy of these rows, which are in order. Months that have none of them are left out."""
        months, stocks = np.unique(self.months_of(rows), return_counts=True)
        taken = PanelArrays.of(
            self.characteristics.take(rows, axis=0),
            self.returns[rows],
            stocks,
            self.macro[months],
            self.industry[rows],
            self.names,
            market_cap=None if self.market_cap is None else self.market_cap[rows],
            ranked=self.ranked,
        )
        weights = None if self.weights is None else self.weights[rows] / self.weights[rows].mean()
        return replace(taken, weights=weights, read_past=lambda: self.past.take(rows, axis=0))

    def monthly_moments(self) -> Doubles:
        def compute(months: Integers) -> None:
            for month in months:
                augmented = self._augmented(month, power=0.5)
                self.moments[month] = augmented.T @ augmented

        # One month is too little work to hand to a thread.
        in_threads(compute, np.array_split(np.flatnonzero(self.moments[:, -2, -2] == 0), 4 * thread_count()))
        return self.moments

    def monthly_industry_sums(self) -> Doubles:
        from scipy.sparse import csc_array

        def compute(month: int) -> None:
            industry = self.industry[self.starts[month] : self.starts[month + 1]]
            ones, shape = np.ones(len(industry)), (NO_INDUSTRY + 1, len(industry))
            dummies = csc_array((ones, industry, np.arange(len(industry) + 1)), shape)
            self.industry_sums[month] = dummies @ self._augmented(month, power=1)

        in_threads(compute, np.flatnonzero(~self.industry_sums[:, :, -2].any(axis=1)).tolist())
        return self.industry_sums

    def _augmented(self, month: int, power: float) -> Doubles:
        """A, with each row times this power of its weight."""
        rows = slice(self.starts[month], self.starts[month + 1])
        augmented = np.empty((rows.stop - rows.start, self.width + 2))
        augmented[:, :-2] = self.columns(rows)
        augmented[:, -2] = 1
        augmented[:, -1] = self.returns[rows]
        if self.weights is not None:
            augmented *= self.weights[rows, None] ** power
        return augmented


def slices(end: int, size: int, start: int = 0) -> list[slice]:
    """Cuts a range into blocks of this size, and a last one of what is left."""
    return [slice(first, min(first + size, end)) for first in range(start, end, size)]


def _room_for_moments(months: int, width: int) -> tuple[Doubles, Doubles]:
    return np.zeros((months, width + 2, width + 2)), np.zeros((months, NO_INDUSTRY + 1, width + 2))
