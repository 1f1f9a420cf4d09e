"""Scores a table's rows, each with fits that never saw its label."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import count
from threading import Event

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from premia_models.classifiers.combining import ENSEMBLES, Combined, Predictors, combined
from premia_models.classifiers.contract import Rows
from premia_models.classifiers.folds import Fold, LabelledRows
from premia_models.classifiers.members import CLASSIFIERS, given, tuned
from premia_schemas.arrays import Doubles
from premia_schemas.errors import InputError
from premia_sources.any_table import AnyTable, TableEncoding, fit_encoding

MOST_PREDICTORS = 1_000
# Accounting ratios have tails that would decide a linear fit.
_TRIM = 0.001
# Each holds a few copies of its training rows.
_MOST_THREADS = 4


@dataclass(frozen=True)
class Scored:
    scores: dict[str, Doubles]
    """NaN for the labelled rows that a walk forward only trains on."""
    fold: Rows
    """From 1. Rows of no fold have 0."""
    weights: pl.DataFrame


def encode(table: AnyTable, rows: Rows) -> TableEncoding:
    encoding = fit_encoding(table, rows, flag_missing=True, trim=_TRIM)
    if len(encoding.names) > MOST_PREDICTORS:
        raise InputError(
            f"{table.name} gives {len(encoding.names):,} predictors, with its categories and its flags for missing "
            f"cells, and the limit is {MOST_PREDICTORS:,}. Leave some columns out with --ignore."
        )
    return encoding


def fit_and_score(
    table: AnyTable, sample: LabelledRows, folds: list[Fold], models: Sequence[str], on_fit: Callable[[int, int], None]
) -> Scored:
    """`on_fit` is told how many fits are done, and of how many.

    Each fold has a thread and one core. Shared among cores, fits this small spend their time waiting on each other.
    """
    every, done, stopped = _with_final_fit(sample, folds), count(1), Event()

    def fit(fold: Fold) -> Combined:
        encoding, labels = encode(table, fold.training), sample.labels[fold.training]
        predictors, others = (encoding.matrix(table, rows) for rows in fold)
        parts = sample.tuning_folds(fold.training)
        tuning = [Fold(*(np.searchsorted(fold.training, rows) for rows in part)) for part in parts]
        members = {}
        for name in models:
            if stopped.is_set():
                raise CancelledError
            members[name] = tuned(CLASSIFIERS[name], predictors, labels, tuning, others, sample.seed)
            on_fit(next(done), len(every) * len(models))
        validation = np.concatenate([part.held_out for part in tuning])
        return combined(members, labels[validation], Predictors(predictors, predictors[validation], others))

    with threadpool_limits(1), ThreadPoolExecutor(min(pl.thread_pool_size(), _MOST_THREADS)) as threads:
        try:
            # The last folds are the largest, and go first.
            results = list(threads.map(fit, every[::-1]))[::-1]
        finally:
            stopped.set()
    return _gathered(table.height, every, len(folds), results)


def combine_scores(table: AnyTable, sample: LabelledRows, folds: list[Fold]) -> Scored:
    """For a table whose numbers are scores already. They stay as they are, beside their ensembles."""
    own, every = _own_scores(table), _with_final_fit(sample, folds)
    results = [combined(given(own, sample.labels, *fold), sample.labels[fold.training]) for fold in every]
    scored = _gathered(table.height, every, len(folds), results)
    return replace(scored, scores=scored.scores | own)


def _with_final_fit(sample: LabelledRows, folds: list[Fold]) -> list[Fold]:
    """Adds a fit on all labelled rows, if some unlabelled ones are in no fold."""
    left = np.setdiff1d(np.flatnonzero(np.isnan(sample.labels)), np.concatenate([fold.held_out for fold in folds]))
    return [*folds, Fold(sample.labelled, left)] if len(left) else folds


def _gathered(rows: int, folds: list[Fold], tested: int, results: list[Combined]) -> Scored:
    scores = {name: np.full(rows, np.nan) for name in results[0].scores}
    numbers, weights = np.zeros(rows, np.intp), []
    for place, (fold, result) in enumerate(zip(folds, results, strict=True), 1):
        for name, values in result.scores.items():
            scores[name][fold.held_out] = values
        number = place if place <= tested else None
        numbers[fold.held_out] = number or 0
        weights += [(name, number, *pair) for name, learnt in result.weights.items() for pair in learnt.items()]
    schema = {"ensemble": pl.String, "fold": pl.Int64, "member": pl.String, "weight": pl.Float64}
    return Scored(scores, numbers, pl.DataFrame(weights, schema, orient="row"))


def _own_scores(table: AnyTable) -> dict[str, Doubles]:
    if texts := table.texts.columns:
        raise InputError(f"{table.name}, column {texts[0]}: scores must be numbers, and these are text.")
    for column in table.numbers:
        if column.name in (*ENSEMBLES, "fold"):
            raise InputError(f"{table.name}: the results have a column {column.name} of their own. Rename yours.")
        if column.has_nulls():
            raise table.error_at(column.name, column.index_of(None) or 0, "no score. Fill it in, or remove the row.")
    return {column.name: column.to_numpy() for column in table.numbers}
