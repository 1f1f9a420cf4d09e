"""The ensembles of one fold. What they learn, they learn from its training rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from sklearn.metrics import roc_curve

from premia_models.classifiers.contract import Values
from premia_models.classifiers.members import Member
from premia_models.classifiers.roc import auc
from premia_models.ensembles import (
    average_weights,
    blend_weights,
    combine,
    majority,
    overrule,
    rank_average,
    stack_classifiers,
)
from premia_models.ensembles.votes import OverruleOptions

ENSEMBLES = ("average", "rank_average", "vote", "overrule", "blend", "stack")


@dataclass(frozen=True)
class Combined:
    scores: dict[str, Values]
    """Each member's and ensemble's, for the held-out rows."""
    weights: dict[str, dict[str, float]]
    """The blend's and the stack's."""


def combined(members: Mapping[str, Member], labels: Values) -> Combined:
    """`labels` are those of the members' validation rows."""
    known = {name: member.validation for name, member in members.items()}
    new = {name: member.held_out for name, member in members.items()}
    chances = {name: expit(log_odds) for name, log_odds in new.items()}
    if len(members) == 1:
        return Combined(chances, {})
    blend = blend_weights({name: expit(log_odds) for name, log_odds in known.items()}, labels)
    stack = stack_classifiers(known, labels)
    best = max(known, key=lambda name: auc(labels, known[name])[0])
    votes = {name: np.sign(new[name] - _threshold(labels, known[name])) for name in members}
    # Ranked together with the validation rows, so that a lone new row has a rank too.
    together = {name: np.concatenate([known[name], new[name]]) for name in members}
    ensembles = {
        "average": combine(average_weights(list(members)), chances),
        "rank_average": rank_average(together)[len(labels) :],
        "vote": (1 + majority(votes, best)) / 2,
        "overrule": (1 + overrule(votes, best, OverruleOptions().share)) / 2,
        "blend": combine(blend, chances),
        "stack": stack(new),
    }
    return Combined(chances | ensembles, {"blend": blend, "stack": stack.weights})


def _threshold(labels: Values, scores: Values) -> float:
    """Youden's: the cut that most outdoes chance. A cut at a probability of ½ would never flag a rare event."""
    false_rate, true_rate, cuts = roc_curve(labels, scores, drop_intermediate=False)
    best = int((true_rate - false_rate)[1:].argmax()) + 1
    return float(cuts[best : best + 2].mean())
