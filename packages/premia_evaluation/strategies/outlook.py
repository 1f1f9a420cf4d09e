"""Turns a model's forecasts into expected returns, by what its earlier forecasts went on to earn.

Only the order and spacing of a month's forecasts are used. So they may be ranks, scores, or returns over a year, and
a model that overstates its own skill trades no more for it.
"""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from premia_evaluation.strategies.cross_sections import ByStock, CrossSection, Realised, as_matrix
from premia_evaluation.strategies.risk import Risk
from premia_evaluation.within_month import is_flat
from premia_schemas.arrays import Doubles

_LARGEST_SCORE = 5
# The monthly return to one standard deviation of forecast: a first guess, the months it is worth, and a floor.
_FIRST_SLOPE, _FIRST_MONTHS, _LEAST_SLOPE = 0.005, 24, 0.001
_FIRST_PERSISTENCE = 0.6
# Two things are chosen by their record, leaning to the middle: the power of a stock's volatility with which its
# expected return grows, and the share of factor variance that is hedged. Hedging it all bets on the finest detail of
# a forecast, which is mostly noise.
_POWERS, _HEDGES = np.array([0, 0.5, 1]), np.array([0.04, 0.2, 1])
_LEANING = -np.add.outer([1, 0, 1], [1, 0, 1])
_EVIDENCE, _UNSURE_MONTHS = 0.5, 6


@dataclass(frozen=True)
class Outlook:
    """All that a month's weights are chosen from. An unknown figure is NaN."""

    month: date
    names: pl.Series
    forecasts: Doubles
    expected: Doubles
    """Monthly, over the average stock's."""
    caps: Doubles
    traded_value: Doubles
    spreads: Doubles
    risk: Risk
    hedge: float
    """The share of factor variance that the optimiser counts."""
    cost_share: float
    """The share of a trade's cost that this month's return must repay. A lasting forecast repays the rest later."""

    @cached_property
    def loadings(self) -> Doubles:
        loadings: Doubles = self.risk.exposures @ np.linalg.cholesky(self.risk.discounted(self.hedge))
        return loadings

    @cached_property
    def benchmark(self) -> Doubles:
        """By market cap, or equal if no stock has one."""
        caps = np.nan_to_num(self.caps)
        return caps / caps.sum() if caps.any() else np.full(len(caps), 1 / len(caps))

    def as_frames(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """A row a stock, and a row a factor."""
        names = ("forecasts", "expected", "caps", "traded_value", "spreads", "month", "hedge", "cost_share")
        stocks = {"stock": self.names, "specific": self.risk.specific, "exposures": self.risk.exposures}
        factors = pl.DataFrame(self.risk.factors, ["kind", "factor"], orient="row")
        return (
            pl.DataFrame(stocks | {name: getattr(self, name) for name in names}),
            factors.with_columns(pl.Series("covariance", self.risk.covariance)),
        )

    @classmethod
    def of_frames(cls, stocks: pl.DataFrame, factors: pl.DataFrame) -> Self:
        risk = Risk(
            factors.select("kind", "factor").rows(),
            stocks["exposures"].to_numpy(),
            factors["covariance"].to_numpy(),
            stocks["specific"].to_numpy(),
        )
        forecasts, expected, caps, traded, spreads = (
            stocks[name].to_numpy(writable=True)
            for name in ("forecasts", "expected", "caps", "traded_value", "spreads")
        )
        month, hedge, cost_share = stocks.select("month", "hedge", "cost_share").row(0)
        return cls(month, stocks["stock"], forecasts, expected, caps, traded, spreads, risk, hedge, cost_share)


def standardised(forecasts: Doubles) -> Doubles:
    """With mean 0 and standard deviation 1, and wild values reined in. All zero if they are flat."""
    return (
        np.zeros(len(forecasts))
        if is_flat(forecasts)
        else _unit(_unit(forecasts).clip(-_LARGEST_SCORE, _LARGEST_SCORE))
    )


class TrackRecord:
    """What one model's forecasts have earned so far. Call `outlook` when a month begins, and `learn` after it."""

    def __init__(self) -> None:
        self._slopes, self._persistence = [_FIRST_SLOPE] * _FIRST_MONTHS, [_FIRST_PERSISTENCE] * 3
        self._trials: list[Doubles] = []
        """For each month, the return over its volatility of each power and hedge's portfolio, before costs."""
        self._last_scores = ByStock(1)

    def outlook(self, section: CrossSection, forecasts: Doubles, scores: Doubles, risk: Risk) -> Outlook:
        before = self._last_scores.of(section.stocks)[:, 0]
        if before.any() and scores.any():
            self._persistence.append(float(before @ scores / np.sqrt((before @ before) * (scores @ scores))))
        self._last_scores.values[:] = 0
        self._last_scores.values[section.stocks, 0] = scores
        power, hedge = self._choices()
        expected = max(float(np.mean(self._slopes)), _LEAST_SLOPE) * _tilted(scores, risk, power)
        cost_share = float(np.sqrt(1 - np.clip(np.mean(self._persistence), 0, 0.95) ** 2))
        costs = section.traded_value, section.spreads
        return Outlook(section.month, section.names, forecasts, expected, section.caps, *costs, risk, hedge, cost_share)

    def learn(self, outlook: Outlook, scores: Doubles, realised: Realised) -> None:
        known, risk = realised.is_known, outlook.risk
        if known.sum() < 2 or is_flat(outlook.expected[known]):
            return
        returns = known * (realised.returns - np.median(realised.returns[known])).clip(-1, 1)
        signal, precision = _unit(outlook.expected), known / risk.specific
        weights = precision * (signal - np.average(signal, weights=precision))
        self._slopes.append(float(weights @ returns / (weights @ signal)))
        columns = as_matrix([*(_tilted(scores, risk, power) for power in _POWERS), np.ones(len(scores))])
        trials = []
        for hedge in _HEDGES:
            *portfolios, safest = risk.solve(columns, hedge).T
            balanced = (weights - safest * weights.sum() / safest.sum() for weights in portfolios)
            trials.append([weights @ returns / (risk.volatility(weights) or 1) for weights in balanced])
        self._trials.append(np.array(trials).T)

    def _choices(self) -> tuple[float, float]:
        """Averages the candidates, by a tempered likelihood that each is the tangency portfolio."""
        logs, months = _LEANING.astype(np.float64), len(self._trials)
        if months > 1:
            means, variances = np.mean(self._trials, axis=0), np.var(self._trials, axis=0)
            variances = (months * variances + _UNSURE_MONTHS * max(1, variances.mean())) / (months + _UNSURE_MONTHS)
            logs += _EVIDENCE * months * np.square(means.clip(0)) / (2 * variances)
        odds = np.exp(logs - logs.max())
        odds /= odds.sum()
        return float(odds.sum(axis=1) @ _POWERS), float(np.exp(odds.sum(axis=0) @ np.log(_HEDGES)))


def _tilted(scores: Doubles, risk: Risk, power: float) -> Doubles:
    return _unit(scores * risk.specific ** (power / 2))


def _unit(values: Doubles) -> Doubles:
    centred = values - values.mean()
    unit: Doubles = centred / (centred.std() or 1)
    return unit
