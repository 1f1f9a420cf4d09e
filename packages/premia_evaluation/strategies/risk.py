"""A factor model of next month's covariance, Σ = XΩX′ + D, learnt a month at a time from earlier returns alone.

X holds a constant, each stock's past beta and volatility, the study's features, the forecast, industries and countries.
A month's factor returns are their mean given the stocks' returns under the model so far. That works with fewer stocks
than factors, and with features that repeat each other. Their uncertainty is carried into the estimates of Ω.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.linalg import block_diag, qr

from premia_evaluation.strategies.cross_sections import NO_CODE, ByStock, CrossSection, Realised, as_matrix
from premia_features.scaling import scaled_ranks
from premia_schemas.arrays import Doubles, Mask

MARKET, STYLE, FORECAST, INDUSTRY, COUNTRY = "market", "style", "forecast", "industry", "country"
Factor = tuple[str, str]
"""Its kind and its name."""
BETA: Factor = (MARKET, "past beta")
MOST_FEATURES = 64
HISTORY_YEARS = 6
"""How long the model learns before the first forecast."""

# Monthly volatilities before any return has been seen, and how many months that guess is worth.
_FIRST_VOLATILITY = {MARKET: 0.05, STYLE: 0.004, FORECAST: 0.002, INDUSTRY: 0.025, COUNTRY: 0.035}
_FIRST_SPECIFIC, _FIRST_MONTHS, _LEAST_WEIGHT = 0.11, 3, 1
# How far from zero a factor's mean return may be, and the variance of its monthly drift beside the factor's own.
_LIKELY_MEAN = {MARKET: 0.005, STYLE: 0.003, FORECAST: 0.01, INDUSTRY: 0.002, COUNTRY: 0.002}
_DRIFT = 0.002
# Half-lives, in months.
_LEVEL_LIFE, _BETA_LIFE, _SLOPES_LIFE = 2, 36, 60
_FACTOR_LIVES, _OWN_LIVES = (48, 6), (3, 24)
_SHRINKAGE = 0.1
"""Of the factors' correlations, toward zero."""
_LARGEST_SURPRISE = 25
"""A squared residual counts as at most this many variances."""
_SPECIFIC_RANGE = (0.15, 12)
"""Beside the month's typical stock. A price that has not moved for a year is stale, not safe."""
_LEAST_VARIANCE, _LEAST_LEVEL = 1e-8, 1e-5
"""Of a factor, and of a typical stock. They keep the optimiser sound when prices never move."""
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
        if len(countries := sorted(filter(None, set(section.countries)))) > 1:
            homes = np.array(section.countries)
            columns |= {(COUNTRY, name): (homes == name).astype(np.float64) for name in countries}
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
        precision = np.linalg.inv(risk.covariance + self._factors.mean_doubt)
        doubt = np.linalg.inv(risk.information - unseen.T @ unseen + precision)
        pulls, weights = exposures @ doubt, known / risk.specific
        returns, limit = realised.seen - exposures @ means, np.sqrt(_LARGEST_SURPRISE * risk.specific)
        # One stock's tenfold rise says nothing of its factors, so the fit is repeated without the excess.
        rough = exposures @ ((returns * weights) @ pulls)
        surprises = ((rough + (returns - rough).clip(-limit, limit)) * weights) @ pulls
        squares = np.square(returns - exposures @ surprises) + np.einsum("ij,ij->i", pulls, exposures)
        by_day, daily_squares = None, np.full(len(known), np.nan)
        if realised.days is not None and (has_days := (~np.isnan(realised.days)).sum(axis=1) >= _FEWEST_DAYS).any():
            days = np.nan_to_num(realised.days)
            by_day = (days.clip(-limit[:, None], limit[:, None]) * weights[:, None]).T @ pulls
            daily_squares[has_days] = np.square(days - exposures @ by_day.T).sum(axis=1)[has_days]
        self._factors.learn(risk.covariance, surprises, doubt, by_day)
        self._specific.learn(section, known, squares, daily_squares)
        self._history.learn(section, realised, risk.specific)
        factor_returns: Doubles = means + surprises
        return factor_returns


class _FactorMoments:
    """Each factor's mean, a slow and a fast estimate of its variance, and their correlations.

    Factors are only ever added, at the end.
    """

    def __init__(self) -> None:
        self.means, self.mean_doubt = np.zeros(0), np.zeros((0, 0))
        self._moments, self._variances, self._weights = np.zeros((0, 0)), np.zeros((2, 0)), np.zeros((2, 0))
        self._decays = np.array([[decay(life)] for life in _FACTOR_LIVES])

    def covariance(self, factors: list[Factor]) -> Doubles:
        if kinds := [kind for kind, _ in factors[len(self.means) :]]:
            first = np.array([_FIRST_VOLATILITY[kind] ** 2 for kind in kinds])
            self._moments = block_diag(self._moments, np.diag(first * _FIRST_MONTHS))
            self._variances = np.hstack([self._variances, [first, first]])
            self._weights = np.hstack([self._weights, np.full((2, len(kinds)), _FIRST_MONTHS)])
            self.means = np.append(self.means, np.zeros(len(kinds)))
            self.mean_doubt = block_diag(self.mean_doubt, np.diag([_LIKELY_MEAN[kind] ** 2 for kind in kinds]))
        variances = self._variances.mean(axis=0)
        scale = np.sqrt(variances / self._moments.diagonal())
        unshrunk = self._moments * np.outer(scale, scale)
        covariance: Doubles = (1 - _SHRINKAGE) * unshrunk + _SHRINKAGE * np.diag(variances)
        return covariance

    def learn(self, covariance: Doubles, surprises: Doubles, doubt: Doubles, by_day: Doubles | None) -> None:
        """`surprises` are the factors' returns less their means, and `doubt` is the covariance of their errors.

        A Kalman filter shares each surprise between the mean and luck, so a premium is not taken for a risk.
        """
        precision = np.linalg.inv(covariance + self.mean_doubt)
        score, information = precision @ surprises, precision - precision @ doubt @ precision
        self.means = self.means + self.mean_doubt @ score
        mean_doubt = self.mean_doubt - self.mean_doubt @ information @ self.mean_doubt
        self.mean_doubt = (mean_doubt + mean_doubt.T) / 2 + covariance * _DRIFT
        explained = covariance @ information @ covariance
        seen = np.outer(covariance @ score, covariance @ score)
        if by_day is not None:
            seen = (seen + by_day.T @ by_day) / 2
        moment = seen + covariance - (explained + explained.T) / 2
        self._moments = self._decays[0] * self._moments + moment
        # A step of Fisher scoring. A month in which a factor was faint counts for little, or it would take decades
        # to outweigh the first guess.
        forecast = self._variances.mean(axis=0)
        clarity = np.square(explained.diagonal() / forecast)
        self._weights = np.maximum(self._decays * self._weights + clarity, _LEAST_WEIGHT)
        step = (moment.diagonal() - forecast + clarity * (forecast - self._variances)) / self._weights
        self._variances = np.maximum(self._variances + step, self._variances / 2).clip(_LEAST_VARIANCE)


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
        level = max(float(levels.mean()), _LEAST_LEVEL)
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
