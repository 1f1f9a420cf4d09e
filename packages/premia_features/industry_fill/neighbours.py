"""Gives a row the label of the labelled rows nearest to it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from premia_schemas.cluster_settings import Votes

Points = NDArray[np.floating[Any]]
Codes = NDArray[np.integer[Any]]

FOLDS = 5


@dataclass(frozen=True)
class VoteTrial:
    """How the vote did on labelled rows that it was not shown."""

    held_out: int = 0
    right: int = 0
    right_by_commonest: int = 0
    """What always answering with the commonest label would have got right."""


@dataclass(frozen=True)
class NeighbourVote:
    neighbours: int = 5
    votes: Votes = "uniform"

    def vote(self, known: Points, labels: Codes, asked: Points) -> tuple[Codes, NDArray[np.float64]]:
        """Each asked row's label, and its share of the votes. A tie goes to the label with the nearest row."""
        from sklearn.neighbors import NearestNeighbors

        search = NearestNeighbors(n_neighbors=min(self.neighbours, len(known)), algorithm="brute")
        distances, nearest = search.fit(known).kneighbors(asked)
        # An exact twin outweighs all the others.
        weights = 1 / np.maximum(distances, 1e-12) if self.votes == "distance" else np.ones(distances.shape)
        ballots = labels[nearest]
        support = np.stack([(weights * (ballots == ballot[:, None])).sum(axis=1) for ballot in ballots.T], axis=1)
        winners = ballots[np.arange(len(asked)), support.argmax(axis=1)]
        return winners, support.max(axis=1) / weights.sum(axis=1)

    def trial(self, known: Points, labels: Codes, owners: Codes, *, folds: int, most_rows: int, seed: int) -> VoteTrial:
        """Holds out a fifth of the owners at a time, `folds` times, and scores up to `most_rows` rows of each.

        All an owner's rows go out together: a firm's other years would otherwise give its label away.
        """
        random = np.random.default_rng(seed)
        distinct, owner = np.unique(owners, return_inverse=True)
        if len(distinct) < 2:
            return VoteTrial()
        fold_of_row = random.permutation(len(distinct))[owner] % FOLDS
        counts = np.zeros(3, int)
        for fold in range(min(folds, len(distinct))):
            shown, asked = fold_of_row != fold, random.permutation(np.flatnonzero(fold_of_row == fold))[:most_rows]
            answers, _ = self.vote(known[shown], labels[shown], known[asked])
            commonest = np.bincount(labels[shown]).argmax()
            counts += len(asked), (answers == labels[asked]).sum(), (commonest == labels[asked]).sum()
        return VoteTrial(*counts.tolist())
