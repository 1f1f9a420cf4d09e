"""Ranks by way of integers that hold a value above its place. NumPy sorts those three times as fast as it argsorts."""

import numpy as np
from numba import uint32, uint64
from numpy.typing import NDArray

from premia_schemas.arrays import Floats, Integers
from premia_schemas.compiled import kernel

_INFINITY, _MAGNITUDE = 0x7F800000, 0x7FFFFFFF
_MISSING = np.iinfo(np.int64).max


@kernel
def sorting_keys(bits: NDArray[np.int32], keys: Integers) -> None:
    """`bits` are those of single-precision numbers. Both zeros get one value, and NaN sorts last."""
    for row in range(bits.shape[0]):
        for place in range(bits.shape[1]):
            magnitude = bits[row, place] & _MAGNITUDE
            value = -magnitude if bits[row, place] < 0 else magnitude
            keys[row, place] = _MISSING if magnitude > _INFINITY else (value << 32) | place


@kernel
def ranks_from_keys(keys: Integers, ranks: Floats) -> None:
    """From each row's sorted keys. The ranks of missing values are left as they are."""
    firsts = np.empty(keys.shape[1], np.int32)
    for row in range(len(keys)):
        ordered, present = keys[row], keys.shape[1]
        while present and ordered[present - 1] == _MISSING:
            present -= 1
        # Each run of ties is found from both ends, with no branch for the processor to guess wrong.
        first, last, previous = 0, present - 1, _MISSING
        for place in range(present):
            value = ordered[place] >> 32
            first, previous = first if value == previous else place, value
            firsts[place] = first
        for place in range(present - 1, -1, -1):
            key = ordered[uint64(place)]
            last, previous = last if key >> 32 == previous else place, key >> 32
            ranks[row, uint32(key)] = np.float32(firsts[uint64(place)] + last + 1 - present) / np.float32(present + 1)
