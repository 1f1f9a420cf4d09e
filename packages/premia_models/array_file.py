"""Named arrays as a safetensors file, which is how fitted models are kept. The names are part of the store's format."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save


def save_arrays(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    # safetensors copies raw memory, and would store a transposed or strided array as other numbers without a word.
    return save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def load_arrays(data: bytes) -> dict[str, NDArray[Any]]:
    return load(data)
