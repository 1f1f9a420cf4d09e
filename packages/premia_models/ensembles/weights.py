"""Weighted averages, with equal weights or the user's."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import Field, NonNegativeFloat

from premia_features.design import PanelArrays
from premia_models.ensembles.contract import Combiner, Rule, Scores, without_constant
from premia_schemas.arrays import Doubles
from premia_schemas.errors import SettingsError
from premia_schemas.section import Section


class AverageOptions(Section):
    weights: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    """As in {pls = 2, rf = 1}: they are scaled to sum to 1, and other models get none. Empty means equal weights."""


def combine(weights: Mapping[str, float], scores: Scores) -> Doubles:
    combined: Doubles = np.array(list(weights.values())) @ np.array([scores[member] for member in weights])
    return combined


def average_weights(members: Sequence[str], given: Mapping[str, float] | None = None) -> dict[str, float]:
    """Equal, or in the given proportions. They sum to 1."""
    given = given or dict.fromkeys(members, 1)
    if unknown := [member for member in given if member not in members]:
        raise SettingsError(f"There is a weight for {unknown[0]!r}, which is not among {', '.join(members)}.")
    total = sum(given.values())
    if not 0 < total < np.inf or min(given.values()) < 0:
        raise SettingsError("Weights must be finite and not negative, and one at least must be above 0.")
    return {member: given[member] / total for member in members if given.get(member)}


def learn_nothing(members: Sequence[str], forecasts: Scores, rows: PanelArrays, options: AverageOptions) -> Rule:
    if not options.weights:
        return {"weights": average_weights(without_constant(members))}
    # A model of the user's own may be absent for a year. If all the weight is on such, the constant is left.
    present = {member: weight for member, weight in options.weights.items() if weight and member in members}
    return {"weights": average_weights(list(present) or without_constant([]), present)}


def apply_weights(rule: Rule, forecasts: Scores, rows: PanelArrays) -> Doubles:
    return combine(rule["weights"], forecasts)


AVERAGE = Combiner(
    "average",
    "The average of the study's models, without the constant.",
    AverageOptions,
    version=1,
    learn=learn_nothing,
    apply=apply_weights,
)
