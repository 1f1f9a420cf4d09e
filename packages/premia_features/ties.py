"""Runs of equal values, from which mean ranks follow."""

from typing import NamedTuple

import numpy as np

from premia_schemas.arrays import Doubles, Integers


class Ties(NamedTuple):
    order: Integers
    """Sorts the values."""
    firsts: Integers
    """Where each run begins in that order."""
    sizes: Integers


def find_ties(values: Doubles) -> Ties:
    order = values.argsort()
    ordered, is_edge = values.take(order), np.ones(len(values) + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_edge[1:-1])
    (edges,) = is_edge.nonzero()
    return Ties(order, edges[:-1], edges[1:] - edges[:-1])
