"""A stock's trading record, and the characteristics that are read off it."""

import numpy as np

from premia_schemas.arrays import Doubles
from premia_simulate.returns import SimulatedReturns
from premia_simulate.stocks import Stocks

_TRADING_DAYS = 21


def record_month(stocks: Stocks, returns: SimulatedReturns, rng: np.random.Generator) -> None:
    """Moves `stocks`, in place, to the end of the month in which they earned `returns`."""
    price = stocks.price * (1 + returns.ret)
    split = np.select([price > 200, price < 0.5], [4, 0.1], 1)
    stocks.price = (price / split).round(4)
    stocks.shares = np.ceil(stocks.shares * split)
    stocks.months_listed += 1

    variance = returns.realised_variance
    usual = np.where(np.isnan(stocks.usual_variance), variance, stocks.usual_variance)
    stocks.latest_variance = variance
    stocks.usual_variance = 0.92 * usual + 0.08 * variance

    turnover = stocks.usual_turnover * (variance / usual) ** 0.3 * rng.lognormal(0, 0.3, len(stocks))
    stocks.return_history = _pushed(stocks.return_history, np.where(returns.reported, returns.ret, np.nan))
    stocks.turnover_history = _pushed(stocks.turnover_history, turnover)
    stocks.dollar_volume_history = _pushed(stocks.dollar_volume_history, 1000 * turnover * stocks.market_cap)


def trading_characteristics(stocks: Stocks, rng: np.random.Generator) -> dict[str, Doubles]:
    """For the coming month. There are no simulated days, so daily statistics are drawn around their means."""

    def noise(spread: float) -> Doubles:
        return rng.lognormal(0, spread, len(stocks))

    def compounded(first_lag: int, last_lag: int) -> Doubles:
        gross: Doubles = np.prod(1 + stocks.return_history[:, last_lag - 1 : first_lag], axis=1)
        return gross - 1

    latest_return = stocks.return_history[:, 0]
    turnover = stocks.turnover_history[:, 0]
    dollar_volume = stocks.dollar_volume_history[:, 0]
    daily_volatility = np.sqrt(stocks.latest_variance / _TRADING_DAYS)
    has_a_year = np.where(stocks.months_listed >= 12, 1.0, np.nan)
    beta = has_a_year * stocks.beta * noise(0.05)
    mom12m = compounded(12, 2)
    thinness = 1 / (1 + np.sqrt(dollar_volume / 1e5))
    idle_days = np.floor(10 * thinness * rng.random(len(stocks)))
    return {
        "mvel1": stocks.market_cap.round(4),
        "mve_ia": (stocks.market_cap - _industry_mean(stocks, stocks.market_cap)).round(4),
        "age": 1.0 + stocks.months_listed // 12,
        "mom1m": latest_return,
        "mom6m": compounded(6, 2),
        "mom12m": mom12m,
        "mom36m": compounded(36, 13),
        "chmom": compounded(6, 1) - compounded(12, 7),
        "indmom": _industry_mean(stocks, mom12m),
        "retvol": daily_volatility,
        "maxret": latest_return / _TRADING_DAYS + 1.9 * daily_volatility * noise(0.2),
        "baspread": 1.5 * daily_volatility * noise(0.15),
        "idiovol": has_a_year * np.sqrt(stocks.usual_variance * 12 / 52),
        "beta": beta,
        "betasq": beta**2,
        "pricedelay": has_a_year * thinness * noise(0.3),
        "turn": stocks.turnover_history.mean(axis=1),
        "dolvol": np.log(stocks.dollar_volume_history[:, 1]),
        "std_turn": 0.7 * turnover / _TRADING_DAYS * noise(0.3),
        "std_dolvol": (0.5 + thinness) * noise(0.2),
        "ill": 0.8 * daily_volatility * _TRADING_DAYS / dollar_volume * noise(0.3),
        "zerotrade": idle_days + 1 / (480_000 * turnover),
    }


def _pushed(history: Doubles, latest: Doubles) -> Doubles:
    return np.column_stack([latest, history[:, :-1]])


def _industry_mean(stocks: Stocks, values: Doubles) -> Doubles:
    totals = np.bincount(stocks.industry, np.nan_to_num(values))
    counts = np.bincount(stocks.industry, ~np.isnan(values))
    means: Doubles = (totals / np.where(counts > 0, counts, np.nan))[stocks.industry]
    return means
