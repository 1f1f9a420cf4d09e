"""A forecast as a base value plus one contribution for each predictor."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from premia_features.design import Design

Doubles = NDArray[np.float64]
Integers = NDArray[np.int64]

# Features are named in lower case, so these collide with none.
BASE, INDUSTRY = "Base", "Industry"


@dataclass(frozen=True)
class Contributions:
    base: Doubles
    values: Doubles
    """Rows × predictors."""


def months_of(design: Design, rows: Integers) -> Integers:
    return np.searchsorted(design.panel.starts, rows, side="right") - 1


def average_stocks(design: Design) -> Doubles:
    """Each month's mean of the predictors, over all its stocks."""
    averages, industries = np.empty((len(design.state), design.predictors)), len(design.industries)
    for month, (start, end) in enumerate(pairwise(design.panel.starts)):
        means = design.panel.columns(slice(start, end)).mean(axis=0, dtype=np.float64)
        shares = np.bincount(design.dummy[start:end], minlength=industries)[:industries] / (end - start)
        averages[month] = np.append(np.outer(design.state[month], means), shares)
    return averages


def by_characteristic(values: Doubles, design: Design) -> Doubles:
    """Sums each characteristic's predictors within a row. Any industry dummies make one last column."""
    interactions, dummies = np.split(values, [design.interactions], axis=1)
    sums: Doubles = interactions.reshape(len(values), design.state.shape[1], design.panel.width).sum(axis=1)
    return np.column_stack([sums, dummies.sum(axis=1)]) if design.industries else sums


def characteristic_names(design: Design) -> list[str]:
    return [*design.panel.names, *[INDUSTRY] * bool(design.industries)]


def predictor_names(design: Design, macro_variables: Sequence[str]) -> list[str]:
    names = design.panel.names
    products = (f"{name}*{variable}" for variable in macro_variables for name in names)
    return [*names, *products, *(f"{INDUSTRY} {code:02}" for code in design.industries)]
