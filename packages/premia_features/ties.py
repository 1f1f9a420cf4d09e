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
    firsts = np.flatnonzero(np.diff(values[order], prepend=np.nan) != 0)
    return Ties(order, firsts, np.diff(firsts, append=len(values)))
