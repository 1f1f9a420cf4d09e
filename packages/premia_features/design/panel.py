"""The design's two factors, and their monthly moments."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from premia_features.threads import in_threads
from premia_schemas.arrays import Doubles, Floats, Integers

Rows = slice | Integers

# Two-digit SIC codes end at 99.
NO_INDUSTRY = 100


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

    def months_of(self, rows: Integers) -> Integers:
        return np.searchsorted(self.starts, rows, side="right") - 1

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
