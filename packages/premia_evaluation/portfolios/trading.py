"""Holds a long-short portfolio from one month to the next."""

from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray

from premia_evaluation.portfolios.formation import Legs
from premia_evaluation.portfolios.months import Opening, Positions, follows
from premia_schemas.arrays import Doubles

ROUNDING = 1e-12
"""Two legs that hold the same stocks differ by less than this, which must not pass for a return or a trade."""


class Book:
    """A dollar long and a dollar short. It starts from cash, as it does again after a month off."""

    def __init__(self) -> None:
        self._month = date.min
        self._stocks: Positions = np.empty(0, np.intp)
        self._weights: Doubles = np.empty(0)

    def trade(self, opening: Opening, legs: Legs, returns: Doubles, rate: float) -> tuple[float, float]:
        """The month's spread, and the dollars traded at its start: Σ|new weight − last month's, drifted|."""
        stocks, weights, earned = opening.stocks[legs.members], legs.long - legs.short, returns[legs.members]
        changes: NDArray[Any] = weights
        if follows(opening.month, self._month):
            changes = np.bincount(np.concatenate([stocks, self._stocks]), np.concatenate([weights, -self._weights]))
        growth = np.maximum(earned + (1 + rate), 0)
        self._month, self._stocks = opening.month, stocks
        self._weights = _drifted(legs.long, growth) - _drifted(legs.short, growth)
        return _unless_rounding((weights * earned).sum()), _unless_rounding(np.abs(changes).sum())


def _drifted(weights: Doubles, growth: Doubles) -> Doubles:
    grown = weights * growth
    return grown / (grown.sum() or 1)


def _unless_rounding(value: float) -> float:
    return float(value) if abs(value) > ROUNDING else 0.0
