"""Checks, on every run, that no feature knows about the month it is meant to forecast."""

from collections.abc import Iterable, Sequence
from datetime import date
from itertools import chain

import numpy as np
import polars as pl

from premia_features.checks import forms, subsets
from premia_features.checks.evidence import (
    SAME_MONTH,
    Finding,
    Monthly,
    average,
    correlate,
    less_last_month,
    same_order,
    times,
    too_strong,
)
from premia_features.checks.sample import Ranked, Sampler, Subject
from premia_features.scaling import scaled_ranks
from premia_features.threads import in_threads, one_blas_thread
from premia_schemas.arrays import Doubles, Floats
from premia_schemas.errors import InputError, LeakError

_SAME, _PREVIOUS, _NET = range(3)
_ALIGNED = 0.5
_MOST_LISTED = 6
# From the plainest account of a leak to the most elaborate.
_SEARCHES = (
    forms.in_single_features,
    subsets.in_groups,
    subsets.in_stocks,
    subsets.in_rows,
    forms.in_all_features,
    forms.in_hindsight,
)


def month_correlations(ranks: Floats, present: Floats, returns: Doubles) -> Monthly:
    """One month's features × [its return, last month's, and the first without what the second explains]."""
    y, has_y = scaled_ranks(returns.astype(np.float32)), (~np.isnan(returns)).astype(np.float32)
    return correlate(Ranked(ranks, present), Ranked(np.vstack([y, less_last_month(y[:1], y[1:])]), has_y[[0, 1, 0]]))


def correlation_table(correlations: Monthly, features: Sequence[str]) -> pl.DataFrame:
    """Each feature's mean rank correlation with its own month's return."""
    mean, _, months = average(correlations.outcome(_SAME))
    table = pl.DataFrame({"feature": features, "months": months.astype(np.int64), "rank_correlation": mean})
    return table.with_columns(pl.when(pl.col("months") > 0).then("rank_correlation"))


def check_leaks(
    correlations: Monthly, months: Sequence[date], sampler: Sampler, sources: dict[str, str], threshold: float
) -> list[str]:
    """Raises on a leak. Otherwise gives a caveat on whatever might be one.

    `correlations` stacks `month_correlations` of all the rows in `months`, for the features in `sources`.
    """
    same, net = correlations.outcome(_SAME), correlations.outcome(_NET)
    subjects = [Subject((name,), name) for name in sources]
    findings = list(too_strong([same, net], months, subjects, SAME_MONTH, threshold, threshold))
    # Reversal excuses a correlation only up to twice the limit: beyond it, the returns themselves overlap.
    findings += too_strong([same], months, subjects, SAME_MONTH, times(threshold, 2), times(threshold, 2))
    if sampler.months:
        with one_blas_thread():
            sample = sampler.sample()
        findings += chain.from_iterable(in_threads(lambda search: list(search(sample, threshold)), _SEARCHES))
    findings += same_order(same, months, subjects, threshold)
    if leaks := _distinct(finding for finding in findings if finding.stops):
        inputs = ", ".join(dict.fromkeys(sources[name] for leak in leaks for name in leak.features if name in sources))
        raise LeakError(
            f"Look-ahead leak: {_listed(leaks)}. A row may hold only what was known before its return began. Check "
            f"how these values were made and dated{f' ({inputs})' if inputs else ''}. Correct them, or the dating in "
            "the file's [[inputs]] entry (known_at, return_month or lag_months). Leaving them out is no cure if other "
            "columns are dated as they are."
        )
    if doubts := _distinct(findings):
        return [
            f"The leak check cannot tell these from strong honest signals: {_listed(doubts)}. Make sure that each was "
            "known before its month began, and was not computed from the whole sample."
        ]
    return []


def check_alignment(correlations: Monthly, features: Sequence[str]) -> None:
    """In datashare, mom1m is the return of the month before. If it is not, the files are out of step."""
    if "mom1m" not in features:
        return
    mean, _, months = (values[features.index("mom1m")] for values in average(correlations.outcome(_PREVIOUS)))
    if months and mean < _ALIGNED:
        raise InputError(
            f"The characteristics and the returns are out of step: mom1m should be the previous month's return, "
            f"but their rank correlation is {mean:.2f}. Use datashare's dates as published; they are already lagged."
        )


def _distinct(findings: Iterable[Finding]) -> list[Finding]:
    """One for each feature, strongest first."""
    best: dict[tuple[str, ...], Finding] = {}
    for finding in findings:
        first = best.setdefault(finding.features, finding)
        # A later finding is the better account if it is clearly stronger, and explains much of the first.
        stronger = finding.strength > (1.2 if finding.share == 1 else 1.5) * first.strength
        if stronger and finding.strength * finding.share > first.strength * first.share / 2:
            best[finding.features] = finding
    distinct: list[Finding] = []
    for finding in sorted(best.values(), key=lambda finding: (len(finding.features), -finding.strength)):
        if not any(set(finding.features) & set(other.features) for other in distinct):
            distinct.append(finding)
    return distinct


def _listed(findings: Sequence[Finding]) -> str:
    texts = [finding.text for finding in findings[:_MOST_LISTED]]
    if others := [name for finding in findings[_MOST_LISTED:] for name in finding.features]:
        texts.append(f"and likewise {', '.join(others)}")
    return "; ".join(texts)
