"""Which rows train and which are held out: seeded stratified folds, or a walk forward in time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from premia_models.classifiers.contract import Rows
from premia_schemas.arrays import Doubles
from premia_schemas.errors import InputError
from premia_sources.any_table import AnyTable
from premia_sources.any_table.owners import possible_owners

FEWEST_EVENTS = 10
"""Of each class, in a table; and in the rows before the first period that is tested."""
_FIRST_TRAINING_SHARE = 1 / 3
_TUNING_FOLDS = 4
# Rows of the rarer class. Tuning holds out folds until it has the first; a holdout in time needs the second.
_ENOUGH_TO_TUNE, _ENOUGH_IN_TIME = 300, 50
_FEWEST_FIRMS = 20


def repeating_firm(table: AnyTable) -> pl.Series | None:
    """The identifier that joins most rows together, of those with enough values to deal into folds."""
    counted = [(column.drop_nulls().n_unique(), column) for column in possible_owners(table)]
    repeating = [(values, column) for values, column in counted if _FEWEST_FIRMS <= values < column.count()]
    return max(repeating, key=lambda pair: pair[1].count() - pair[0])[1] if repeating else None


def group_codes(column: pl.Series) -> Rows:
    """0 for the least value, 1 for the next, and so on. Each empty cell is a group of its own."""
    codes, empty = column.rank("dense").fill_null(0).to_numpy().astype(np.intp) - 1, column.is_null().to_numpy()
    codes[empty] = codes.max() + 1 + np.arange(empty.sum())
    return codes


class Fold(NamedTuple):
    training: Rows
    held_out: Rows


@dataclass(frozen=True)
class LabelledRows:
    labels: Doubles
    """1, 0, or NaN for a row without one."""
    groups: Rows
    """Rows that share a number are never parted by a random fold."""
    periods: Rows | None
    """0 for the earliest time, 1 for the next, and so on."""
    gap: int
    seed: int

    @property
    def labelled(self) -> Rows:
        return np.flatnonzero(~np.isnan(self.labels))

    def rarer(self, rows: Rows) -> int:
        events = int(self.labels[rows].sum())
        return min(events, len(rows) - events)

    def test_folds(self, count: int) -> list[Fold]:
        """In time, a fold also holds out the unlabelled rows of its periods."""
        return self._stratified(self.labelled, count) if self.periods is None else self._walk(self.periods, count)

    def tuning_folds(self, rows: Rows) -> list[Fold]:
        """Within training rows: their latest quarter if it has events enough, and otherwise stratified folds."""
        if self.periods is not None:
            periods = self.periods[rows]
            first = np.quantile(periods, 1 - 1 / _TUNING_FOLDS, method="higher")
            latest = Fold(rows[periods < first - self.gap], rows[periods >= first])
            if min(map(self.rarer, latest)) >= _ENOUGH_IN_TIME:
                return [latest]
        folds = self._stratified(rows, _TUNING_FOLDS)
        held_out = np.cumsum([self.rarer(fold.held_out) for fold in folds])
        return folds[: np.searchsorted(held_out, _ENOUGH_TO_TUNE) + 1]

    def _stratified(self, rows: Rows, count: int) -> list[Fold]:
        """Groups are shuffled, sorted by their share of events, and dealt out in turn."""
        _, group = np.unique(self.groups[rows], return_inverse=True)
        shares = np.bincount(group, self.labels[rows]) / np.bincount(group)
        order = np.lexsort((np.random.default_rng(self.seed).permutation(len(shares)), shares))
        dealt = (order.argsort() % count)[group]
        folds = [Fold(rows[dealt != fold], rows[dealt == fold]) for fold in range(count)]
        if not all(self.rarer(fold.training) and len(fold.held_out) for fold in folds):
            raise InputError(f"Too few groups hold each class to fill {count} folds. Use fewer folds, or finer groups.")
        return folds

    def _walk(self, periods: Rows, count: int) -> list[Fold]:
        labelled = self.labelled
        rows, events = (np.cumsum(np.bincount(periods[labelled], weights)) for weights in (None, self.labels[labelled]))
        is_enough = (rows >= _FIRST_TRAINING_SHARE * rows[-1]) & (np.minimum(events, rows - events) >= FEWEST_EVENTS)
        first = int(is_enough.argmax()) + 1 + self.gap
        tested = np.arange(first, len(rows))
        if not self.rarer(labelled[periods[labelled] >= first]):
            raise InputError(
                f"There is too little history to walk forward. The first fit needs a third of the labelled rows and "
                f"{FEWEST_EVENTS} of each class, and the periods after it and any gap need both classes. Add periods, "
                "shorten the gap, or leave the time column out."
            )
        return [
            Fold(labelled[periods[labelled] < run[0] - self.gap], np.flatnonzero(np.isin(periods, run)))
            for run in np.array_split(tested, min(count, len(tested)))
        ]
