"""Forecasters that are made of other forecasters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from premia_features.design import Design
from premia_models.contract import Predictor
from premia_schemas.arrays import Doubles, Integers

Member = TypeVar("Member", bound=Predictor)


@dataclass(frozen=True)
class Sum(Generic[Member]):
    members: Sequence[Member]

    @property
    def weight(self) -> float:
        """Of each member."""
        return 1.0

    def predict(self, design: Design) -> Doubles:
        forecasts: Doubles = np.sum([member.predict(design) for member in self.members], axis=0)
        return forecasts * self.weight


class Average(Sum[Member]):
    @property
    def weight(self) -> float:
        return 1 / len(self.members)


@dataclass(frozen=True)
class OnColumns(Generic[Member]):
    """`inner` was fitted on these characteristics only, in this order, and on any industry dummies."""

    columns: Integers
    inner: Member

    def predict(self, design: Design) -> Doubles:
        return self.inner.predict(design.narrowed(self.columns))
