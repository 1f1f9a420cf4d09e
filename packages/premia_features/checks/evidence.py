"""Correlations with returns, and how far an honest feature's can go.

An honest feature's monthly correlation with returns is a small premium, plus a swing that comes from its
exposure to common factors, plus sampling noise. The last two shrink as months are added, and a leak does not.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import compress
from typing import NamedTuple

import numpy as np

from premia_features.checks.sample import Ranked, Subject
from premia_schemas.arrays import Doubles, Floats, Mask

SAME_MONTH, TARGET = "its own month's return", "the return that it is to forecast"
STANDARD_ERRORS = 5
# The standard deviation of momentum's or volatility's monthly correlation in a turbulent market.
SWING = 0.2
# A correlation of this share of the limit passes, and is named.
NEAR = 2 / 3
ENOUGH_STOCKS = 30
# A panel that never has that many is still checked, with the noise that this brings allowed for.
_FEWEST_STOCKS = 5
_WINDOWS = (3, 6, 9, 12, 18, 24, 36, 48, 72, 120)
_SAME_THING, _IDENTICAL = 0.95, 0.998
_NEVER_FOR_A_YEAR = 0.8


@dataclass(frozen=True)
class Finding:
    features: tuple[str, ...]
    text: str
    strength: float
    """The size of the correlation."""
    stops: bool = True
    share: float = 1
    """Of the stocks, in the months that it names."""


class Monthly(NamedTuple):
    """Months × features × outcomes."""

    correlation: Doubles
    stocks: Doubles
    """How many each rests on; 0 where there is no correlation."""

    def outcome(self, index: int) -> "Monthly":
        return Monthly(self.correlation[..., index], self.stocks[..., index])


def correlate(features: Ranked, outcomes: Ranked) -> Monthly:
    """Each feature with each outcome, over the stocks that have both: for one month, or a stack of months."""
    (x, has_x), (y, has_y) = features, (array.swapaxes(-1, -2) for array in outcomes)
    stocks, sum_y, sum_yy = np.split(has_x @ np.concatenate([has_y, y, y * y], axis=-1), 3, axis=-1)
    sum_x, sum_xy = np.split(x @ np.concatenate([has_y, y], axis=-1), 2, axis=-1)
    spread_x = stocks * (np.square(x) @ has_y) - sum_x**2
    spread_y = stocks * sum_yy - sum_y**2
    defined = (spread_x > 1e-5 * stocks**2) & (spread_y > 1e-5 * stocks**2)
    correlation = (stocks * sum_xy - sum_x * sum_y) / np.sqrt(np.where(defined, spread_x * spread_y, np.inf))
    return Monthly(correlation.astype(np.float64), np.where(defined, stocks, 0).astype(np.float64))


def less_last_month(same: Floats, previous: Floats) -> Floats:
    """Ranks of a month's returns without the part that last month's explain.

    Where stocks hardly trade, reversal alone can be stronger than the limits here.
    """
    slope = (same * previous).sum(-1, keepdims=True) / np.maximum(np.square(previous).sum(-1, keepdims=True), 1e-9)
    return np.where(same == 0, same, same - slope * previous)


def average(monthly: Monthly) -> tuple[Doubles, Doubles, Doubles]:
    """Each feature's mean over months, its standard error, and how many months it rests on."""
    enough = np.where(monthly.stocks.max(axis=0, initial=0) >= ENOUGH_STOCKS, ENOUGH_STOCKS, _FEWEST_STOCKS)
    counted = monthly.stocks >= enough
    months = np.maximum(counted.sum(axis=0), 1)
    mean = (monthly.correlation * counted).sum(axis=0) / months
    variance = (np.square(monthly.correlation - mean) * counted).sum(axis=0) / months
    sampling = (counted / np.maximum(monthly.stocks - 1, 1)).sum(axis=0) / months
    return mean, np.sqrt(np.maximum(variance, sampling) / months), counted.sum(axis=0)


def too_strong(
    series: Sequence[Monthly],
    months: Sequence[date],
    subjects: Sequence[Subject],
    outcome: str,
    limit: float,
    premium: float,
    *,
    swing: float = SWING,
    shortest: int = 3,
    overlap: int = 1,
) -> Iterator[Finding]:
    """The features whose correlations are too large in every one of `series`, which are months × features.

    Over all months the mean may reach `limit`. Over `shortest` months or more it may reach `premium`, plus what
    swings and sampling noise allow. Each outcome shares its returns with `overlap` months' outcomes.
    """
    means, errors, counted_months = zip(*map(average, series), strict=True)
    size, error = _agreed(np.stack(means)), np.max(errors, axis=0) * overlap**0.5
    clear = (size > STANDARD_ERRORS * error) & (counted_months[0] >= shortest / 3)
    stops, near = clear & (size - 2 * error > limit), clear & (size > NEAR * limit)

    stocks = np.min([monthly.stocks for monthly in series], axis=0)
    correlations = np.stack([monthly.correlation for monthly in series])
    counted = stocks >= _FEWEST_STOCKS
    totals = _running(correlations.swapaxes(0, 1) * counted[:, None])
    counts, noise = _running(counted), _running(counted / np.maximum(stocks - 1, 1))
    usual = _usual_swing(correlations[0], counted, stocks) * overlap**0.5
    for length in (length for length in _WINDOWS if shortest <= length < len(months)):
        count = np.maximum(counts[length:] - counts[:-length], 1)
        size = _agreed((totals[length:] - totals[:-length]).swapaxes(0, 1)) / count * (count >= min(length, shortest))
        sampling = (noise[length:] - noise[:-length]) / count * overlap
        for verdict, least in ((stops, swing), (near, swing / 2)):
            variance = np.maximum(usual, least * overlap**0.5) ** 2 + sampling
            reach = premium + STANDARD_ERRORS * np.sqrt(variance / count)
            never = np.where(count >= 12, _NEVER_FOR_A_YEAR + 2 * np.sqrt(sampling / count), np.inf)
            verdict |= (size > np.maximum(limit, np.minimum(reach, never))).any(axis=0)

    for feature in np.flatnonzero(stops | near).tolist():
        used = counted[:, feature]
        dates = list(compress(months, used))
        (features, subject), (mean, when) = subjects[feature], _strongest_run(correlations[0, used, feature], dates)
        text = f"{subject} has a rank correlation of {mean:.2f} with {outcome} {when}"
        yield Finding(features, text, abs(mean), bool(stops[feature]))


