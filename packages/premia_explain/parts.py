"""Takes any forecaster apart into the three kinds of model that can be explained."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from premia_features.design import Design
from premia_models.composite import OnColumns, Sum
from premia_models.contract import Predictor
from premia_models.linear.forecaster import Linear
from premia_models.networks.forecaster import Network
from premia_models.trees.forecaster import Trees
from premia_schemas.arrays import Integers


@dataclass(frozen=True)
class Part:
    """It adds weight × (constant + the model's forecast)."""

    model: Linear | Trees | Network
    weight: float = 1.0
    constant: float = 0.0
    columns: Integers | None = None
    """The characteristics that it sees, if not all."""

    def seen(self, design: Design) -> Design:
        return design if self.columns is None else design.narrowed(self.columns)

    def predictors(self, design: Design) -> Integers:
        """Where its predictors lie among the whole design's."""
        if self.columns is None:
            return np.arange(design.predictors)
        interactions = np.arange(0, design.interactions, design.panel.width)[:, None] + self.columns
        return np.append(interactions, np.arange(design.interactions, design.predictors))

    def variables(self, design: Design) -> Integers | slice:
        """Where its variables lie among all: the characteristics, then the macro variables, then industry."""
        if self.columns is None:
            return slice(None)
        return np.append(self.columns, design.panel.width + np.arange(design.state.shape[1]))


class _OtherKindError(TypeError):
    """A forecaster that is neither linear, nor trees, nor a network, nor made of those."""


def can_be_explained(forecaster: Predictor) -> bool:
    try:
        list(parts(forecaster))
    except _OtherKindError:
        return False
    return True


def parts(forecaster: Predictor) -> Iterator[Part]:
    match forecaster:
        case Linear() | Trees() | Network():
            yield Part(forecaster)
        case Sum(members):
            for member in members:
                yield from (replace(part, weight=part.weight * forecaster.weight) for part in parts(member))
        case OnColumns(columns, inner):
            for part in parts(inner):
                yield replace(part, columns=columns if part.columns is None else columns[part.columns])
        case _:
            # Last, since XGBoost is slow to import.
            from premia_models.trees.boosted import Boosted

            if not isinstance(forecaster, Boosted):
                raise _OtherKindError(type(forecaster).__name__)
            base, trees = forecaster.base_and_trees
            yield Part(trees, constant=base)
