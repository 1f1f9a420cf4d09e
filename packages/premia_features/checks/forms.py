"""Looks for a leak that reaches every stock: in a feature's value, change or gaps, or in several together."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from premia_features.checks.evidence import (
    NEAR,
    SAME_MONTH,
    STANDARD_ERRORS,
    SWING,
    TARGET,
    Finding,
    Monthly,
    correlate,
    during,
    less_last_month,
    same_order,
    target_factor,
    times,
    too_strong,
    unlagged,
)
from premia_features.checks.sample import LeakSample, Ranked, Subject, View, stacked
from premia_features.scaling import scaled_ranks
from premia_schemas.arrays import Doubles, Floats

_TAIL = 0.02
_LASTING = 0.1
_MOST_NAMED = 5
_FEWEST_MONTHS, _FEWEST_STOCKS = 24, 20


def in_single_features(sample: LeakSample, threshold: float) -> Iterator[Finding]:
    """Everything but a value's plain correlation with its own month's return, which is tested on all the rows."""
    values = View(sample.levels.subjects[:-1], sample.levels.columns.only(slice(-1)))
    distances = View(
        [Subject(features, f"the distance of {text} from its median") for features, text in values.subjects],
        Ranked(np.abs(values.columns.ranks), values.columns.present),
    )
    yield from _with_later_returns(sample, values, threshold, 1)
    for view, factor in ((sample.changes, 2), (sample.gaps, 1), (sample.pairs, 2), (distances, 1.5)):
        yield from _with_same_month(sample, view, threshold, factor)
        yield from _with_later_returns(sample, view, threshold, factor)
    for view in (values, sample.changes):
        before, same = map(correlate(view.columns, sample.return_ranks.only(slice(2))).outcome, range(2))
        yield from unlagged(same, before, sample.months, view.subjects, SAME_MONTH, threshold)
    for view in (values, sample.gaps):
        yield from _with_large_moves(sample, view, threshold)


def _with_same_month(sample: LeakSample, view: View, threshold: float, factor: float) -> Iterator[Finding]:
    ranks, present = sample.return_ranks
    outcomes = Ranked(np.concatenate([ranks[:, 1:2], _net(sample)], axis=1), present[:, [1, 1]])
    same, net = map(correlate(view.columns, outcomes).outcome, range(2))
    yield from too_strong([same, net], sample.months, view.subjects, SAME_MONTH, times(threshold, factor), threshold)
    yield from same_order(same, sample.months, view.subjects, threshold)


def _with_later_returns(sample: LeakSample, view: View, threshold: float, factor: float) -> Iterator[Finding]:
    if (horizon := sample.horizon) == 1:
        return
    limit = times(threshold, max(factor, target_factor(horizon)))
    target = correlate(view.columns, sample.target).outcome(0)
    yield from too_strong([target], sample.months, view.subjects, TARGET, limit, threshold, overlap=horizon)
    # One month of many is too small a part of the target to show in it.
    later, limit = correlate(view.columns, sample.return_ranks.only(slice(2, -1))), times(threshold, max(factor, 1.5))
    for index, outcome in enumerate(_later_months(horizon)):
        yield from too_strong([later.outcome(index)], sample.months, view.subjects, outcome, limit, threshold)


def _with_large_moves(sample: LeakSample, view: View, threshold: float) -> Iterator[Finding]:
    """An honest measure of risk tracks the size of last month's return, or next month's, as well as this month's."""
    judge = partial(too_strong, months=sample.months, subjects=view.subjects)
    ranks, present = sample.return_ranks.only(slice(3))
    sizes = Ranked(scaled_ranks(np.abs(sample.returns[:, :3])), present)
    before, same, after = map(correlate(view.columns, sizes).outcome, range(3))
    # The month of an earnings report honestly stands out from its neighbours. A measure of volatility cannot.
    lasting = np.minimum(*(np.abs(other.correlation.mean(axis=0)) for other in (before, after))) > _LASTING
    for limit, wanted in ((threshold / 3, lasting), (times(threshold, 1.5), ~lasting)):
        series = _leading(Monthly(same.correlation, same.stocks * wanted), before, after)
        outcome = f"the size of {SAME_MONTH}, more than with that of the months around it,"
        yield from judge(series, outcome=outcome, limit=limit, premium=limit, swing=SWING / 2)
    yield from unlagged(same, before, sample.months, view.subjects, f"the size of {SAME_MONTH}", threshold)
    if sample.horizon > 1:
        size = correlate(
            view.columns, Ranked(scaled_ranks(np.abs(sample.excess[:, 1:])), sample.target.present)
        ).outcome(0)
        limit, outcome = times(threshold, 2), f"the size of {TARGET}"
        yield from judge(_leading(size, before), outcome=outcome, limit=limit, premium=limit, overlap=sample.horizon)
    edge = np.clip(np.abs(ranks).max(axis=-1, keepdims=True), 0.5, 1 - 2 * _TAIL) - 1e-6
    for tail, sign in (("worst", -1), ("best", 1)):
        inside = Ranked((sign * ranks >= edge).astype(np.float32), present)
        before, same, after = map(correlate(view.columns, inside).outcome, range(3))
        # A few stocks decide each month's figure, so it takes years of them.
        outcome = f"having one of its own month's {tail} returns"
        yield from judge(
            _leading(same, before, after), outcome=outcome, limit=threshold, premium=threshold, shortest=36
        )


