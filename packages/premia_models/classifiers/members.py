"""The scores that ensembles combine: the five classifiers', tuned within the training rows, or a user's own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.special import logit

from premia_models.classifiers.boosting import XGB
from premia_models.classifiers.contract import Classifier, Rows
from premia_models.classifiers.folds import Fold
from premia_models.classifiers.linear import ENET, LASSO, LOGIT, SVC
from premia_models.ensembles import stack_classifiers
from premia_schemas.arrays import Doubles, Floats

CLASSIFIERS = {classifier.name: classifier for classifier in (LOGIT, LASSO, ENET, SVC, XGB)}

_PATIENCE = 3
_SUREST = 1e-9


@dataclass(frozen=True)
class Member:
    """Log odds."""

    validation: Doubles
    """For training rows, from fits that did not see them. Ensembles learn from these."""
    held_out: Doubles
    training: Doubles
    """For every training row, from the fit that scored the held-out ones. A student imitates these."""


def tuned(
    classifier: Classifier, predictors: Floats, labels: Doubles, folds: Sequence[Fold], others: Floats, seed: int
) -> Member:
    """Walks the path on all `folds` together until their loss stops falling, then refits that far on every row."""
    outcomes = labels[np.concatenate([fold.held_out for fold in folds])]
    paths = [classifier.path(predictors[rows], labels[rows], predictors[held], seed) for rows, held in folds]
    best_step, least, validation = 0, np.inf, np.zeros(0)
    for step, parts in enumerate(zip(*paths, strict=True)):
        scores = np.concatenate(parts)
        if (loss := classifier.loss(outcomes, scores)) < least:
            best_step, least, validation = step, loss, scores
        elif step - best_step >= _PATIENCE:
            break
    del paths
    scores = next(islice(classifier.path(predictors, labels, np.vstack([others, predictors]), seed), best_step, None))
    member = Member(validation, scores[: len(others)], scores[len(others) :])
    return member if classifier.gives_log_odds else _calibrated(member, outcomes)


def given(scores: Mapping[str, Doubles], labels: Doubles, training: Rows, held_out: Rows) -> dict[str, Member]:
    """Scores between 0 and 1 are taken for probabilities. Others are calibrated on the training rows."""
    members = {}
    for name, values in scores.items():
        are_chances = values.min() >= 0 and values.max() <= 1
        log_odds = logit(values.clip(_SUREST, 1 - _SUREST)) if are_chances else values
        member = Member(log_odds[training], log_odds[held_out], log_odds[training])
        members[name] = member if are_chances else _calibrated(member, labels[training])
    return members


def _calibrated(member: Member, labels: Doubles) -> Member:
    """Platt's scaling: a logit on the one score."""
    fit = stack_classifiers({"score": member.validation}, labels)
    return Member(*(fit.intercept + fit.weights["score"] * scores for scores in vars(member).values()))
