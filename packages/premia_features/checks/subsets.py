"""Looks for a leak that reaches only some stocks: a group, a scattered few, or scattered rows."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from premia_features.checks.evidence import (
    SAME_MONTH,
    STANDARD_ERRORS,
    SWING,
    TARGET,
    Finding,
    during,
    target_factor,
    times,
)
from premia_features.checks.sample import LeakSample, Ranked, Subject, View, stacked
from premia_schemas.arrays import Doubles, Floats, Integers, Mask

_MOST_GROUPS = 100
_EDGES = {"tenth": 0.8, "third": 1 / 3}
_FEWEST_ROWS, _FEWEST_MONTHS = 30, 10
_FEWEST_STOCKS, _SHARE_OF_STOCKS = 3, 0.02
_EXAMPLES = 3


def in_groups(sample: LeakSample, threshold: float) -> Iterator[Finding]:
    """Within each industry, exchange, country and size group, and among the stocks at either end of each feature."""
    sizes = (_ends(sample, slice(-1, None), part) for part in ("tenth", "third"))
    names, members = zip(*_labelled(sample), *sizes, strict=True)
    groups = [name for some in names for name in some], np.concatenate(members, axis=1)
    yield from _within_groups(sample, *groups, sample.views, threshold)
    yield from _within_groups(sample, *_ends(sample, slice(-1), "tenth"), [sample.levels], threshold)


def _within_groups(
    sample: LeakSample, groups: list[str], members: Mask, views: Sequence[View], threshold: float
) -> Iterator[Finding]:
    """`members` is months × groups × stocks."""
    subjects, described = _subjects(views), _described(sample)
    sums = [_group_sums(members[year], _features(views, year), _outcomes(sample, year)) for year in sample.years]
    by_year = [np.stack(part) for part in zip(*sums, strict=True)]
    for run in sample.runs:
        (xy, xx, yy, rows), months = (part[run].sum(axis=0) for part in by_year), sample.months[sample.months_of(run)]
        previous, *correlations = xy / np.sqrt(np.maximum(xx, 0.1) * np.maximum(yy, 0.1))
        for same, (outcome, overlap) in zip(correlations, described, strict=True):
            size = np.abs(_beyond_last_month(same, previous))
            # Tens of thousands of groups and features are tried, so sampling noise gets more room.
            error = np.sqrt(overlap * ((SWING / 2) ** 2 / len(months) + 2 / np.maximum(rows, 1)))
            excess = np.arctanh(np.minimum(size, 0.99)) - STANDARD_ERRORS * error
            excess[rows < _FEWEST_ROWS * overlap] = 0
            limit = np.arctanh(times(threshold, 2 * target_factor(overlap) ** 0.5))
            for column in np.flatnonzero(excess.max(axis=0) > limit):
                (features, subject), group = subjects[column], excess[:, column].argmax()
                text = f"among {groups[group]}, {subject} has a rank correlation of {same[group, column]:.2f}"
                share = rows[group, column] / sample.return_ranks.present[sample.months_of(run), 1].sum()
                yield Finding(features, f"{text} with {outcome} {during(months)}", size[group, column], share=share)


def _labelled(sample: LeakSample) -> Iterator[tuple[list[str], Mask]]:
    for labels in sample.labels:
        commonest = labels.drop_nulls().value_counts(name="rows").sort("rows", labels.name).tail(_MOST_GROUPS)
        for label in commonest[labels.name]:
            inside = labels.eq_missing(pl.Series([label], dtype=labels.dtype)).to_numpy()
            yield [f"the stocks of {labels.name} {label}"], inside.reshape(len(sample.months), 1, -1)


def _ends(sample: LeakSample, columns: slice, part: str) -> tuple[list[str], Mask]:
    subjects, ranks = sample.levels.subjects[columns], sample.levels.columns.ranks[:, columns]
    names = [
        f"the {part} of the stocks that is {end} in {text}" for end in ("lowest", "highest") for _, text in subjects
    ]
    signed = np.concatenate([-ranks, ranks], axis=1)
    # With many ties, as in a 0/1 feature, no rank reaches the edge, and the tied end is the group.
    return names, signed >= np.clip(signed.max(axis=-1, keepdims=True), 1e-3, _EDGES[part])


def _group_sums(members: Mask, features: Ranked, outcomes: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """A year's sums of xy, xx and yy around the group's means, and its free rows: all groups × columns."""
    inside, (x, has_x) = members.astype(np.float32), (stacked(array).T for array in features)
    size = np.maximum(inside.sum(axis=-1, keepdims=True), 1)
    # Without each month's group mean, a run of luck for a whole industry would look like a leak.
    centred = np.stack([stacked(inside * (y[:, None] - inside @ y[..., None] / size)) for y in outcomes.swapaxes(0, 1)])
    within = stacked(inside * (size > 1))
    count, sum_x = within @ has_x, within @ x
    mean_x = sum_x / np.maximum(count, 1)
    xy, xx = centred @ x - centred @ has_x * mean_x, within @ np.square(x) - sum_x * mean_x
    return xy, xx, np.square(centred) @ has_x, np.maximum(count - (size > 1).sum(axis=0), 0)


def in_stocks(sample: LeakSample, threshold: float) -> Iterator[Finding]:
    """Stocks whose own history of a feature follows their own returns, in all years or in two in a row."""
    shape = (6 + 3 * len(_described(sample)), len(sample.stock_names) + 1, len(_subjects(sample.views)))
    total, in_two_years, last = np.zeros(shape, np.float32), list[Finding](), None
    for index, year in enumerate(sample.years):
        stocks, sums = _stock_sums(sample.stocks[year], _features(sample.views, year), _outcomes(sample, year))
        total[:, stocks] += sums
        if last is not None:
            both, now, then = np.intersect1d(stocks, last[0], return_indices=True)
            run = slice(index - 1, index + 1)
            in_two_years += _stocks_that_follow(sample, run, both, sums[:, now] + last[1][:, then], threshold)
        last = stocks, sums
    yield from _stocks_that_follow(sample, sample.runs[0], np.arange(shape[1]), total, threshold)
    yield from in_two_years


def _stock_sums(stocks: Integers, features: Ranked, outcomes: Floats) -> tuple[Integers, Floats]:
    """The stocks, and for each of them and each column the sums of 1, x, xx, and each outcome's y, yy and xy."""
    distinct, places = np.unique(stocks, return_inverse=True)

    def by_stock(values: Floats) -> Floats:
        table = np.zeros((len(distinct), len(stocks), values.shape[1]), np.float32)
        table[places, np.arange(len(stocks))[:, None]] = values.swapaxes(1, 2)
        return table

    x, has_x, y = by_stock(features.ranks), by_stock(features.present), by_stock(outcomes).swapaxes(1, 2)
    with_y = np.concatenate([y @ has_x, np.square(y) @ has_x, y @ x], axis=1).swapaxes(0, 1)
    return distinct, np.concatenate([[has_x.sum(axis=1), x.sum(axis=1), np.square(x).sum(axis=1)], with_y])


