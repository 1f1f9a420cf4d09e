"""Signals from a panel's own past: each stock's returns, its peers', the characteristics' and the market's.

Months are walked in order, and a month hands over only what was known when it began. Returns are standardised
within their month, y = (r − median) / mean |r − median|, and split by a ridge regression on the characteristics into
factor returns and residuals, y = C f + e.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from premia_features.scaling import scaled_ranks
from premia_features.threads import in_threads, one_blas_thread
from premia_schemas.arrays import Doubles, Floats, Integers, Mask
from premia_schemas.registry import PAST_SIGNALS

_MEMORY, _PEER_MEMORY = 120, 48
_LAGS = np.arange(1, _MEMORY + 1)
_LARGEST_RETURN = 5
# A mean of few months is pulled towards that of a typical stock, which counts as this many months.
_PRIOR_MONTHS, _TYPICAL_RESIDUAL = 2, 0.7
_RIDGE, _TREND_RIDGE, _TREND_PRIOR_ROWS = 0.1, 0.05, 2000
_KEPT_OF_A_STOCKS_AVERAGE = 0.84
_FEWEST_STOCKS = 5
_NEVER = -2


def _fading(half_life: float) -> Doubles:
    return np.asarray(0.5 ** ((_LAGS - 1) / half_life))


def typical_size(deviations: Doubles) -> float:
    """Their mean size, with the largest hundredth capped so that one bad tick does not set it."""
    sizes = np.abs(deviations)
    return float(np.minimum(sizes, np.quantile(sizes, 0.99, method="lower")).mean())


class _Month(NamedTuple):
    """What the cross-sections hand to the stocks' histories."""

    number: int
    rows: slice
    returns: Floats
    """Of the month before, for each stock: y, e, and 1. All three are 0 if it has none."""
    trend: Floats
    signals: dict[str, Doubles]


class Past:
    """Remembers ten years. Stocks are numbered from 0, and months by the calendar."""

    def __init__(self, stocks: int, characteristics: int) -> None:
        self._cross_sections, self._histories = _CrossSections(stocks, characteristics), _Histories(stocks)

    def walk(
        self, months: Integers, stocks: Integers, characteristics: Floats, last_returns: Doubles, industries: Integers
    ) -> Floats:
        """Rows × `PAST_SIGNALS`, on -1..1, for rows in order of month that follow any walked before.

        `last_returns` are those of the month before. They are NaN, and `industries` negative, where unknown.
        """
        starts = np.append(np.unique(months, return_index=True)[1], len(months))
        signals = np.empty((len(months), len(PAST_SIGNALS)), np.float32)

        def begin(rows: slice) -> _Month:
            number = int(months[rows.start])
            found = self._cross_sections.step(number, stocks[rows], characteristics[rows], last_returns[rows])
            return _Month(number, rows, *found)

        def finish(month: _Month) -> None:
            ranked = self._histories.step(month, stocks[month.rows], industries[month.rows]) | {"Trend": month.trend}
            ranks = scaled_ranks(np.array(list(ranked.values()), np.float32))
            found = dict(zip(ranked, ranks, strict=True)) | month.signals
            for place, name in enumerate(PAST_SIGNALS):
                signals[month.rows, place] = found[name]

        # One thread finishes a month while another begins the next.
        by_month = [slice(*bounds) for bounds in pairwise(starts)]
        with one_blas_thread():
            month = begin(by_month[0])
            for rows in by_month[1:]:
                jobs: list[Callable[[], Any]] = [partial(begin, rows), partial(finish, month)]
                month, _ = in_threads(lambda job: job(), jobs)
            finish(month)
        return signals


def _slots(first: int, end: int) -> Integers:
    """Where a run of months is remembered, as far as it is."""
    return np.arange(max(first, end - _MEMORY), end) % _MEMORY


