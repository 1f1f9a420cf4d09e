"""Voting on a class. A vote is 1 for yes, -1 for no, or 0 to abstain."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from premia_features.design import PanelArrays
from premia_models.ensembles.contract import Combiner, Rule, Scores, Starts, without_constant
from premia_models.ensembles.ranks import in_order_of, ranks
from premia_models.ensembles.weights import average_weights, combine
from premia_schemas.arrays import Doubles
from premia_schemas.section import Section


class OverruleOptions(Section):
    share: float = Field(1.0, gt=0, le=1)
    """The best model on validation is overruled when at least this share of the others vote against it."""


def majority(votes: Scores, best: str) -> Doubles:
    """The side with more votes. On a tie, the best member's."""
    lead = np.sign(np.sum(list(votes.values()), axis=0))
    return np.where(lead == 0, votes[best], lead)


def overrule(votes: Scores, best: str, share: float) -> Doubles:
    """The best member's vote, unless at least `share` of the others are against it. If it abstains, the majority's."""
    others = [cast for member, cast in votes.items() if member != best]
    against = np.sum([cast == -votes[best] for cast in others], axis=0) / max(1, len(others))
    return np.where(votes[best] == 0, majority(votes, best), np.where(against >= share, -votes[best], votes[best]))


def above_median(values: Doubles, starts: Starts) -> Doubles:
    """Votes on which half of its month a row is in. Tied rows go by their mean rank, so a flat forecast abstains."""
    return np.sign(ranks(values, starts) - 0.5)


def hits(votes: Doubles, outcomes: Doubles) -> Doubles:
    """1 for a right vote, 0 for a wrong one, and ½ where either side is undecided, as a coin would score."""
    return (1 + votes * outcomes) / 2


def _learn(members: Sequence[str], forecasts: Scores, rows: PanelArrays, options: Section) -> Rule:
    voters, outcomes = without_constant(members), above_median(rows.returns, rows.starts)
    rates = {
        voter: float(hits(above_median(forecasts[voter], rows.starts), outcomes).mean())
        for voter in voters
        if voter in forecasts
    }
    best = max(voters, key=lambda voter: rates.get(voter, 0))
    return {"weights": average_weights(voters), "best": best, "hit_rates": rates, **options.model_dump()}


def _apply(rule: Rule, forecasts: Scores, rows: PanelArrays) -> Doubles:
    votes = {voter: above_median(forecasts[voter], rows.starts) for voter in rule["weights"]}
    verdict = overrule(votes, rule["best"], rule["share"]) if "share" in rule else majority(votes, rule["best"])
    # One value a month for each side: the column says what the vote says, in the units of a return, and no more.
    return in_order_of(verdict, combine(rule["weights"], forecasts), rows.starts)


VOTE = Combiner(
    "vote",
    "The models' majority vote on whether a stock will beat the month's median.",
    Section,
    version=1,
    learn=_learn,
    apply=_apply,
    is_weighted_sum=False,
)
OVERRULE = Combiner(
    "overrule",
    "The vote of the best model on validation, unless enough of the others disagree.",
    OverruleOptions,
    version=1,
    learn=_learn,
    apply=_apply,
    is_weighted_sum=False,
)