def unlagged(
    same: Monthly, before: Monthly, months: Sequence[date], subjects: Sequence[Subject], outcome: str, threshold: float
) -> Iterator[Finding]:
    """The features that usually track last month's outcome, and for a year or more track their own month's instead.

    A swing raises both correlations together, so a far smaller change than `too_strong` needs shows this.
    """
    stocks = np.minimum(same.stocks, before.stocks)
    for feature in np.flatnonzero((stocks >= _FEWEST_STOCKS).sum(axis=0) >= 36).tolist():
        used = stocks[:, feature] >= _FEWEST_STOCKS
        both = np.stack([same.correlation[used, feature], before.correlation[used, feature]], axis=1)
        both *= np.sign(np.median(both[:, 1]))
        usual_same, usual_before = np.median(both, axis=0)
        if (gap := usual_before - usual_same) < threshold / 3:
            continue
        lead, totals = both[:, 0] - both[:, 1], _running(both)
        spread = max(np.abs(np.diff(lead)).mean() * np.pi**0.5 / 2, np.mean(1 / stocks[used, feature]) ** 0.5)
        for length in (length for length in _WINDOWS if 12 <= length <= len(lead) / 2):
            (now, then), error = ((totals[length:] - totals[:-length]) / length).T, spread / length**0.5
            swapped = (now > usual_same + gap / 2) & (np.abs(then - usual_same) < gap / 2)
            clear = (now - then > max(gap / 2, 2.5 * error)) & (now - then + gap > (STANDARD_ERRORS + 1) * error)
            if (swapped & clear).any():
                _, when = _strongest_run(lead + gap, list(compress(months, used)))
                (features, subject), strength = subjects[feature], now[swapped & clear].max()
                text = f"{subject} tracks {outcome} {when}, and in other months that of the month before"
                yield Finding(features, text, strength, strength > NEAR * threshold)
                break


def same_order(
    monthly: Monthly, months: Sequence[date], subjects: Sequence[Subject], threshold: float
) -> Iterator[Finding]:
    """The features that rank stocks as their own returns do, if only in one month."""
    counted = monthly.stocks >= ENOUGH_STOCKS
    # Among funds that all follow one market, beta all but orders the returns of a wild month.
    wild = _usual_swing(monthly.correlation, counted, monthly.stocks) > 1.5 * SWING
    same = counted & (np.abs(monthly.correlation) > np.maximum(np.where(wild, _IDENTICAL, _SAME_THING), threshold))
    for feature in np.flatnonzero(same.any(axis=0)).tolist():
        (features, subject), found = subjects[feature], list(compress(months, same[:, feature]))
        yield Finding(features, f"{subject} ranks stocks as their own returns do {during(found)}", 1)


def times(threshold: float, factor: float) -> float:
    """A limit `factor` times as far out, which stays under 1 as the threshold is raised."""
    return float(np.tanh(factor * np.arctanh(threshold)))


def target_factor(horizon: int) -> float:
    """An honest feature's correlation with a year's return can be about three times that with a month's."""
    return float(3 ** (np.log(horizon) / np.log(12)))


def during(months: Sequence[date]) -> str:
    return f"from {months[0]:%Y-%m} to {months[-1]:%Y-%m}" if len(months) > 1 else f"in {months[0]:%Y-%m}"


def _agreed(values: Doubles) -> Doubles:
    """The size that all of `values` reach in one direction."""
    return np.asarray(np.maximum(values.min(axis=0), -values.max(axis=0)).clip(0))


def _running(values: Doubles | Mask) -> Doubles:
    return np.concatenate([np.zeros((1, *values.shape[1:])), values.cumsum(axis=0)])


def _usual_swing(correlations: Doubles, counted: Mask, stocks: Doubles) -> Doubles:
    """From changes between months, to which a leak's beginning and end add little."""
    both = counted[1:] & counted[:-1]
    pairs = np.maximum(both.sum(axis=0), 1)
    variance = np.pi / 4 * np.square((np.abs(np.diff(correlations, axis=0)) * both).sum(axis=0) / pairs)
    sampling = (both / np.maximum(stocks[1:] - 1, 1)).sum(axis=0) / pairs
    return np.asarray(np.sqrt(np.maximum(variance - sampling, 0)))


def _strongest_run(correlations: Doubles, months: Sequence[date]) -> tuple[float, str]:
    """The mean correlation and the dates of the run of months that stands out most."""
    totals, places = _running(correlations), np.arange(len(months) + 1)
    lengths, sums = places - places[:, None], totals - totals[:, None]
    scores = np.where(lengths > 0, np.abs(sums) / np.sqrt(np.maximum(lengths, 1)), 0)
    first, end = divmod(int(scores.argmax()), len(places))
    inside = sums[first, end] / (end - first)
    outside = (totals[-1] - sums[first, end]) / max(1, len(months) - (end - first))
    if end - first > 0.95 * len(months) or outside / inside > 0.4:
        first, end, inside = 0, len(months), correlations.mean()
    return float(inside), during(months[first:end])