def _stocks_that_follow(
    sample: LeakSample, run: slice, stocks: Integers, sums: Floats, threshold: float
) -> Iterator[Finding]:
    (count, sum_x, sum_xx), (sum_y, sum_yy, sum_xy) = sums[:3], np.split(sums[3:], 3)
    spread_x, spread_y = count * sum_xx - sum_x**2, count * sum_yy - sum_y**2
    defined = (count >= _FEWEST_MONTHS) & (spread_x > 1e-5 * count**2) & (spread_y > 1e-3 * count**2)
    previous, *correlations = (count * sum_xy - sum_x * sum_y) / np.sqrt(np.where(defined, spread_x * spread_y, np.inf))
    for same, tested, (outcome, overlap) in zip(correlations, defined[1:], _described(sample), strict=True):
        signed, error = _beyond_last_month(same, previous), np.sqrt(overlap / np.maximum(count - 3, 1))
        # It takes several stocks, so each needs less evidence.
        limit = np.tanh(np.arctanh(times(threshold, target_factor(overlap))) + (STANDARD_ERRORS - 1) * error)
        needed = np.maximum(_FEWEST_STOCKS, _SHARE_OF_STOCKS * tested.sum(axis=0))
        for follows in (signed > limit, -signed > limit):
            for column in np.flatnonzero(follows.sum(axis=0) >= needed):
                which, (features, subject) = follows[:, column], _subjects(sample.views)[column]
                typical = float(np.median(same[which, column]))
                examples = ", ".join(sample.stock_names[stock] for stock in stocks[which][:_EXAMPLES])
                text = (
                    f"for {which.sum()} of the {tested[:, column].sum()} stocks tested, such as {examples}, {subject} "
                    f"has a rank correlation of about {typical:.2f} with {outcome} "
                    f"{during(sample.months[sample.months_of(run)])}"
                )
                yield Finding(features, text, abs(typical), share=which.sum() / tested[:, column].sum())


