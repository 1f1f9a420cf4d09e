"""The ensembles of one fold. What they learn, they learn from its training rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.metrics import roc_curve

from premia_models.classifiers.members import Member
from premia_models.classifiers.roc import auc
from premia_models.classifiers.students import distilled, stack_with_predictors
from premia_models.ensembles import (
    average_weights,
    blend_weights,
    combine,
    majority,
    overrule,
    rank_average,
    stack_classifiers,
)
from premia_schemas.arrays import Doubles, Floats

ENSEMBLES = ("average", "rank_average", "vote", "overrule", "blend", "stack")
# Among five members, three against one is the majority's verdict too. So it takes them all to overrule the best.
_OVERRULING_SHARE = 1.0
# Of two, the better would always win the vote, and always be overruled.
_FEWEST_VOTERS = 3
# Members move together, and a few dozen events cannot tell their weights apart.
_STACK_RIDGE = 5.0


@dataclass(frozen=True)
class Combined:
    scores: dict[str, Doubles]
    """Each member's and ensemble's, for the held-out rows."""
    weights: dict[str, dict[str, float]]
    """The blend's and the stack's."""


class Predictors(NamedTuple):
    training: Floats
    validation: Floats
    held_out: Floats


def combined(members: Mapping[str, Member], labels: Doubles, predictors: Predictors | None = None) -> Combined:
    """`labels` are those of the members' validation rows."""
    known = {name: member.validation for name, member in members.items()}
    new = {name: member.held_out for name, member in members.items()}
    chances = {name: expit(log_odds) for name, log_odds in new.items()}
    if len(members) == 1:
        return Combined(chances, {})
    blend = blend_weights({name: expit(log_odds) for name, log_odds in known.items()}, labels)
    stack = stack_classifiers(known, labels, _STACK_RIDGE)
    # Ranked together with the validation rows, so that a lone new row has a rank too.
    together = {name: np.concatenate([known[name], new[name]]) for name in members}
    ensembles = {
        "average": combine(average_weights(list(members)), chances),
        "rank_average": rank_average(together)[len(labels) :],
        **(_verdicts(known, labels, new) if len(members) >= _FEWEST_VOTERS else {}),
        "blend": combine(blend, chances),
        "stack": stack(new),
    }
    if predictors:
        training, validation, held_out = predictors
        teacher = stack.intercept + combine(stack.weights, {name: member.training for name, member in members.items()})
        ensembles["stack_features"] = stack_with_predictors(known, validation, labels, new, held_out, _STACK_RIDGE)
        ensembles["distil"] = distilled(teacher, training, held_out)
    return Combined(chances | ensembles, {"blend": blend, "stack": stack.weights})


def _verdicts(known: Mapping[str, Doubles], labels: Doubles, new: Mapping[str, Doubles]) -> dict[str, Doubles]:
    best = max(known, key=lambda name: auc(labels, known[name])[0])
    votes = {name: np.sign(new[name] - _threshold(labels, known[name])) for name in known}
    return {"vote": (1 + majority(votes, best)) / 2, "overrule": (1 + overrule(votes, best, _OVERRULING_SHARE)) / 2}


def _threshold(labels: Doubles, scores: Doubles) -> float:
    """Youden's: the cut that most outdoes chance. A cut at a probability of ½ would never flag a rare event."""
    false_rate, true_rate, cuts = roc_curve(labels, scores, drop_intermediate=False)
    best = int((true_rate - false_rate)[1:].argmax()) + 1
    return float(cuts[best : best + 2].mean())
