"""How well scores put the events above the other rows."""

import numpy as np
from scipy.stats import rankdata
from sklearn.metrics import roc_curve

from premia_models.classifiers.contract import Rows
from premia_schemas.arrays import Doubles


def auc(labels: Doubles, scores: Doubles, firms: Rows | None = None) -> tuple[float, float]:
    """The chance that an event outranks another row, a tie counting half, and DeLong's standard error of it.

    With `firms` the error is clustered by them, where that makes it larger.
    """
    ranks, is_event = rankdata(scores), labels == 1
    events, others = int(is_event.sum()), int((~is_event).sum())
    # A row's rank among all, less its rank in its own class, counts the rows of the other class below it.
    outranked = (ranks[is_event] - rankdata(scores[is_event])) / others
    outranking = (ranks[~is_event] - rankdata(scores[~is_event])) / events
    if min(events, others) < 2:
        return float(outranked.mean()), np.nan
    influence = np.empty(len(labels))
    influence[is_event] = (outranked - outranked.mean()) / np.sqrt(events * (events - 1))
    influence[~is_event] = (outranking.mean() - outranking) / np.sqrt(others * (others - 1))
    by_firm = influence if firms is None else np.bincount(firms, influence)
    return float(outranked.mean()), float(max(np.linalg.norm(influence), np.linalg.norm(by_firm)))


def caught(labels: Doubles, scores: Doubles, top: float) -> float:
    """The share of all events that fall in the `top` share of rows. Rows tied at the edge count in part."""
    false_rate, true_rate, _ = roc_curve(labels, scores, drop_intermediate=False)
    flagged = labels.mean() * true_rate + (1 - labels.mean()) * false_rate
    return float(np.interp(top, flagged, true_rate))


def roc_points(labels: Doubles, scores: Doubles, most: int = 400) -> tuple[Doubles, Doubles]:
    """False and true positive rates: the whole curve, or `most` of its corners, evenly spread along it."""
    false_rate, true_rate, _ = roc_curve(labels, scores)
    if len(false_rate) <= most:
        return false_rate, true_rate
    kept = np.unique(np.searchsorted(false_rate + true_rate, np.linspace(0, 2, most)))
    return false_rate[kept], true_rate[kept]