def in_rows(sample: LeakSample, threshold: float) -> Iterator[Finding]:
    """Rows in which a feature is the return, or has its rank, far more often than it is next month's."""
    same, following = sample.returns[:, 1:2], sample.returns[:, 2:3]
    (ranks, present), return_ranks = sample.levels.columns.only(slice(-1)), np.abs(sample.return_ranks.ranks)
    # Prices move in ticks, so a return that several stocks share says nothing.
    usable = (present > 0) & _unshared(same) & _unshared(following)
    starts, digits, sizes = [year.start for year in sample.years], _digits(sample.values[:, :-1]), np.abs(ranks)

    def by_year(found: Mask) -> Integers:
        return np.add.reduceat(np.count_nonzero(found & usable, axis=-1), starts)

    def copies(form: Floats) -> Integers:
        return by_year(np.abs(digits - _digits(form)) < 2e-4)

    def like_ranks(offset: int) -> Integers:
        return by_year(np.abs(sizes - return_ranks[:, [offset]]) < 0.04)

    forms = [same, np.log1p(np.maximum(same, -0.9999)), *np.split(sample.excess, 2, axis=1)[: sample.horizon]]
    tests = (
        (f"equals {TARGET}", np.stack([copies(form) for form in forms]), copies(following), 3, threshold / 15),
        (f"has the rank of {SAME_MONTH}", like_ranks(1)[None], like_ranks(2), 1.3, threshold / 5),
    )
    rows = by_year(usable)
    for verb, counts, by_chance, ratio, least in tests:
        for run in sample.runs:
            count, chance = counts[:, run].sum(axis=1).max(axis=0), by_chance[run].sum(axis=0)
            share = (count - chance) / np.maximum(rows[run].sum(axis=0), 1)
            clear = count > ratio * chance + STANDARD_ERRORS * np.sqrt(count + chance)
            for column in np.flatnonzero(clear & (share > least)):
                (features, name), when = sample.levels.subjects[column], during(sample.months[sample.months_of(run)])
                text = f"{name} {verb} in {share[column]:.0%} of the rows {when}"
                yield Finding(features, text, share[column])


def _digits(numbers: Floats) -> Floats:
    """The same for 0.05, −0.05 and 5."""
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log10(np.abs(numbers)) / 2
        return np.asarray(logs - np.floor(logs))


def _unshared(returns: Floats) -> Mask:
    unshared = np.zeros(returns.shape, bool)
    for month, values in enumerate(returns[:, 0]):
        _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
        unshared[month, 0] = (counts[places] == 1) & ~np.isnan(values)
    return unshared


def _subjects(views: Sequence[View]) -> list[Subject]:
    return [subject for view in views for subject in view.subjects]


def _features(views: Sequence[View], months: slice) -> Ranked:
    arrays = zip(*(view.columns for view in views), strict=True)
    return Ranked(*(np.concatenate([array[months] for array in kind], axis=1) for kind in arrays))


def _outcomes(sample: LeakSample, months: slice) -> Floats:
    """The ranks of last month's return, and then of those in `_described`."""
    ranks = sample.return_ranks.ranks[months, :2]
    return ranks if sample.horizon == 1 else np.concatenate([ranks, sample.target.ranks[months]], axis=1)


def _described(sample: LeakSample) -> list[tuple[str, int]]:
    """The returns to be forecast, each with its length in months."""
    return [(SAME_MONTH, 1)] if sample.horizon == 1 else [(SAME_MONTH, 1), (TARGET, sample.horizon)]


def _beyond_last_month(same: Doubles, previous: Doubles) -> Doubles:
    """A price that bounces between bid and ask foretells the next return, but no better than it tells the last."""
    return np.sign(same) * np.sqrt(np.maximum(same**2 - previous**2, 0))
