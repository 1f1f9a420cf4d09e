"""Every accuracy table of one study."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl

from premia_evaluation.bootstrap import r2_interval
from premia_evaluation.compounding import compound_by_year
from premia_evaluation.diebold_mariano import compare_pairs
from premia_evaluation.monthly_sums import MonthlySums, monthly_sums, percent_explained
from premia_evaluation.rank_correlation import rank_correlations
from premia_evaluation.result_table import Records, result_table
from premia_evaluation.scored_rows import ScoredRows, calendar_years, scored_rows
from premia_schemas.errors import PremiaError
from premia_schemas.result_tables import CONSTANT_MODEL, EVALUATION_TABLES, HORIZON_NAMES, LARGEST_ROWS


def evaluate(
    scored: pl.DataFrame, models: Sequence[str], compounded: bool, horizon: int = 1
) -> dict[str, pl.DataFrame]:
    """Scores `models` on a frame of stock, month, excess_return, market_cap and one column a model.

    Rows without a return count towards the size groups and nothing else. When no row has one, the tables
    are empty.
    """
    if CONSTANT_MODEL not in models:
        raise PremiaError(f"Models are judged against {CONSTANT_MODEL}, so it must be one of them.")
    rows = scored_rows(scored, models)
    records = _records(rows, compounded, horizon) if len(rows.returns) else dict.fromkeys(EVALUATION_TABLES, ())
    return {name: result_table(schema, records[name]) for name, schema in EVALUATION_TABLES.items()}


def _records(rows: ScoredRows, compounded: bool, horizon: int) -> dict[str, Records]:
    sums = monthly_sums(rows)
    horizons = {HORIZON_NAMES[horizon]: rows} | ({"compounded": compound_by_year(rows)} if compounded else {})
    return {
        "r2": [record for name, part in horizons.items() for record in _r2_by_group(part, name)],
        "r2_by_year": _r2_by_period(sums, years=1),
        "r2_by_decade": _r2_by_period(sums, years=10),
        "r2_over_mean": _r2_over_mean(sums, horizon),
        "r2_without_largest": _r2_without_largest(rows),
        "rank_correlation": rank_correlations(rows),
        "dm": _pair_tests(sums, horizon),
    }


def _r2_by_group(rows: ScoredRows, horizon: str) -> Records:
    groups = {group: monthly_sums(rows, members) for group, members in rows.groups.items() if members.any()}
    for model in rows.forecasts:
        for group, sums in groups.items():
            yield model, horizon, group, sums.r2(model), int(sums.rows.sum())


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
    return [(model, rest.r2(model), share) for model in rows.forecasts]


def _pair_tests(sums: MonthlySums, horizon: int) -> Records:
    pairs = list(combinations(sums.squared_errors, 2))
    for pair, test in zip(pairs, compare_pairs(sums, pairs, horizon), strict=True):
        yield *pair, *test, len(sums.months)
