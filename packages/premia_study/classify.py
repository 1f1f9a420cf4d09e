"""Classifies the rows of a lone table. No study is involved."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from premia_models.classifiers import tables
from premia_models.classifiers.caveats import leak_caveats, repeat_caveats, split_caveats
from premia_models.classifiers.folds import LabelledRows, group_codes, repeating_firm
from premia_models.classifiers.labels import find_event
from premia_models.classifiers.members import CLASSIFIERS
from premia_models.classifiers.scoring import combine_scores, encode, fit_and_score
from premia_schemas.errors import SettingsError
from premia_sources.any_table import AnyTable, TableLike, has_columns, read_any_table
from premia_store.atomic import write_atomically
from premia_study.entries import as_list
from premia_study.progress import Observer, watch
from premia_study.system import absolute, explaining_os_errors

_MOST_FOLDS = 100
# Each table, and a column by which premia knows its own file.
_TABLES = {
    "scores": "fold",
    "auc": "caught_in_top_tenth",
    "folds": "training_rows",
    "roc": "true_positive_rate",
    "weights": "ensemble",
}
PAGE = "classify.html"


@dataclass(frozen=True)
class Classification:
    auc: pl.DataFrame
    scores: pl.DataFrame
    folds: pl.DataFrame
    roc: pl.DataFrame
    weights: pl.DataFrame
    name: str
    summary: dict[str, str]
    notes: list[str]

    def save(self, folder: str | PathLike[str]) -> Path:
        """Writes each table as CSV, and a page that opens offline. Returns the page's path."""
        from premia_report.classification import render_classification
        from premia_report.export import write_table

        page = render_classification(self.name, self.summary, self.auc, self.roc, self.folds, self.weights, self.notes)
        with explaining_os_errors():
            check_folder(target := absolute(folder))
            target.mkdir(parents=True, exist_ok=True)
            # The page comes first, since it marks the tables beside it as premia's.
            write_atomically(target / PAGE, page.encode())
            for name in _TABLES:
                write_table(getattr(self, name), target / f"{name}.csv")
        return target / PAGE


def check_folder(folder: Path, table: Path | None = None) -> None:
    """Refuses a folder that `save` could not use, or in which it would replace a file that premia did not write."""
    from premia_report.folders import check_results

    files = {folder / f"{name}.csv": column for name, column in _TABLES.items()}
    if table and absolute(table) in map(absolute, files):
        raise SettingsError(f"The results would replace {table}. Choose another folder with --out.")
    check_results(folder / PAGE, files, lambda path: has_columns(path, [files[path]]))


def classify(
    table: TableLike,
    label: str,
    time: str | None = None,
    *,
    positive: object | None = None,
    group: str | None = None,
    gap: int = 0,
    folds: int | None = None,
    models: Sequence[str] | None = None,
    scores: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Classification:
    """Scores every row of a file or frame for a yes/no `label`, and gives each classifier's held-out AUC.

    AUC is the chance that an event gets a higher score than another row. No row's label has a part in its own score.

    Args:
        table: A path, or a pandas or polars frame.
        label: The column of the event.
        time: The column of periods to walk forward through. Without it, the folds are stratified.
        positive: The label's value for an event, if it is not plain.
        group: The column that names each row's firm.
        gap: How many periods to leave out before each held-out block.
        folds: By default, 10 with `time` and 5 without.
        models: Only these classifiers.
        scores: Columns of scores to combine, in place of fitting classifiers.
        ignore: Columns to leave out.

    Example:
        >>> premia.classify("firms.csv", "restated", "fyear").auc
    """
    models, scores, ignore = map(as_list, (models, scores, ignore))
    count = (10 if time else 5) if folds is None else folds
    _check_options(time, gap, count, models, scores, seed)
    with explaining_os_errors(), watch(progress) as observer:
        observer.note("Reading the table")
        ids = [group] if group else []
        read = read_any_table(
            table,
            label=label,
            time=time,
            ids=ids,
            columns=scores or None,
            ignore=ignore,
            sheet=sheet,
            encoding=encoding,
        )
        event = find_event(read, positive)
        firm = _named_group(read) if group else repeating_firm(read)
        # With a time column, periods decide the folds. A guessed firm is then used only for intervals and a warning.
        together = firm if group or not time else None
        alone = np.arange(read.height)
        firms = alone if firm is None else group_codes(firm)
        periods = None if read.time is None else group_codes(read.time)
        sample = LabelledRows(event.labels, alone if together is None else firms, periods, gap, seed)
        notes = [*event.notes, *read.notes, *(() if scores else encode(read, sample.labelled).notes)]
        tests = sample.test_folds(count)
        if scores:
            scored = combine_scores(read, sample, tests)
        else:
            observer.note("Fitting")
            chosen = list(dict.fromkeys(models or CLASSIFIERS))
            scored = fit_and_score(read, sample, tests, chosen, partial(_show_progress, observer))
    auc = tables.auc_table(event.labels, scored, firms)
    if together is not None and not group:
        notes.append(f"Rows of the same {together.name} were held out together. --group chooses another column.")
    notes += split_caveats(read, sample, scored, together is not None) + leak_caveats(read, sample, max(auc["auc"]))
    if time and firm is not None:
        notes += repeat_caveats(firm, sample, tests)
    known = event.labels[sample.labelled]
    summary = {
        "Event": f"{label} = {event.name}",
        "Labelled rows": f"{len(known):,}, of which {int(known.sum()):,} events ({known.mean():.1%})",
        "Unlabelled rows": f"{read.height - len(known):,}",
        "Held out": f"{len(tests)} {f'steps forward in {time}' if time else 'stratified folds'}, seed {seed}",
    }
    by_fold, roc = tables.fold_table(read, sample, tests, scored), tables.roc_table(event.labels, scored)
    return Classification(auc, tables.row_table(read, scored), by_fold, roc, scored.weights, read.name, summary, notes)


def _show_progress(observer: Observer, done: int, total: int) -> None:
    observer.reach(done, total)
    observer.note(f"Fitted {done} of {total} classifiers")


def _named_group(table: AnyTable) -> pl.Series:
    column = table.ids.to_series(0)
    if column.has_nulls():
        raise table.error_at(column.name, column.index_of(None) or 0, "no group. Fill it in, or remove the row.")
    return column


def _check_options(
    time: str | None, gap: int, folds: int, models: Sequence[str], scores: Sequence[str], seed: int
) -> None:
    if unknown := [model for model in models if model not in CLASSIFIERS]:
        raise SettingsError(f"There is no classifier {unknown[0]!r}. Choose from {', '.join(CLASSIFIERS)}.")
    if models and scores:
        raise SettingsError("With scores of your own no classifier is fitted. Leave out --models, or --scores.")
    if gap and not time:
        raise SettingsError("A gap counts periods. Name their column with --time.")
    if not (1 if time else 2) <= folds <= _MOST_FOLDS or gap < 0 or not 0 <= seed < 2**31:
        raise SettingsError(f"Use 2 to {_MOST_FOLDS} folds, a gap of 0 or more, and a seed from 0 to {2**31 - 1}.")
