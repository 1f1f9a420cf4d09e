"""What a classifier is: a path of ever more flexible fits, and a loss by which to choose among them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from premia_schemas.arrays import Doubles, Floats

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Classifier:
    name: str
    path: Callable[[Floats, Doubles, Floats, int], Iterator[Doubles]]
    """From training predictors, their 0/1 labels, other rows and a seed: those rows' scores at each step."""
    loss: Callable[[Doubles, Doubles], float]
    """Of labels and scores."""
    gives_log_odds: bool = True


def log_loss(labels: Doubles, log_odds: Doubles) -> float:
    return float(np.mean(np.logaddexp(0, log_odds) - labels * log_odds))
