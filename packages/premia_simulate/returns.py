"""One month's returns and delistings, drawn so that their mean is exactly the planted one."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from premia_schemas.arrays import Doubles, Integers, Mask
from premia_schemas.reading_settings import ReadingSettings
from premia_simulate.stocks import ARCA, NASDAQ, Stocks

RETURN_DECIMALS = 6
_OWN_VOLATILITY = 0.082
_LARGEST_VOLATILITY = 0.7
_TAIL_DEGREES = 5
_INDUSTRY_VOLATILITY = 0.02
_STYLE_VOLATILITIES = {"mvel1": 0.015, "ep": 0.01, "agr": 0.01}
_UNREPORTED_RETURN_RATE = 0.001

_MERGER_RATE = 0.0037
_MERGER_RETURN = 0.02
_MERGER_CODES = (231, 233, 241)
_FAILURE_RATE = 0.0028
_FAILURE_CODES = (500, 520, 552, 560, 574, 584)
_UNREPORTED_FAILURE_RATE = 0.3
_STAND_INS = ReadingSettings()


@dataclass(frozen=True)
class Delistings:
    code: Integers
    """0 for a stock that stays."""
    ret: Doubles
    """NaN for a stock that stays, and where the return went unreported."""
    expected_return: Doubles
    """Before it is known who leaves."""


@dataclass(frozen=True)
class SimulatedReturns:
    ret: Doubles
    reported: Mask
    realised_variance: Doubles


def draw_delistings(stocks: Stocks, size_rank: Doubles, rng: np.random.Generator) -> Delistings:
    count = len(stocks)
    failure_rate = _FAILURE_RATE * 0.75 * (1 - size_rank) ** 2
    fate = rng.random(count)
    fails, merges = fate < failure_rate, fate > 1 - _MERGER_RATE
    # Failures lose on average what a study assumes for an unreported one, so hiding some moves no mean.
    mean_loss = np.where(
        stocks.exchange == NASDAQ, _STAND_INS.delisting_return_nasdaq, _STAND_INS.delisting_return_nyse_amex
    )
    luck = rng.uniform(-1, 1, count)
    reported = (rng.random(count) > _UNREPORTED_FAILURE_RATE) | (stocks.exchange == ARCA)
    ret = np.select([fails & reported, merges], [mean_loss + 0.45 * luck, _MERGER_RETURN + 0.04 * luck], np.nan)
    return Delistings(
        code=np.select([fails, merges], [rng.choice(_FAILURE_CODES, count), rng.choice(_MERGER_CODES, count)]),
        ret=ret.round(RETURN_DECIMALS),
        expected_return=failure_rate * mean_loss + _MERGER_RATE * _MERGER_RETURN,
    )


def draw_returns(
    stocks: Stocks,
    ranks: Mapping[str, Doubles],
    expected_total_return: Doubles,
    delistings: Delistings,
    market_volatility: float,
    market_shock: float,
    rng: np.random.Generator,
) -> SimulatedReturns:
    """Each shock z with loading s multiplies the gross return by exp(s·z − s²/2): positive, with mean 1."""
    count = len(stocks)
    # A random variance gives the log return Student-t tails; the cap keeps the return's own variance finite.
    turbulence = np.sqrt((_TAIL_DEGREES - 2) / rng.chisquare(_TAIL_DEGREES, count))
    own_volatility = _OWN_VOLATILITY * stocks.riskiness * np.exp(-0.3 * ranks["mvel1"]) * turbulence
    sources: list[tuple[Doubles | float, Doubles | float]] = [
        (np.minimum(own_volatility, _LARGEST_VOLATILITY), rng.standard_normal(count)),
        (stocks.beta * market_volatility, market_shock),
        (_INDUSTRY_VOLATILITY, rng.standard_normal(100)[stocks.industry]),
        *((ranks[name] * scale, rng.standard_normal()) for name, scale in _STYLE_VOLATILITIES.items()),
    ]
    surprise, variance = np.zeros(count), np.zeros(count)
    for loading, shock in sources:
        surprise += loading * shock
        variance += loading**2
    # A stock that may fail earns a little more while it lasts, so that the total keeps the planted mean.
    expected_gross = (1 + expected_total_return) / (1 + delistings.expected_return)
    return SimulatedReturns(
        ret=(expected_gross * np.exp(surprise - variance / 2) - 1).round(RETURN_DECIMALS),
        reported=(rng.random(count) > _UNREPORTED_RETURN_RATE) | (delistings.code > 0),
        realised_variance=0.85 * variance * rng.chisquare(20, count) / 20 + 0.15 * surprise**2,
    )