class _CrossSections:
    """Each month's regression, and the signals from the characteristics' returns and the market's."""

    def __init__(self, stocks: int, characteristics: int) -> None:
        self._factors, self._market = np.zeros((_MEMORY, characteristics)), np.zeros((2, _MEMORY))
        self._last_seen = np.full(stocks, _NEVER)
        # For each stock: its characteristics when last seen, and then their changes.
        self._last = np.zeros((stocks, 2, characteristics), np.float32)
        self._averages = np.zeros((stocks, characteristics), np.float32)
        self._trend_gram, self._trend_moment = np.zeros((characteristics,) * 2), np.zeros(characteristics)
        self._month = -1

    def step(
        self, month: int, stocks: Integers, characteristics: Floats, last_returns: Doubles
    ) -> tuple[Floats, Floats, dict[str, Doubles]]:
        outdated, slots = _slots(self._month, month), (month - _LAGS) % _MEMORY
        self._factors[outdated], self._market[:, outdated], self._month = 0, 0, month
        returns, known = np.zeros((3, len(stocks)), np.float32), ~np.isnan(last_returns)
        if known.sum() >= _FEWEST_STOCKS:
            returns[:2, known], returns[2] = self._learn(month - 1, stocks[known], last_returns[known]), known
        changes = characteristics - self._averages.take(stocks, axis=0)
        changes[self._last_seen[stocks] == _NEVER] = 0
        self._averages[stocks] = characteristics - _KEPT_OF_A_STOCKS_AVERAGE * changes
        self._last[stocks, 0], self._last[stocks, 1], self._last_seen[stocks] = characteristics, changes, month
        trend = changes @ self._trend_slopes().astype(np.float32)
        return returns, trend, self._of_factors(characteristics, slots) | self._of_market(slots)

    def _learn(self, month: int, stocks: Integers, returns: Doubles) -> tuple[Floats, Floats]:
        """It returns y and e."""
        median, slot = np.median(returns), month % _MEMORY
        self._market[:, slot] = median, (size := typical_size(returns - median))
        y = np.clip((returns - median) / (size or 1), -_LARGEST_RETURN, _LARGEST_RETURN).astype(np.float32)
        y -= y.mean()
        residuals, was_seen = y.copy(), self._last_seen[stocks] == month
        if was_seen.sum() >= _FEWEST_STOCKS:
            residuals[was_seen] -= self._regress(slot, stocks[was_seen], y[was_seen])
        return y, residuals

    def _regress(self, slot: int, stocks: Integers, y: Floats) -> Floats:
        """Notes the month's factor returns, and what the characteristics' changes added. It returns C f."""
        both, count = self._last.take(stocks, axis=0).reshape(len(y), -1), len(self._trend_gram)
        # Everything follows from the centred cross-products, so the rows are multiplied only once.
        means, with_y = (np.stack([np.full_like(y, 1 / len(y)), y - y.mean()]) @ both).astype(np.float64)
        products = both.T @ both - len(y) * np.outer(means, means)
        gram = products[:count, :count] + _RIDGE * len(y) * np.eye(count)
        slopes = np.linalg.solve(gram, np.column_stack([with_y[:count], products[:count, count:]]))
        self._factors[slot] = factors = slopes[:, 0]
        # Takes from the changes what the characteristics explain.
        net = np.vstack([-slopes[:, 1:], np.eye(count)])
        self._trend_gram += net.T @ products @ net
        self._trend_moment += with_y @ net
        return np.asarray(both[:, :count] @ factors.astype(np.float32) - np.float32(means[:count] @ factors))

    def _trend_slopes(self) -> Doubles:
        ridge = _TREND_RIDGE * self._trend_gram.diagonal().mean() + _TREND_PRIOR_ROWS
        return np.linalg.solve(self._trend_gram + ridge * np.eye(len(self._trend_gram)), self._trend_moment)

    def _of_factors(self, characteristics: Floats, slots: Integers) -> dict[str, Doubles]:
        """Not ranked, since how far the factors moved matters as well as which way."""
        factors = self._factors[slots]
        usual = np.sqrt(np.square(factors).sum() / max(1, factors.any(axis=1).sum())) or 1
        weights = {
            "Factors 1m": 0.85 * (_LAGS == 1),
            "Factors 6m": 0.4 * _fading(6),
            "Factors same month": 0.3 * ((_LAGS % 12 == 0) - 1 / 12),
        }
        moves = (np.stack(list(weights.values())) @ factors / usual).astype(np.float32) @ characteristics.T
        return dict(zip(weights, np.tanh(moves - moves.mean(axis=1, keepdims=True)), strict=True))

    def _of_market(self, slots: Integers) -> dict[str, Doubles]:
        """The same for all of a month's stocks, so they count only together with other inputs."""
        medians, sizes = self._market[:, slots]
        recent = _fading(2) * (sizes > 0)
        rise = (recent @ sizes / recent.sum()) / sizes[sizes > 0].mean() if recent.any() else 1
        return {
            "Market 1m": np.tanh(10 * medians[:1]),
            "Market 12m": np.tanh(2 * medians[:12].sum()),
            "Dispersion": np.tanh(np.log(rise)),
        }


