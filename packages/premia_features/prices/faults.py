"""Moves of a price that were no return: bad ticks, which are undone, and changes of unit.

A move's size alone never condemns it, or real crashes would go. Most of the evidence comes after the move, so
each fault carries the month in which it came to light, and features may act on it only from then on.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby
from math import log
from typing import NamedTuple

import numpy as np

from premia_features.months import month_of
from premia_schemas.arrays import Doubles, Integers, Mask

# All sizes are of log moves. In 2008 real stocks lost three quarters in a month and won it back in the next,
# so a move under five-fold is a tick only if it is undone at once and is far outside the stock's usual range.
_SMALLEST_TICK = log(1.8)
_LARGE_TICK = log(5)
_FAR_OUTSIDE = 20
_ORDINARY = 6
"""Both are multiples of the stock's usual move."""
_LONGEST_TICK_DAYS = 100
_MOST_LEFT = 0.25
"""The share of a move that may be left once it is undone."""
_UNITS = (log(100), log(1000))
_UNIT_TOLERANCE = (0.1, 0.35)
_USUAL_MOVES = 20
_MOVES_AFTER = 5
_FEWEST_STOCKS = 5
_CRASH_VOLUME = 5


class _FalseMove(NamedTuple):
    row: int
    """The move ends at this row's price."""
    direction: int
    known: int
    """The month in which it was first suspected."""
    is_proved: bool


@dataclass(frozen=True)
class Verdicts:
    """One entry for each of a run of periods."""

    known: Doubles
    """The month in which its return was first suspected, or NaN."""
    is_false: Mask
    """With hindsight, which only targets may use."""


class Faults:
    def __init__(self, stock: Integers, day: Integers, price: Doubles, volume: Doubles | None, limit: float) -> None:
        """The rows are sorted by stock and day. `limit` is the largest return that can be believed."""
        self._stock, self._day, self._volume = stock, day, volume
        self._level = np.log(price)
        self._move = np.where(np.diff(stock, prepend=-1) == 0, np.diff(self._level, prepend=0), np.nan)
        self._false: dict[int, _FalseMove] = {}
        self.is_tick = np.zeros(len(day), dtype=bool)
        """The prices that were undone."""
        self.undoing: list[int] = []
        """The rows at which they were."""
        jumps = np.flatnonzero(np.abs(self._move) >= _SMALLEST_TICK)
        self._month = dict(zip(jumps.tolist(), month_of(day[jumps]).tolist(), strict=True))
        self._find_common_changes(jumps)
        opened: list[int] = []
        for row in jumps.tolist():
            opened = [first for first in opened if self._is_within_reach(first, row)]
            first = next((first for first in reversed(opened) if self._undoes(first, row)), None)
            if first is not None:
                opened.remove(first)
                self._record_tick(first, row)
            elif self._is_like_a_unit(row):
                self._record(row, row, is_proved=self._trades_on_calmly(row))
            # The move back to the true price starts no tick, unless it is itself past belief.
            if first is None or self._move[row] > np.log1p(limit):
                opened.append(row)

    def judge(self, ends: Integers) -> Verdicts:
        """Of the returns that end at these rows. A tick that comes and goes within a period leaves it sound."""
        known, is_false = np.full(len(ends), np.nan), np.zeros(len(ends), dtype=bool)
        by_period = defaultdict(list)
        for move in sorted(self._false.values(), key=lambda move: move.known):
            if (period := int(np.searchsorted(ends, move.row))) < len(ends):
                by_period[period].append(move)
        for period, moves in by_period.items():
            is_false[period] = sum(move.direction for move in moves if move.is_proved) != 0
            balance, over = 0, int(month_of(self._day[ends[[period]]])[0])
            for month, found in groupby(moves, key=lambda move: max(move.known, over)):
                if balance := balance + sum(move.direction for move in found):
                    known[period] = month
                    break
        return Verdicts(known, is_false)

    def _record(self, row: int, known_at: int, is_proved: bool) -> None:
        move = _FalseMove(row, 1 if self._move[row] > 0 else -1, self._month[known_at], is_proved)
        earlier = self._false.get(row, move)
        self._false[row] = earlier._replace(is_proved=is_proved or earlier.is_proved)

    def _record_tick(self, first: int, row: int) -> None:
        self._record(first, row, is_proved=True)
        self._record(row, row, is_proved=True)
        self.is_tick[first:row] = True
        self.undoing.append(row)

    def _find_common_changes(self, jumps: Integers) -> None:
        """A new currency moves most stocks many-fold on one day."""
        large = jumps[np.abs(self._move[jumps]) >= _LARGE_TICK]
        for rows in (large[self._move[large] > 0], large[self._move[large] < 0]):
            days, counts = np.unique(self._day[rows], return_counts=True)
            for day, count in zip(days[counts >= _FEWEST_STOCKS], counts[counts >= _FEWEST_STOCKS], strict=True):
                if 2 * count > np.count_nonzero(self._day == day):
                    for row in rows[self._day[rows] == day].tolist():
                        self._record(row, row, is_proved=True)

    def _is_within_reach(self, first: int, row: int) -> bool:
        return bool(self._stock[first] == self._stock[row] and self._day[row] - self._day[first] <= _LONGEST_TICK_DAYS)

    def _undoes(self, first: int, row: int) -> bool:
        size, left = abs(self._move[first]), abs(self._move[first] + self._move[row])
        if left > _MOST_LEFT * size or abs(self._level[row] - self._level[first - 1]) > 2 * _MOST_LEFT * size:
            return False
        if size >= _LARGE_TICK and left <= _MOST_LEFT * size / 2:
            return True
        usual = self._usual_move(first)
        return bool(row == first + 1 and size > _FAR_OUTSIDE * usual and left <= _ORDINARY * usual)

    def _is_like_a_unit(self, row: int) -> bool:
        """Pence to pounds, or the like. A crash of just that size brings a rush of trading."""
        distance = min(abs(abs(self._move[row]) - unit) for unit in _UNITS)
        if distance > np.clip(np.nan_to_num(_ORDINARY * self._usual_move(row), nan=np.inf), *_UNIT_TOLERANCE):
            return False
        if self._volume is None:
            return True
        usual = np.nan_to_num(self._volume[self._before(row)]).mean()
        return not self._volume[row] > _CRASH_VOLUME * usual > 0

    def _trades_on_calmly(self, row: int) -> bool:
        """After a real loss of 99%, a stock stops trading or swings wildly."""
        after = slice(row + 1, row + 1 + _MOVES_AFTER)
        moves = np.abs(self._move[after][self._stock[after] == self._stock[row]])
        return bool(moves.any() and np.median(moves) <= np.fmax(3 * self._usual_move(row), 0.15))

    def _before(self, row: int) -> Integers:
        rows = np.arange(max(row - _USUAL_MOVES, 0), row)
        return np.extract(self._stock[rows] == self._stock[row], rows)

    def _usual_move(self, row: int) -> float:
        """The mean size of the stock's last moves, or NaN if it has hardly moved."""
        moves = np.abs(self._move[[before for before in self._before(row) if before not in self._false]])
        moves = moves[moves > 0]
        return float(moves.mean()) if len(moves) >= _MOVES_AFTER else np.nan
