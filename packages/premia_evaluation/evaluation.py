"""Every accuracy table of one study."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl

from premia_evaluation.inference import LEVEL, compare_pairs, diebold_mariano
from premia_evaluation.many_models import PairStatistics, clark_west
from premia_evaluation.r2 import MonthlySums, compound_by_year, monthly_sums, percent_explained, r2_interval
from premia_evaluation.scored_rows import ScoredRows, calendar_years, scored_rows
from premia_evaluation.within_month import rank_correlations, within_month_fit
from premia_schemas.result_tables import CONSTANT_MODEL, LARGEST_ROWS, TABLES, Records, horizon_name


def evaluate(
    scored: pl.DataFrame, models: Sequence[str], compounded: bool, horizon: int = 1
) -> dict[str, pl.DataFrame]:
    """Scores `models` on a frame of stock, month, excess_return, market_cap and one column a model.

    Rows without a return count towards the size groups and nothing else. When no row has one, the tables
    are empty.
    """
    rows = scored_rows(scored, models)
    sums = monthly_sums(rows)
    # Generators, which are never started when there is nothing to score.
    records = {
        "r2": ((model, horizon_name(horizon), *rest) for model, *rest in _r2_by_group(rows)),
        "r2_within": within_month_fit(rows, horizon),
        "r2_by_year": _r2_by_period(sums, years=1),
        "r2_by_decade": _r2_by_period(sums, years=10),
        "r2_without_largest": _r2_without_largest(rows),
        "rank_correlation": rank_correlations(rows, horizon),
        "dm": _pair_tests(sums, horizon),
        "romano_wolf": _romano_wolf(sums, horizon),
        "confidence_set": _confidence_set(sums, horizon),
    }
    if CONSTANT_MODEL in models:
        others = [model for model in models if model != CONSTANT_MODEL]
        records["clark_west"] = ((model, *clark_west(rows, CONSTANT_MODEL, model, horizon)) for model in others)
        records["r2_over_mean"] = _r2_over_mean(sums, horizon)
    if compounded and horizon == 1:
        records["r2_compounded"] = _r2_compounded(rows)
    return {name: TABLES[name].of(lines if len(rows.returns) else ()) for name, lines in records.items()}


def _r2_by_group(rows: ScoredRows) -> Records:
    groups = {group: monthly_sums(rows, members) for group, members in rows.groups.items() if members.any()}
    for model in rows.forecasts:
        for group, sums in groups.items():
            yield model, group, sums.r2(model), int(sums.rows.sum())


def _r2_compounded(rows: ScoredRows) -> Records:
    yield from _r2_by_group(compound_by_year(rows))


def _r2_by_period(sums: MonthlySums, years: int) -> Records:
    first_years = calendar_years(sums.months) // years * years
    for model in sums.squared_errors:
        for first_year in np.unique(first_years):
            yield model, int(first_year), sums.r2(model, first_years == first_year)


def _r2_over_mean(sums: MonthlySums, horizon: int) -> Records:
    constant = sums.squared_errors[CONSTANT_MODEL]
    for model, errors in sums.squared_errors.items():
        yield model, percent_explained(errors, constant), *r2_interval(errors, constant, horizon)


def _r2_without_largest(rows: ScoredRows) -> Records:
    squares = rows.returns**2
    count = min(LARGEST_ROWS, len(squares))
    # Among rows tied at the cut the earliest go, whatever the partition did with them.
    candidates = np.flatnonzero(squares >= np.partition(squares, -count)[-count])
    keep = np.ones(len(squares), dtype=bool)
    keep[candidates[np.argsort(-squares[candidates], kind="stable")[:count]]] = False
    rest = monthly_sums(rows, keep)
    largest = squares[~keep].sum()
    share = float(largest / (largest + rest.squared_returns.sum())) if largest > 0 else None
    for model in rows.forecasts:
        yield model, rest.r2(model), share


def _pair_tests(sums: MonthlySums, horizon: int) -> Records:
    pairs = list(combinations(sums.squared_errors, 2))
    for pair, test in zip(pairs, compare_pairs(sums, pairs, horizon), strict=True):
        yield *pair, *test, len(sums.months)


def _jointly(sums: MonthlySums, horizon: int) -> PairStatistics | None:
    losses = [sums.mean_squared_errors(model) for model in sums.squared_errors]
    return PairStatistics.of(losses, [diebold_mariano(a, b, horizon) for a, b in combinations(losses, 2)], horizon)


def _romano_wolf(sums: MonthlySums, horizon: int) -> Records:
    tests = _jointly(sums, horizon)
    for place, pair in enumerate(combinations(sums.squared_errors, 2)):
        yield *pair, tests.romano_wolf[place] if tests else None


def _confidence_set(sums: MonthlySums, horizon: int) -> Records:
    """A model stays until a test drops it, so with too few months for one they all do."""
    tests = _jointly(sums, horizon)
    for place, model in enumerate(sums.squared_errors):
        p = tests.confidence_set[place] if tests else None
        yield model, p, p is None or p >= LEVEL
