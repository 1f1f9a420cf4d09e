"""A forecast as a base value plus one contribution for each predictor."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from premia_explain.names import INDUSTRY
from premia_features.design import Design
from premia_schemas.arrays import Doubles


@dataclass(frozen=True)
class Contributions:
    design: Design
    base: Doubles
    values: Doubles
    """Rows × predictors."""

    def by_predictor(self, macro_variables: Sequence[str]) -> dict[str, Doubles]:
        names = self.design.panel.names
        products = (f"{name}*{variable}" for variable in macro_variables for name in names)
        dummies = (f"{INDUSTRY} {code:02}" for code in self.design.industries)
        return dict(zip([*names, *products, *dummies], self.values.T, strict=True))

    def by_characteristic(self) -> dict[str, Doubles]:
        """Sums each characteristic's predictors within a row. Any industry dummies count as one more."""
        design = self.design
        interactions, dummies = np.split(self.values, [design.interactions], axis=1)
        sums = interactions.reshape(len(self.base), design.state.shape[1], design.panel.width).sum(axis=1)
        named = dict(zip(design.panel.names, sums.T, strict=True))
        return named | ({INDUSTRY: dummies.sum(axis=1)} if design.industries else {})


def average_stocks(design: Design) -> Doubles:
    """Each month's mean of the predictors, over all its stocks."""
    averages, industries = np.empty((len(design.state), design.predictors)), len(design.industries)
    for month, (start, end) in enumerate(pairwise(design.panel.starts)):
        means = design.panel.columns(slice(start, end)).mean(axis=0, dtype=np.float64)
        shares = np.bincount(design.dummy[start:end], minlength=industries)[:industries] / (end - start)
        averages[month] = np.append(np.outer(design.state[month], means), shares)
    return averages
