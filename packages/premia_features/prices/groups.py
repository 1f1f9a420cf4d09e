"""Statistics of numbered groups of rows. NaN is missing: skipped going in, and the result for no values."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from premia_schemas.arrays import Doubles, Integers, Mask


@dataclass(frozen=True)
class Groups:
    of_row: Integers
    size: int

    @classmethod
    def by(cls, first: Doubles, second: Integers) -> "Groups":
        """One group for each pair of values that occurs."""
        pairs = pl.DataFrame({"first": first, "second": second}).to_struct()
        of_row = pairs.rank("dense").to_numpy().astype(np.int64) - 1
        return cls(of_row, int(of_row.max(initial=0)) + 1)

    def count(self, values: Doubles) -> Doubles:
        return self._add(~np.isnan(values))

    def sum(self, values: Doubles) -> Doubles:
        return np.where(self.count(values) > 0, self._add_known(values), np.nan)

    def mean(self, values: Doubles) -> Doubles:
        return self._add_known(values) / positive(self.count(values))

    def std(self, values: Doubles) -> Doubles:
        deviations = values - self.mean(values)[self.of_row]
        return np.sqrt(self._add_known(deviations**2) / positive(self.count(values) - 1))

    def max(self, values: Doubles) -> Doubles:
        largest = np.full(self.size, np.nan)
        np.fmax.at(largest, self.of_row, values)
        return largest

    def last(self, values: Doubles) -> Doubles:
        """The last known value. Each group's rows must lie together."""
        known = np.flatnonzero(~np.isnan(values))
        rows = known[ends_run(self.of_row[known])]
        latest = np.full(self.size, np.nan)
        latest[self.of_row[rows]] = values[rows]
        return latest

    def _add_known(self, values: Doubles) -> Doubles:
        return self._add(np.where(np.isnan(values), 0, values))

    def _add(self, values: Doubles | Mask) -> Doubles:
        return np.bincount(self.of_row, values, self.size).astype(np.float64, copy=False)


def ends_run(*keys: Integers) -> Mask:
    """Marks the last row of each run of equal keys."""
    is_last = np.ones(len(keys[0]), dtype=bool)
    is_last[:-1] = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
    return is_last


def positive(values: Doubles) -> Doubles:
    """Makes missing whatever cannot be divided by, or have its logarithm taken."""
    return np.where(values > 0, values, np.nan)
