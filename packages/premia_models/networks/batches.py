"""Minibatches of many months by some stocks, so that the first layer can stay factored."""

import math

import numpy as np

from premia_schemas.arrays import Integers

_LEAST_STEPS_AN_EPOCH = 30
_LEAST_SIDE = 6


def batch_side(batch_size: int, rows: int) -> int:
    """A batch is this many groups of this many stocks. It shrinks until an epoch has enough steps.

    Halving leaves few distinct sizes, and each size is compiled only once.
    """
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
    shuffled = np.arange(starts[-1])
    for month in np.flatnonzero(groups):
        random.shuffle(shuffled[starts[month] : starts[month + 1]])
    months = np.repeat(np.arange(len(stocks)), groups)
    turn = np.arange(len(months)) - np.repeat(groups.cumsum() - groups, groups)
    # Stocks in a month share its shocks. Spacing each month's groups evenly through the epoch lets those
    # cancel between neighbouring batches, as they do when rows are drawn one by one.
    order = np.argsort((turn + random.random(len(stocks))[months]) / groups[months])
    order = np.resize(order, (math.ceil(len(order) / side), side))
    months, turn = months[order], turn[order]
    within = (turn[..., None] * side + np.arange(side)) % stocks[months, None]
    return months, shuffled[starts[months, None] + within]
