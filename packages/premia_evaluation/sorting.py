"""Sorts one month's stocks into deciles. The breakpoints are those of pandas' `qcut`; ties are shared."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from premia_evaluation.within_month import is_flat
from premia_schemas.arrays import Doubles

DECILES = 10


@dataclass(frozen=True)
class Sort:
    """A cell holds the stocks whose forecast equals one breakpoint, or lies between the same two."""

    cells: NDArray[np.intp]
    """Each stock's cell."""
    shares: Doubles
    """Cells by deciles: the part of a stock that each decile holds. Only a tie across a breakpoint is split."""

    def totals(self, values: Doubles | None = None) -> Doubles:
        """Each decile's sum of `values`, or its number of stocks."""
        return np.bincount(self.cells, values, len(self.shares)) @ self.shares


def sort_into_deciles(forecasts: Doubles) -> Sort:
    """Needs at least as many stocks as deciles. Tied stocks hold equal parts of the places that they fill."""
    count = len(forecasts)
    ascending = np.sort(forecasts)
    if is_flat(ascending[[0, -1]]):
        forecasts = ascending = np.zeros(count)
    decile_edges = np.append(0, np.arange(1, DECILES + 1) * (count - 1) // DECILES + 1)
    breakpoints = ascending[decile_edges[1:-1] - 1]
    ties = np.concatenate([ascending.searchsorted(breakpoints, "left"), ascending.searchsorted(breakpoints, "right")])
    cell_edges = np.sort(np.append(ties, [0, count]))
    # Eighteen comparisons of a whole column are several times faster than a search for each stock.
    passed = np.concatenate([forecasts >= breakpoints[:, None], forecasts > breakpoints[:, None]])
    places = np.diff(decile_edges.clip(cell_edges[:-1, None], cell_edges[1:, None]))
    return Sort(passed.sum(axis=0, dtype=np.uint8).astype(np.intp), places / np.diff(cell_edges).clip(1)[:, None])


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
