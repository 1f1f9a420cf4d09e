"""A factor model of next month's covariance, Σ = XΩX′ + D, learnt a month at a time from earlier returns alone.

X holds a constant, each stock's past beta and volatility, the study's features, the forecast, and industries. A month's
factor returns are their mean given the stocks' returns under the model so far. That works with fewer stocks than
factors, and with features that repeat each other. Their uncertainty joins the decaying moments, as in the EM algorithm.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.linalg import qr

from premia_evaluation.strategies.cross_sections import NO_CODE, ByStock, CrossSection, Realised, as_matrix
from premia_features.scaling import scaled_ranks
from premia_schemas.arrays import Doubles, Mask

MARKET, STYLE, FORECAST, INDUSTRY = "market", "style", "forecast", "industry"
Factor = tuple[str, str]
"""Its kind and its name."""
BETA: Factor = (MARKET, "past beta")
MOST_FEATURES = 64
HISTORY_YEARS = 6
"""How long the model learns before the first forecast."""

# Monthly volatilities before any return has been seen, and how many months that guess is worth.
_FIRST_VOLATILITY = {MARKET: 0.05, STYLE: 0.006, FORECAST: 0.003, INDUSTRY: 0.025}
_FIRST_SPECIFIC, _FIRST_MONTHS = 0.11, 3
# How many months' evidence says that a factor's mean return is zero.
_MEAN_MONTHS = {MARKET: 120, STYLE: 24, FORECAST: 0.2, INDUSTRY: 240}
# Half-lives, in months.
_CORRELATION_LIFE, _VARIANCE_LIFE, _LEVEL_LIFE, _BETA_LIFE, _SLOPES_LIFE = 48, 12, 4, 36, 60
_OWN_LIVES = (3, 24)
_SHRINKAGE = 0.1
"""Of the factors' correlations, toward zero."""
_LARGEST_SURPRISE = 25
"""A squared residual counts as at most this many variances."""
_SPECIFIC_RANGE = (0.15, 12)
"""Beside the month's typical stock. A price that has not moved for a year is stale, not safe."""
_FEW_FEATURES = 8
_FEWEST_DAYS = 10


def decay(half_life: float) -> float:
    return float(0.5 ** (1 / half_life))


@dataclass(frozen=True)
class Risk:
    """One month's covariance."""

    factors: list[Factor]
    exposures: Doubles
    covariance: Doubles
    specific: Doubles

    @cached_property
    def information(self) -> Doubles:
        """X′D⁻¹X."""
        scaled = self.exposures / np.sqrt(self.specific)[:, None]
        information: Doubles = scaled.T @ scaled
        return information

    def discounted(self, hedge: float) -> Doubles:
        """Ω, with only this share of the variance of every factor but the market."""
        scale = np.sqrt([1 if kind == MARKET else hedge for kind, _ in self.factors])
        covariance: Doubles = self.covariance * np.outer(scale, scale)
        return covariance

    def solve(self, columns: Doubles, hedge: float = 1) -> Doubles:
        """Σ⁻¹ times the columns, by Woodbury's identity."""
        scaled = columns / self.specific[:, None]
        inner = np.linalg.inv(self.discounted(hedge)) + self.information
        common = self.exposures @ np.linalg.solve(inner, self.exposures.T @ scaled)
        solved: Doubles = scaled - common / self.specific[:, None]
        return solved

    def variances(self, weights: Doubles) -> Doubles:
        """What each factor adds to w′Σw, and last what the stocks' own risk does."""
        exposure = weights @ self.exposures
        return np.append(exposure * (self.covariance @ exposure), self.specific @ np.square(weights))

    def volatility(self, weights: Doubles) -> float:
        return float(np.sqrt(self.variances(weights).sum()))


def spanning_features(month: pl.DataFrame, required: Collection[str]) -> list[str]:
    """The features that become factors: all, or of very many those that span most of this month's values."""
    if month.width <= MOST_FEATURES:
        return month.columns
    *_, order = qr(month.to_numpy().astype(np.float64), mode="r", pivoting=True)
    return [name for place, name in enumerate(month.columns) if place in order[:MOST_FEATURES] or name in required]


