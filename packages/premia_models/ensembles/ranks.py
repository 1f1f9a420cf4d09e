"""Averages of ranks, which no member's scale or outliers can sway."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np

from premia_features.design import PanelArrays
from premia_features.ties import Ties, find_ties
from premia_models.ensembles.contract import Combiner, Rule, Scores, Starts
from premia_models.ensembles.weights import AverageOptions, average_weights, combine, learn_nothing
from premia_schemas.arrays import Doubles

# Sums of ranks that are equal but for rounding must stay tied.
_DECIMALS = 12


def ranks(values: Doubles, starts: Starts | None = None) -> Doubles:
    """Between 0 and 1, within each month or over all rows. Ties share their mean rank, and the middle is ½."""
    ranked = np.empty(len(values))
    for rows, (order, firsts, sizes) in _monthly_ties(values, starts):
        ranked[rows][order] = np.repeat((firsts + sizes / 2) / len(order), sizes)
    return ranked


def rank_average(scores: Scores, weights: Mapping[str, float] | None = None, starts: Starts | None = None) -> Doubles:
    weights = average_weights(list(scores), weights)
    return combine(weights, {member: ranks(scores[member], starts) for member in weights}).round(_DECIMALS)


def in_order_of(scores: Doubles, values: Doubles, starts: Starts) -> Doubles:
    """Each month's `values`, dealt out again so that a higher score gets a higher one. Ties share their mean."""
    dealt = np.empty(len(values))
    for rows, (order, firsts, sizes) in _monthly_ties(scores, starts):
        ordered = np.sort(values[rows])
        # Measured from the lowest, so that equal values stay exactly equal.
        dealt[rows][order] = ordered[0] + np.repeat(np.add.reduceat(ordered - ordered[0], firsts) / sizes, sizes)
    return dealt


def _monthly_ties(values: Doubles, starts: Starts | None) -> Iterator[tuple[slice, Ties]]:
    for start, end in pairwise([0, len(values)] if starts is None else starts.tolist()):
        yield slice(start, end), find_ties(values[start:end])


def _apply(rule: Rule, forecasts: Scores, rows: PanelArrays) -> Doubles:
    weights = rule["weights"]
    return in_order_of(rank_average(forecasts, weights, rows.starts), combine(weights, forecasts), rows.starts)


RANK_AVERAGE = Combiner(
    "rank_average",
    "The models' average rank within each month, put on the scale of their average forecast.",
    AverageOptions,
    version=1,
    learn=learn_nothing,
    apply=_apply,
    is_weighted_sum=False,
)
