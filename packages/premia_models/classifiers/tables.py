"""What the held-out scores say of each classifier, as tables."""

import numpy as np
import polars as pl

from premia_models.classifiers.contract import Rows
from premia_models.classifiers.folds import Fold, LabelledRows
from premia_models.classifiers.roc import auc, caught, roc_points
from premia_models.classifiers.scoring import Scored
from premia_schemas.arrays import Doubles
from premia_sources.any_table import AnyTable

_NORMAL_95 = 1.959964
_TOP_SHARE = 0.1


def auc_table(labels: Doubles, scored: Scored, firms: Rows) -> pl.DataFrame:
    """Pooled over every labelled row that was held out."""
    tested, lines = _tested(labels, scored), []
    for name, scores in scored.scores.items():
        area, error = auc(labels[tested], scores[tested], firms[tested])
        low, high = np.clip([area - _NORMAL_95 * error, area + _NORMAL_95 * error], 0, 1)
        top = caught(labels[tested], scores[tested], _TOP_SHARE)
        lines.append({"model": name, "auc": area, "low": low, "high": high, "caught_in_top_tenth": top})
    return pl.DataFrame(lines).fill_nan(None).with_columns(rows=len(tested), events=int(labels[tested].sum()))


def roc_table(labels: Doubles, scored: Scored) -> pl.DataFrame:
    tested = _tested(labels, scored)
    curves = {name: roc_points(labels[tested], scores[tested]) for name, scores in scored.scores.items()}
    return pl.concat(
        pl.DataFrame({"model": name, "false_positive_rate": false_rate, "true_positive_rate": true_rate})
        for name, (false_rate, true_rate) in curves.items()
    )


def fold_table(table: AnyTable, sample: LabelledRows, folds: list[Fold], scored: Scored) -> pl.DataFrame:
    """A fold that holds out only one class has no AUC."""
    lines = []
    for number, fold in enumerate(folds, 1):
        rows = np.intersect1d(fold.held_out, sample.labelled)
        labels, line = sample.labels[rows], {"fold": number}
        if table.time is not None:
            line["first"], line["last"] = table.time.gather(fold.held_out).sort().gather([0, -1])
        line |= {"training_rows": len(fold.training), "rows": len(rows), "events": int(labels.sum())}
        for name, scores in scored.scores.items():
            lines.append({"model": name, **line, "auc": auc(labels, scores[rows])[0] if sample.rarer(rows) else None})
    return pl.DataFrame(lines, schema_overrides={"auc": pl.Float64})


def row_table(table: AnyTable, scored: Scored) -> pl.DataFrame:
    """One row for each of the table's: where it is, what names it, its label, its fold and its scores."""
    results = [pl.Series("fold", scored.fold).replace(0, None)]
    results += [pl.Series(name, scores, nan_to_null=True) for name, scores in scored.scores.items()]
    taken, described = {column.name for column in results}, []
    for column in (*table.ids, table.time, table.label, table.lines):
        if column is not None:
            name = column.name
            while name in taken:
                name += "_"
            taken.add(name)
            described.append(column.alias(name))
    return pl.DataFrame([described[-1], *described[:-1], *results])


def _tested(labels: Doubles, scored: Scored) -> Rows:
    return np.flatnonzero((scored.fold > 0) & ~np.isnan(labels))
