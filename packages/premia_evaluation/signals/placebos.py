"""Placebos of a signal, and what it adds to a linear forecast beside them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from premia_evaluation.inference import mean_test
from premia_evaluation.scored_rows import calendar_years
from premia_features.design import PanelArrays
from premia_features.design.regressions import least_squares
from premia_features.threads import in_threads, one_blas_thread
from premia_schemas.arrays import Doubles, Floats, Integers

_MONTHS_A_TASK = 12
# With less than this share of its variance left, a signal is the other features seen through rounding.
_NOTHING_LEFT = 1e-6


class Placebos:
    """In each placebo the stocks stand in a random circle, and each takes its next neighbour's value.

    So every month has the signal's own values, and a stock follows one other's history until a neighbour lists or
    leaves. That keeps the signal's persistence, and breaks its link with returns.
    """

    def __init__(self, stocks: int, count: int, seed: int) -> None:
        random = np.random.default_rng(seed)
        self._circles = np.array([random.permutation(stocks) for _ in range(count)])

    def of_months(self, stocks: Integers, values: Floats, starts: Sequence[int]) -> Iterator[Floats]:
        """For each month, placebos by stocks. `stocks` numbers the rows' stocks, and `starts` bound the months."""
        count, everyone = self._circles.shape
        is_listed = np.bincount(stocks[starts[0] : starts[-1]], minlength=everyone) > 0
        circles = self._circles[is_listed[self._circles]]
        for start, end in pairwise(starts):
            rows = np.full(everyone, -1)
            rows[stocks[start:end]] = np.arange(end - start)
            seated = rows.take(circles)
            seated = seated[seated >= 0].reshape(count, -1)
            taken = np.roll(values[start:end].take(seated), -1, axis=1)
            placebos = np.empty_like(taken)
            seated += np.arange(count)[:, None] * (end - start)
            placebos.put(seated, taken)
            yield placebos

    def columns(self, stocks: Integers, values: Floats, starts: Integers) -> Floats:
        """Placebos by rows, for all the months at once."""
        return np.hstack([month for span in _spans(starts) for month in self.of_months(stocks, values, span)])


def _spans(starts: Integers) -> list[list[int]]:
    return [starts[first : first + _MONTHS_A_TASK + 1].tolist() for first in range(0, len(starts) - 1, _MONTHS_A_TASK)]


def placebo_moments(rows: PanelArrays, signal: int, stocks: Integers, placebos: Placebos) -> Doubles:
    """Months by [features, return] by placebos: their products, with the month's means taken out."""
    values = np.ascontiguousarray(rows.characteristics[:, signal])

    def products(span: list[int]) -> list[Doubles]:
        months = []
        for (start, end), drawn in zip(pairwise(span), placebos.of_months(stocks, values, span), strict=True):
            drawn -= values[start:end].mean()
            earned = rows.returns[start:end] - rows.returns[start:end].mean()
            both = [(drawn @ rows.characteristics[start:end]).T, drawn @ earned.astype(np.float32)]
            months.append(np.vstack(both, dtype=np.float64))
        return months

    return np.array([month for span in in_threads(products, _spans(rows.starts)) for month in span])


class LinearGain(NamedTuple):
    months: int
    r2_without: float
    r2: Doubles
    """Within the month, in percent: with the signal, and then with each placebo in its place."""
    t: Doubles
    """Clark and West's, likewise. It is NaN for a signal that changes no forecast."""

    @property
    def p(self) -> float:
        """The share of them all, the signal included, whose t is no lower than its own."""
        return 1.0 if np.isnan(self.t[0]) else float(np.mean(self.t >= self.t[0]))


def linear_gain(
    centred: Doubles,
    signal: int,
    with_placebos: Doubles,
    months: NDArray[np.datetime64],
    stocks: Integers,
    test_years: Sequence[int],
    horizon: int,
) -> LinearGain | None:
    """Walks least squares forward on the other features, and then with the signal or a placebo besides.

    Each year is forecast from all the months whose returns were known when it began. Adding x to a regression on Z
    adds θ(x − Zγ) to the forecast, where γ is the regression of x on Z. So all that is needed are the monthly moments:
    `centred` of the features and returns, and `with_placebos`. `stocks` counts each month's.
    """
    others = np.delete(np.arange(centred.shape[1] - 1), signal)
    candidates = np.concatenate([centred[:, :, [signal]], with_placebos], axis=2)
    zz, zy, yy = centred[:, others[:, None], others], centred[:, others, -1], centred[:, -1, -1]
    # A placebo has the signal's own values, and so its sum of squares.
    zx, xy, xx = candidates[:, others], candidates[:, -1], centred[:, signal, signal]
    years, ends = calendar_years(months), calendar_years(months.astype("datetime64[M]") + (horizon - 1))
    tested, without, covariances, squares = [], [], [], []
    for year in test_years:
        past, test = ends < year, np.flatnonzero(years == year)
        if not xx[past].any() or not xx[test].any():
            continue
        past_zx, past_zy = zx[past].sum(axis=0), zy[past].sum(axis=0)
        solved, _ = least_squares(zz[past].sum(axis=0), np.column_stack([past_zy, past_zx]))
        beta, gamma = solved[:, 0], solved[:, 1:]
        with one_blas_thread():
            left = xx[past].sum() - (past_zx * gamma).sum(axis=0)
            left[left < _NOTHING_LEFT * xx[past].sum()] = np.inf
            theta = (xy[past].sum(axis=0) - past_zy @ gamma) / left
            missed = zy[test] - zz[test] @ beta
            without.append(yy[test] - (zy[test] + missed) @ beta)
            covariances.append(theta * (xy[test] - beta @ zx[test] - missed @ gamma))
            squares.append(theta**2 * (xx[test, None] + ((zz[test] @ gamma - 2 * zx[test]) * gamma).sum(axis=1)))
        tested += test.tolist()
    if not (total := yy[tested].sum()):
        return None
    errors, gains = np.concatenate(without).sum(), 2 * np.vstack(covariances)
    errors_with = errors - (gains - np.vstack(squares)).sum(axis=0)
    t = [mean_test(series, horizon).t for series in gains.T / stocks[tested]]
    return LinearGain(len(tested), 100 * (1 - errors / total), 100 * (1 - errors_with / total), np.array(t, np.float64))
