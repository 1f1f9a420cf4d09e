"""Minibatches of many months by some stocks, so that the first layer can stay factored."""

import math

import numpy as np

from premia_schemas.arrays import Integers

_LEAST_STEPS_AN_EPOCH = 30
_LEAST_SIDE = 6


def batch_side(batch_size: int, rows: int) -> int:
    """A batch is this many groups of this many stocks. It is halved until an epoch has enough steps."""
    side = math.isqrt(batch_size)
    while side**2 * _LEAST_STEPS_AN_EPOCH > rows and side // 2 >= _LEAST_SIDE:
        side //= 2
    return side


def draw_epoch(starts: Integers, side: int, random: np.random.Generator) -> tuple[Integers, Integers]:
    """Each group's month (steps × side) and rows (steps × side × side).

    A month's count of groups is rounded at random, so every row is drawn once on average, however small
    its month.
    """
    stocks = np.diff(starts)
    groups = np.floor(stocks / side + random.random(len(stocks))).astype(np.int64)
    if not groups.any():
        groups += 1
    months, firsts = np.repeat(np.arange(len(stocks)), groups), groups.cumsum() - groups
    rows = np.empty((len(months), side), np.int64)
    for month in np.flatnonzero(groups):
        shuffled = starts[month] + random.permutation(stocks[month])
        rows[firsts[month] : firsts[month] + groups[month]] = np.resize(shuffled, (groups[month], side))
    turn = np.arange(len(months)) - firsts[months]
    # Stocks in a month share its shocks. Spacing each month's groups evenly through the epoch lets those
    # cancel between neighbouring batches, as they do when rows are drawn one by one.
    order = np.argsort((turn + random.random(len(stocks))[months]) / groups[months])
    order = np.resize(order, (math.ceil(len(order) / side), side))
    return months[order], rows.take(order, axis=0)
