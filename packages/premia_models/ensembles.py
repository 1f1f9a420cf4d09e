"""Weighted sums of other models' forecasts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from premia_schemas.result_tables import CONSTANT_MODEL

Values = NDArray[np.float64]


@dataclass(frozen=True)
class Ensemble:
    name: str
    description: str
    weigh: Callable[[Mapping[str, Values], Values], dict[str, float]]
    """Each member's weight, from the members' forecasts for the validation rows and those rows' returns."""
    version: int
    effort: float = 1


def combine(weights: Mapping[str, float], forecasts: Mapping[str, Values]) -> Values:
    combined: Values = np.array(list(weights.values())) @ np.array([forecasts[member] for member in weights])
    return combined


def _equally(forecasts: Mapping[str, Values], returns: Values) -> dict[str, float]:
    members = [member for member in forecasts if member != CONSTANT_MODEL] or [CONSTANT_MODEL]
    return dict.fromkeys(members, 1 / len(members))


def _by_least_squares(forecasts: Mapping[str, Values], returns: Values) -> dict[str, float]:
    """The non-negative weights that sum to 1 and have the least squared error."""
    from scipy.optimize import nnls

    errors = np.column_stack([returns - values for values in forecasts.values()])
    root = np.linalg.qr(errors / (np.linalg.norm(errors) or 1), mode="r")
    # Pulling the sum towards 1 only scales the constrained solution, so dividing by the sum recovers it.
    weights, _ = nnls(np.vstack([root, np.ones(len(forecasts))]), np.append(np.zeros(len(root)), 1))
    return dict(zip(forecasts, (weights / weights.sum()).tolist(), strict=True))


AVERAGE = Ensemble("average", "The plain average of the study's models, without the constant.", _equally, version=1)
BLEND = Ensemble(
    "blend", "The study's models and the constant, weighted to do best on validation.", _by_least_squares, version=1
)