class _Histories:
    """Each stock's returns, and the signals from its own and its peers'."""

    def __init__(self, stocks: int) -> None:
        self._returns, self._ages, self._month = np.zeros((3, stocks, _MEMORY), np.float32), np.zeros(stocks), -1

    def step(self, month: _Month, stocks: Integers, industries: Integers) -> dict[str, Doubles]:
        self._returns[:, :, _slots(self._month, month.number)] = 0
        self._month, slots = month.number, (month.number - _LAGS) % _MEMORY
        self._returns[:, stocks, slots[0]] = month.returns
        self._ages[stocks] += 1
        y, e, seen = self._returns.take(stocks, axis=1)
        sizes, lag_of = np.abs(y), np.argsort(slots)

        def total(values: Floats, by_lag: Doubles | Mask) -> Doubles:
            return np.asarray(values @ by_lag[lag_of].astype(np.float32))

        def mean(values: Floats, by_lag: Doubles | Mask, prior: float = 0) -> Doubles:
            weight = total(seen, by_lag) + prior
            return np.asarray(total(values, by_lag) / np.where(weight > 0, weight, np.nan))

        year, last, before = _fading(12), _LAGS == 1, (_LAGS > 1) & (_LAGS <= 12)
        risk = (total(np.abs(e), year) + _PRIOR_MONTHS * _TYPICAL_RESIDUAL) / (total(seen, year) + _PRIOR_MONTHS)
        # Σ_j cov(i, j) z_j over the other stocks j, without forming the covariances.
        z = np.clip(e.take(slots[:_PEER_MEMORY], axis=1) / risk[:, None], -4, 4)
        alike = z[:, 0] @ z[:, 1:] - z[:, :1] * z[:, 1:]
        return {
            "Residual 1m": mean(e, last) / risk,
            "Residual 3m": mean(e, _fading(2)) / risk,
            "Residual 12m": mean(e, before, _PRIOR_MONTHS) / risk,
            "Volatility 3m": mean(sizes, _fading(2)),
            "Volatility 3y": mean(sizes, _fading(24)),
            "Same month": mean(y, _LAGS % 12 == 0, _PRIOR_MONTHS),
            "Same month of quarter": mean(y, (_LAGS % 3 == 0) * year, _PRIOR_MONTHS) - mean(y, year, 3 * _PRIOR_MONTHS),
            "Age": self._ages[stocks],
            "Peers 1m": (alike * z[:, 1:]) @ _fading(24)[1:_PEER_MEMORY].astype(np.float32),
            "Industry 1m": _mean_of_others(total(y, last), industries),
            "Industry 12m": _mean_of_others(total(y, before), industries),
        }


def _mean_of_others(values: Doubles, groups: Integers) -> Doubles:
    """Over the rest of each stock's group, shrunk towards zero. NaN for a stock with no group."""
    places = groups.clip(min=-1) + 1
    others = (np.bincount(places, values)[places] - values) / (np.bincount(places)[places] + _PRIOR_MONTHS)
    return np.where(groups < 0, np.nan, others)