class RiskModel:
    """Call `forecast` when a month begins, and `learn` when it has ended."""

    def __init__(self) -> None:
        self._history, self._factors, self._specific = _PastReturns(), _FactorMoments(), _SpecificVariance()
        self._names: dict[Factor, None] = {}

    def forecast(self, section: CrossSection, scores: Doubles | None = None) -> Risk:
        """`scores` are the standardised forecasts. Stocks that a model likes move together, for reasons of its own."""
        beta, styles = self._history.beta(section), dict(section.features)
        if len(styles) < _FEW_FEATURES:
            styles = self._history.styles(section) | styles
        nothing = np.zeros(len(beta))
        liked = nothing if scores is None else scores
        specific = self._specific.forecast(section, [*styles.values(), liked / 2, np.abs(liked) / 2])
        columns = {(MARKET, "market"): np.ones(len(beta)), BETA: beta - beta.mean()}
        columns |= {(STYLE, name): values for name, values in ({"past volatility": _ranks(specific)} | styles).items()}
        if scores is not None:
            columns[FORECAST, "forecast"] = scores
        for code in np.unique(section.industries[section.industries != NO_CODE]):
            columns[INDUSTRY, str(code)] = (section.industries == code).astype(np.float64)
        self._names |= dict.fromkeys(columns)
        factors = list(self._names)
        exposures = as_matrix([columns.get(factor, nothing) for factor in factors])
        return Risk(factors, exposures, self._factors.covariance(factors), specific)

    def learn(self, section: CrossSection, risk: Risk, realised: Realised) -> Doubles:
        """Returns the month's factor returns."""
        known, means, exposures = realised.is_known, self._factors.means, risk.exposures
        if not known.any():
            return np.zeros(len(risk.factors))
        unseen = exposures[~known] / np.sqrt(risk.specific[~known])[:, None]
        doubt = np.linalg.inv(risk.information - unseen.T @ unseen + np.linalg.inv(risk.covariance))
        pulls, weights = exposures @ doubt, known / risk.specific
        returns, limit = realised.seen - exposures @ means, np.sqrt(_LARGEST_SURPRISE * risk.specific)
        # One stock's tenfold rise says nothing of its factors, so the fit is repeated without the excess.
        rough = exposures @ ((returns * weights) @ pulls)
        surprises = ((rough + (returns - rough).clip(-limit, limit)) * weights) @ pulls
        squares = np.square(returns - exposures @ surprises) + np.einsum("ij,ij->i", pulls, exposures)
        moment, daily_squares = np.outer(surprises, surprises) + doubt, np.full(len(known), np.nan)
        if realised.days is not None and (has_days := (~np.isnan(realised.days)).sum(axis=1) >= _FEWEST_DAYS).any():
            days = np.nan_to_num(realised.days)
            by_day = (days.clip(-limit[:, None], limit[:, None]) * weights[:, None]).T @ pulls
            moment = (moment + by_day.T @ by_day + doubt) / 2
            daily_squares[has_days] = np.square(days - exposures @ by_day.T).sum(axis=1)[has_days]
        self._factors.learn(surprises, moment)
        self._specific.learn(section, known, squares, daily_squares)
        self._history.learn(section, realised, risk.specific)
        factor_returns: Doubles = means + surprises
        return factor_returns


class _FactorMoments:
    """Correlations change slowly, and variances fast. Factors are only ever added, at the end."""

    def __init__(self) -> None:
        self._slow, self._fast, self._weights = np.zeros((0, 0)), np.zeros(0), np.zeros((2, 0))
        self.means, self._months = np.zeros(0), np.zeros(0)

    def covariance(self, factors: list[Factor]) -> Doubles:
        if new := factors[len(self._fast) :]:
            first = np.array([_FIRST_VOLATILITY[kind] ** 2 for kind, _ in new]) * _FIRST_MONTHS
            self._slow = np.pad(self._slow, (0, len(new))) + np.diag(np.append(0 * self._fast, first))
            self._fast = np.append(self._fast, first)
            self.means = np.append(self.means, np.zeros(len(new)))
            self._months = np.append(self._months, [_MEAN_MONTHS[kind] for kind, _ in new])
            self._weights = np.hstack([self._weights, np.full((2, len(new)), _FIRST_MONTHS)])
        slow = self._slow.diagonal()
        variances = (slow / self._weights[0] + self._fast / self._weights[1]) / 2
        scale = np.sqrt(variances / slow)
        covariance: Doubles = (1 - _SHRINKAGE) * self._slow * np.outer(scale, scale) + _SHRINKAGE * np.diag(variances)
        return covariance

    def learn(self, surprises: Doubles, moment: Doubles) -> None:
        self._months = self._months + 1
        self.means = self.means + surprises / self._months
        # Welford's update: a premium that is still being learnt is no risk.
        settled = np.sqrt(1 - 1 / self._months)
        moment = moment * np.outer(settled, settled)
        slow, fast = decay(_CORRELATION_LIFE), decay(_VARIANCE_LIFE)
        self._slow, self._fast = slow * self._slow + moment, fast * self._fast + moment.diagonal()
        self._weights = np.array([[slow], [fast]]) * self._weights + 1


