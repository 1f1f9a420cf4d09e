"""Trailing windows of calendar months over a table of stock-months.

A table row holds what a stock did in month t−1, the latest month that a forecast for t may use. Lags count
back from t, so lag 1 is the row itself.
"""

import numpy as np

from premia_schemas.arrays import Doubles, Integers

LONGEST_LAG = 36
_OUT_OF_REACH = LONGEST_LAG + 1


class Windows:
    """Lays all stocks' months along one line, with an empty slot for each month that a stock was absent.

    Stocks lie too far apart for a window to reach from one to the next, and longer absences are cut to that
    same distance, so the line's length is linear in the rows.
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
