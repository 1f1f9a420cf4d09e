"""What every ensemble provides."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic

from premia_features.design import PanelArrays
from premia_models.contract import Options
from premia_schemas.arrays import Doubles, Integers
from premia_schemas.result_tables import CONSTANT_MODEL

Scores = Mapping[str, Doubles]
"""Each member's scores for the same rows."""
Starts = Integers
"""Month t is rows starts[t] to starts[t + 1]."""
Rule = dict[str, Any]
"""What an ensemble has learnt, as JSON values. `weights` names the members that it uses."""


@dataclass(frozen=True)
class Ensemble(Generic[Options]):
    name: str
    description: str
    options: type[Options]
    version: int


@dataclass(frozen=True)
class Combiner(Ensemble[Options]):
    """An ensemble whose forecast is made from its members' forecasts."""

    learn: Callable[[Sequence[str], Scores, PanelArrays, Options], Rule]
    """(members, forecasts for the validation rows, those rows, options). A member may have no such forecasts."""
    apply: Callable[[Rule, Scores, PanelArrays], Doubles]
    """(rule, forecasts, their rows). It never reads the rows' returns."""
    is_weighted_sum: bool = True


def without_constant(members: Sequence[str]) -> list[str]:
    """The constant tells no stock from another, so it takes part only if it is alone."""
    return [member for member in members if member != CONSTANT_MODEL] or [CONSTANT_MODEL]