class _SpecificVariance:
    """The market's level, times each stock's multiple of it.

    The multiple is a gamma regression on the stock's styles and its own record, with one scoring step a month. So the
    data decides how far a record is shrunk toward stocks like it, and what daily returns add.
    """

    _PENALTY = 300
    _FIRST_SLOPES = (0, 0, 0.2, 0.6, 0.15, 0.15)

    def __init__(self) -> None:
        self._decays = np.array([decay(life) for life in (*_OWN_LIVES, 1, 6)])
        self._sums, self._counts = ByStock(4), ByStock(4)
        self._level, self._months = _FIRST_SPECIFIC**2, 0.1
        self._slopes, self._information = np.zeros(0), np.zeros((0, 0))
        self._terms, self._multiples = np.zeros((0, 0)), np.zeros(0)

    def forecast(self, section: CrossSection, styles: list[Doubles]) -> Doubles:
        sums, counts = self._sums.of(section.stocks), self._counts.of(section.stocks)
        weight = np.array([1, 2, 0.1, 0.3])
        record = np.log((sums + weight) / (counts + weight))
        self._terms = as_matrix([np.ones(len(sums)), 1 / (1 + counts[:, 1]), *record.T, *styles])
        if not len(self._slopes):
            self._slopes = np.append(self._FIRST_SLOPES, np.zeros(len(styles)))
            self._information = np.zeros((len(self._slopes),) * 2)
        logs = self._terms @ self._slopes
        self._multiples = np.exp(logs - logs.mean()).clip(*_SPECIFIC_RANGE)
        variances: Doubles = self._level * self._multiples
        return variances

    def learn(self, section: CrossSection, known: Mask, squares: Doubles, daily_squares: Doubles) -> None:
        levels = (squares / self._multiples)[known]
        levels = np.minimum(levels, _LARGEST_SURPRISE * max(self._level, float(np.median(levels))))
        level = float(levels.mean())
        self._months = decay(_LEVEL_LIFE) * self._months + 1
        self._level += (level - self._level) / self._months
        terms = self._terms[known]
        self._information = decay(_SLOPES_LIFE) * self._information + terms.T @ terms
        information = self._information + self._PENALTY * np.eye(len(self._slopes))
        self._slopes = self._slopes + np.linalg.solve(information, (levels / level - 1) @ terms)
        monthly = np.full(len(known), np.nan)
        monthly[known] = levels / level * self._multiples[known]
        daily = daily_squares
        if (daily_squares > 0).any():
            daily = np.minimum(daily / np.median(daily[daily > 0]), _LARGEST_SURPRISE * self._multiples)
        seen = as_matrix([monthly, monthly, daily, daily])
        for running, news in ((self._sums, np.nan_to_num(seen)), (self._counts, ~np.isnan(seen))):
            running.values *= self._decays
            running.values[section.stocks] += news


class _PastReturns:
    """What a stock's own returns say of it."""

    _BETA_DOUBT = 0.35
    _MOMENTUM_LIFE = 6

    def __init__(self) -> None:
        self._beta, self._trend = ByStock(2), ByStock(2)

    def beta(self, section: CrossSection) -> Doubles:
        """On the equal-weighted market, shrunk toward 1 as Vasicek did."""
        products, squares = self._beta.of(section.stocks).T + 1 / self._BETA_DOUBT**2
        beta: Doubles = products / squares
        return beta

    def styles(self, section: CrossSection) -> dict[str, Doubles]:
        """The usual styles, for data that brings few of its own."""
        latest, earlier = self._trend.of(section.stocks).T
        return {"market cap": _ranks(section.caps), "last return": _ranks(latest), "past returns": _ranks(earlier)}

    def learn(self, section: CrossSection, realised: Realised, specific: Doubles) -> None:
        known, limit = realised.is_known, np.sqrt(_LARGEST_SURPRISE * specific)
        middle = np.median(realised.returns[known])
        returns = known * (middle + (realised.returns - middle).clip(-limit, limit))
        market = returns[known].mean()
        news = known[:, None] * as_matrix([returns * market, np.full(len(known), market**2)])
        if realised.days is not None:
            traded = ~np.isnan(realised.days)
            days = np.nan_to_num(realised.days).clip(-limit[:, None], limit[:, None])
            markets = days.sum(axis=0) / np.maximum(traded.sum(axis=0), 1)
            # Days are many, but a stock that trades late has too low a daily beta, so each counts for a quarter.
            news += as_matrix([days @ markets, traded @ np.square(markets)]) * traded.sum(axis=1, keepdims=True) / 4
        self._beta.values *= decay(_BETA_LIFE)
        self._beta.values[section.stocks] += news / specific[:, None]
        self._trend.of(section.stocks)
        trend = self._trend.values
        trend[:, 1] = decay(self._MOMENTUM_LIFE) * trend[:, 1] + trend[:, 0]
        trend[:, 0] = 0
        trend[section.stocks, 0] = known * (returns - market)


def _ranks(values: Doubles) -> Doubles:
    ranks: Doubles = scaled_ranks(values[None].astype(np.float32))[0].astype(np.float64)
    return ranks
