"""Sorts one month's stocks into groups. The breakpoints are those of pandas' `qcut`; ties are shared."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from premia_evaluation.within_month import is_flat
from premia_schemas.arrays import Doubles, Mask

DECILES = 10


@dataclass(frozen=True)
class Sort:
    """A cell holds the stocks whose forecast equals one breakpoint, or lies between the same two."""

    cells: NDArray[np.intp]
    """Each stock's cell."""
    shares: Doubles
    """Cells by groups: the part of a stock that each group holds. Only a tie across a breakpoint is split."""

    def totals(self, values: Doubles | None = None) -> Doubles:
        """Each group's sum of `values`, or its number of stocks."""
        return np.bincount(self.cells, values, len(self.shares)) @ self.shares

    def extremes(self) -> tuple[Doubles, Doubles]:
        """Each stock's part in the top group, and in the bottom one."""
        return self.shares[:, -1].take(self.cells), self.shares[:, 0].take(self.cells)


def sort_into_deciles(forecasts: Doubles) -> Sort:
    return sort_into_groups(forecasts, DECILES)


def sort_into_groups(forecasts: Doubles, groups: int, reference: Mask | None = None) -> Sort:
    """Tied stocks hold equal parts of the places that they fill.

    The breakpoints come from the `reference` stocks, such as the NYSE's, or else from all. There must be at least as
    many of those as groups.
    """
    ascending = np.sort(forecasts if reference is None else forecasts[reference])
    count = len(ascending)
    if is_flat(ascending[[0, -1]] if reference is None else forecasts):
        forecasts, ascending = np.zeros(len(forecasts)), np.zeros(count)
    group_edges = np.append(0, np.arange(1, groups + 1) * (count - 1) // groups + 1)
    breakpoints = ascending[group_edges[1:-1] - 1]
    ties = np.concatenate([ascending.searchsorted(breakpoints, "left"), ascending.searchsorted(breakpoints, "right")])
    cell_edges = np.sort(np.append(ties, [0, count]))
    # Eighteen comparisons of a whole column are several times faster than a search for each stock.
    passed = np.concatenate([forecasts >= breakpoints[:, None], forecasts > breakpoints[:, None]])
    shares = (
        np.diff(group_edges.clip(cell_edges[:-1, None], cell_edges[1:, None])) / np.diff(cell_edges).clip(1)[:, None]
    )
    # A cell between two breakpoints is one group's, even if no reference stock falls in it.
    empty = np.flatnonzero(np.diff(cell_edges) == 0)
    shares[empty, empty // 2] = 1
    return Sort(passed.sum(axis=0, dtype=np.uint8).astype(np.intp), shares)


def deciles(forecasts: ArrayLike) -> pl.DataFrame:
    """The deciles of one month's forecasts, in their order: 1 is the lowest and 10 the highest.

    A stock tied across a breakpoint is shared among `lowest_decile` to `highest_decile`, and its `decile` is
    null. With fewer than ten stocks all three are null.
    """
    values = np.asarray(forecasts, dtype=np.float64)
    ends = {"lowest_decile": pl.Int64, "highest_decile": pl.Int64}
    table = pl.DataFrame(schema=ends).clear(len(values))
    if len(values) >= DECILES:
        sort = sort_into_deciles(values)
        held = sort.shares[sort.cells] > 0
        table = pl.DataFrame([held.argmax(axis=1) + 1, DECILES - held[:, ::-1].argmax(axis=1)], ends, orient="col")
    lowest, highest = map(pl.col, ends)
    return table.select(pl.when(lowest == highest).then(lowest).alias("decile"), *ends)
