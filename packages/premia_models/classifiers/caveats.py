"""What a reader must know before trusting an AUC."""

import numpy as np
import polars as pl

from premia_models.classifiers.folds import Fold, LabelledRows, group_codes
from premia_models.classifiers.roc import auc
from premia_models.classifiers.scoring import Scored
from premia_sources.any_table import AnyTable
from premia_sources.messages import listing

_TOO_GOOD = 0.999
_MANY_REPEATS = 0.25


def split_caveats(table: AnyTable, sample: LabelledRows, scored: Scored, is_grouped: bool) -> list[str]:
    notes, unlabelled = [], np.isnan(sample.labels)
    if sample.periods is None:
        repeated = [column.name for column in table.ids if column.n_unique() < 0.9 * table.height]
        if repeated and not is_grouped:
            notes.append(
                f"Rows share values of {listing(repeated)}. Random folds put the same firm or date on both sides, "
                "which can flatter the AUC. Use --time, or --group."
            )
        return notes
    notes.append(
        f"The earliest {int((~unlabelled & (scored.fold == 0)).sum()):,} labelled rows have no held-out score."
    )
    if not sample.gap:
        notes.append("Each label is taken as known by the next period. If it comes to light later, set --gap.")
    last = sample.periods[sample.labelled].max()
    if early := int((unlabelled & (scored.fold == 0) & (sample.periods <= last)).sum()):
        notes.append(
            f"{early:,} unlabelled rows from those first periods are scored by the fit on all labels, later ones too."
        )
    return notes


def repeat_caveats(firm: pl.Series, sample: LabelledRows, folds: list[Fold]) -> list[str]:
    """An event that spans years is on both sides of a walk forward, and trees can learn the firm by its figures."""
    firms, repeats = group_codes(firm), []
    for fold in folds:
        earlier, later = (firms[rows[sample.labels[rows] == 1]] for rows in fold)
        repeats += np.isin(later, earlier).tolist()
    if (share := float(np.mean(repeats))) < _MANY_REPEATS:
        return []
    return [
        f"Of the held-out events, {share:.0%} have a {firm.name} that had an event in the fit's own rows. A model may "
        f"just recognise those. For the AUC on firms it has never seen, use --group {firm.name} without --time."
    ]


def leak_caveats(table: AnyTable, sample: LabelledRows, best_auc: float) -> list[str]:
    if best_auc < _TOO_GOOD:
        return []
    rows = sample.labelled
    columns = [*table.numbers, *table.texts]
    labels, telling = sample.labels[rows], []
    for column in (column.gather(rows) for column in columns):
        ordered = column.rank("dense").fill_null(0).to_numpy()
        # Few values, as in a category or a column that is filled only for events, may tell in any order.
        if ordered.max() < len(rows) / 10:
            ordered = (np.bincount(ordered, labels) / np.maximum(1, np.bincount(ordered)))[ordered]
        if abs(auc(labels, ordered)[0] - 0.5) >= _TOO_GOOD - 0.5:
            telling.append(column.name)
    if not telling:
        return []
    return [f"One column alone gives the label away: {listing(telling)}. If it came from the label, use --ignore."]