def in_all_features(sample: LeakSample, threshold: float) -> Iterator[Finding]:
    """A regression of returns on all the features' ranks, and on how many of them are missing."""
    (ranks, present), horizon, listed = sample.levels.columns, sample.horizon, sample.return_ranks.present[:, 1:2]
    names = [*(text for _, text in sample.levels.subjects), "the number of missing values"]
    missing = scaled_ranks(np.where(listed > 0, -present.sum(axis=1, keepdims=True), np.float32(np.nan)))
    outcomes, described = [_net(sample), sample.return_ranks.ranks[:, 2:-1]], [SAME_MONTH, *_later_months(horizon)]
    if horizon > 1:
        outcomes, described = [*outcomes, sample.target.ranks], [*described, TARGET]
    columns = np.concatenate([ranks, missing, *outcomes], axis=1)
    products = np.stack([(rows := stacked(columns[year])) @ rows.T for year in sample.years]).astype(np.float64)
    for run in sample.runs:
        months = sample.months_of(run)
        fits, weights = _regress(products[run].sum(axis=0), len(names))
        for outcome, explained, weight in zip(described, fits, weights.T, strict=True):
            # Slow features and overlapping returns repeat much the same row month after month.
            overlap = horizon if outcome == TARGET else 1
            free = listed[months].sum() / overlap - len(names)
            if free < len(names):
                continue
            chance = (1 - explained) * (len(names) + STANDARD_ERRORS * (2 * len(names)) ** 0.5) / free
            allowance = STANDARD_ERRORS * SWING / 2 * (overlap / len(sample.months[months])) ** 0.5
            correlation = max(0, explained - chance) ** 0.5 - allowance
            limit = times(threshold, 2 * target_factor(overlap) ** 0.5)
            if correlation > NEAR * limit:
                leading = sorted(names[i] for i in np.argsort(-weight)[:_MOST_NAMED] if weight[i] > weight.max() / 3)
                text = (
                    f"a combination of the features, above all of {', '.join(leading)}, has a rank correlation of "
                    f"{explained**0.5:.2f} with {outcome} {during(sample.months[months])}"
                )
                yield Finding(tuple(leading), text, correlation, correlation > limit)


def in_hindsight(sample: LeakSample, threshold: float) -> Iterator[Finding]:
    """Features whose first value already knows each stock's mean return. Chance can do that, so they only get named."""
    listed, count = sample.stocks >= 0, len(sample.stock_names)
    returns = sample.returns[:, 1] - np.nanmean(sample.returns[:, 1], axis=1, keepdims=True)
    months = np.bincount(sample.stocks[listed], minlength=count)
    mean = np.bincount(sample.stocks[listed], returns[listed], count) / months
    first = np.full((count + 1, len(sample.levels.subjects) - 1), np.nan, np.float32)
    for stocks, ranks, present in zip(sample.stocks, *sample.levels.columns.only(slice(-1)), strict=True):
        first[stocks] = np.where(np.isnan(first[stocks]) & (present.T > 0), ranks.T, first[stocks])
    columns = np.vstack([first[:-1].T, mean.astype(np.float32)])[None, :, months >= _FEWEST_MONTHS]
    if columns.shape[-1] < _FEWEST_STOCKS:
        return
    ranked = Ranked(scaled_ranks(columns), (~np.isnan(columns)).astype(np.float32))
    correlations, stocks = (array[0, :-1, 0] for array in correlate(ranked, ranked.only(slice(-1, None))))
    # A feature that never changes was taken on one date, which is seldom the first.
    constant = ~sample.changes.columns.ranks[:, :-1].any(axis=(0, 2))
    reach = np.arctanh(threshold) * np.where(constant, 1, 3) + 3 / np.sqrt(np.maximum(stocks - 3, 1))
    for feature in np.flatnonzero((np.abs(correlations) > np.tanh(reach)) & (stocks >= _FEWEST_STOCKS)):
        (features, name), correlation = sample.levels.subjects[feature], correlations[feature]
        text = f"each stock's first value of {name} has a rank correlation of {correlation:.2f} with its mean return"
        yield Finding(features, f"{text} over the whole sample", abs(correlation), stops=False)


def _net(sample: LeakSample) -> Floats:
    return less_last_month(sample.return_ranks.ranks[:, 1:2], sample.return_ranks.ranks[:, :1])


def _later_months(horizon: int) -> list[str]:
    return [f"the return of month {month} of the {horizon} that it is to forecast" for month in range(2, horizon + 1)]


def _leading(same: Monthly, *others: Monthly) -> list[Monthly]:
    """`same`, and its lead over each of `others`."""
    leads = (Monthly(same.correlation - other.correlation, np.minimum(same.stocks, other.stocks)) for other in others)
    return [same, *leads]


def _regress(products: Doubles, count: int) -> tuple[Doubles, Doubles]:
    """From the cross-products of `count` regressors and then some outcomes: each R², and each regressor's weight."""
    xx, xy, yy = products[:count, :count], products[:count, count:], products.diagonal()[count:]
    inverse = np.linalg.inv(xx + np.diag(1e-5 * xx.diagonal() + 1e-6))
    slopes = inverse @ xy
    return (slopes * xy).sum(axis=0) / np.maximum(yy, 1e-9), np.abs(slopes) / np.sqrt(inverse.diagonal())[:, None]
