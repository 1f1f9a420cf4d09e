"""Fills a table's missing labels from the nearest labelled rows, and measures how often that is right."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from premia_features.industry_fill.neighbours import FOLDS, NeighbourVote, VoteTrial
from premia_schemas.arrays import Doubles

MOST_HELD_OUT = 5000


@dataclass(frozen=True)
class FilledLabels:
    labels: pl.Series
    filled: pl.Series
    vote_share: pl.Series
    """The winning label's share of the votes, where it was filled."""
    trial: VoteTrial
    obstacle: str | None = None
    """Why nothing could be filled or measured."""


def fill_labels(
    points: Doubles, labels: pl.Series, described: pl.Series, owners: pl.Series, voting: NeighbourVote, seed: int
) -> FilledLabels:
    """Only `described` rows, those with some value, vote or are filled. An owner's rows are held out together."""
    voters, asked = (labels.is_not_null() & described).to_numpy(), (labels.is_null() & described).to_numpy()
    shares = pl.repeat(None, len(labels), dtype=pl.Float64, eager=True)
    classes = labels.filter(voters).unique().sort()
    if obstacle := _obstacle(labels.name, classes, int(voters.sum()), voting.neighbours):
        return FilledLabels(labels, shares.is_not_null(), shares, VoteTrial(), obstacle)
    known, codes = points[voters], labels.filter(voters).cast(pl.Enum(classes)).to_physical().to_numpy()
    firms = owners.filter(voters).rank("dense").to_numpy()
    trial = voting.trial(known, codes, firms, folds=FOLDS, most_rows=MOST_HELD_OUT // FOLDS, seed=seed)
    if asked.any():
        winners, support = voting.vote(known, codes, points[asked])
        labels = labels.clone().scatter(np.flatnonzero(asked), classes.gather(winners))
        shares.scatter(np.flatnonzero(asked), support)
    return FilledLabels(labels, shares.is_not_null(), shares, trial)


def _obstacle(name: str, classes: pl.Series, voters: int, neighbours: int) -> str | None:
    if classes.is_empty():
        return f"{name} is empty, so nothing was filled or compared."
    if len(classes) == 1:
        return f"Every labelled row has the same {name}, {classes[0]}, so nothing was filled or compared."
    if voters <= neighbours:
        return f"Only {voters} rows have a {name}, too few for a vote of {neighbours}, so nothing was filled."
    if len(classes) > max(20, 0.9 * voters):
        return f"Nearly every row has its own {name}, so nothing was filled. A label should name groups."
    return None
