"""Statistics of groups of rows, and of trailing windows of months.

NaN is missing: a group skips it, and gives it when it has no values.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from premia_schemas.arrays import Doubles, Integers, Mask

LONGEST_LAG = 36
_OUT_OF_REACH = LONGEST_LAG + 1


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


class MonthWindows:
    """Lays all stocks' months along one line, with an empty slot for each month that a stock was absent.

    Stocks lie too far apart for a window to reach from one to the next, and longer absences are cut to that
    same distance, so the line's length is linear in the rows.

    A row holds what a stock did in month t−1, the latest month that a forecast for t may use. Lags count back
    from t, so lag 1 is the row itself.
    """

    def __init__(self, stock: Integers, month: Integers) -> None:
        months_apart = np.minimum(np.diff(month, prepend=month[:1]), _OUT_OF_REACH)
        same_stock = np.diff(stock, prepend=-1) == 0
        self.slot: Integers = np.cumsum(np.where(same_stock, months_apart, _OUT_OF_REACH))
        self._length = int(self.slot.max(initial=_OUT_OF_REACH)) + 2

    def at(self, values: Doubles, lag: int) -> Doubles:
        """Lag 0 is month t itself, which only the target may read."""
        return self._laid_out(values)[self.slot + 1 - lag]

    def mean(self, values: Doubles, first_lag: int, last_lag: int) -> Doubles:
        """Missing unless every month has a value."""
        return self._reduce(np.add, self._laid_out(values), first_lag, last_lag) / (first_lag - last_lag + 1)

    def compounded(self, returns: Doubles, first_lag: int, last_lag: int) -> Doubles:
        """Missing unless every month has a return."""
        return self._reduce(np.multiply, self._laid_out(1 + returns), first_lag, last_lag) - 1

    def holds_known_fault(self, delays: Doubles, first_lag: int, last_lag: int) -> Mask:
        """Whether a month in the window has been found faulty by now, which takes each its delay in months."""
        line, found = self._laid_out(delays), np.zeros(len(delays), dtype=bool)
        for lag in range(last_lag, first_lag + 1) if np.isfinite(delays).any() else ():
            found |= line[self.slot + 1 - lag] < lag
        return found

    def total(self, slots: Integers, values: Doubles, first_lag: int, last_lag: int) -> Doubles:
        """Adds up observations, of which a slot may have any number."""
        by_slot = np.bincount(slots, values, self._length).astype(np.float64, copy=False)
        return self._reduce(np.add, by_slot, first_lag, last_lag)

    def _laid_out(self, values: Doubles) -> Doubles:
        line = np.full(self._length, np.nan)
        line[self.slot] = values
        return line

    def _reduce(self, combine: np.ufunc, line: Doubles, first_lag: int, last_lag: int) -> Doubles:
        # Differencing a running sum would be quicker, but carries rounding error in from outside the window.
        width = first_lag - last_lag + 1
        starts = len(line) - width + 1
        combined = line[:starts].copy()
        for step in range(1, width):
            combine(combined, line[step : step + starts], out=combined)
        return combined[self.slot + 1 - first_lag]


def ends_run(*keys: Integers) -> Mask:
    """Marks the last row of each run of equal keys."""
    is_last = np.ones(len(keys[0]), dtype=bool)
    is_last[:-1] = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
    return is_last


def positive(values: Doubles) -> Doubles:
    """Makes missing whatever cannot be divided by, or have its logarithm taken."""
    return np.where(values > 0, values, np.nan)
