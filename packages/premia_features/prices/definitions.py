"""Each characteristic and descriptor: what it needs from the file, and its formula."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from premia_features.prices.groups import Groups, positive
from premia_features.prices.history import History, rounded_ratio
from premia_features.prices.market_model import MarketModel, fit_market_model, market_returns
from premia_schemas.arrays import Doubles

# zerotrade is scaled to a standard month, and its turnover term is made small enough only to break ties.
_TRADING_DAYS = 21
_TURNOVER_DEFLATOR = 480_000


class Formulas:
    """Each gives a value for every stock-month of the history, for use in the month after."""

    def __init__(self, history: History, market: Doubles | None = None) -> None:
        """`market` gives the market's weekly returns, if the history holds only some of its stocks."""
        self._history, self._market = history, market
        self._by_month = history.by_month

    def mom1m(self) -> Doubles:
        return self._history.returns

    def mom6m(self) -> Doubles:
        return self._compounded(6, 2)

    def mom12m(self) -> Doubles:
        return self._compounded(12, 2)

    def mom36m(self) -> Doubles:
        return self._compounded(36, 13)

    def chmom(self) -> Doubles:
        return self._compounded(6, 1) - self._compounded(12, 7)

    def indmom(self) -> Doubles:
        peers = Groups.by(self.industry(), self._history.month)
        return np.where(np.isnan(self.industry()), np.nan, peers.mean(self.mom12m())[peers.of_row])

    def industry(self) -> Doubles:
        return self._history.industry

    def price(self) -> Doubles:
        return self._history.month_end("close")

    def market_cap(self) -> Doubles:
        if "market_cap" in self._history.columns:
            return self._history.month_end("market_cap")
        return self.price() * self._history.month_end("shares")

    def dolvol(self) -> Doubles:
        return self._history.windows.at(np.log(positive(self._monthly_volume * self._month_end_close)), lag=2)

    def turn(self) -> Doubles:
        return self._history.windows.mean(self._monthly_volume, 3, 1) / self._history.month_end("shares")

    def maxret(self) -> Doubles:
        return self._by_month.max(self._history.daily_returns)

    def retvol(self) -> Doubles:
        return self._by_month.std(self._history.daily_returns)

    def baspread(self) -> Doubles:
        high, low = self._history.column("high"), positive(self._history.column("low"))
        high = np.where(high >= low, high, np.nan)
        return self._by_month.mean(rounded_ratio(2 * (high - low) / (high + low)))

    def std_dolvol(self) -> Doubles:
        return self._by_month.std(np.log(self._dollar_volume))

    def std_turn(self) -> Doubles:
        return self._by_month.std(self._turnover)

    def ill(self) -> Doubles:
        return self._by_month.mean(np.abs(self._history.daily_returns) / self._dollar_volume)

    def zerotrade(self) -> Doubles:
        idle_share = self._by_month.mean(1 - np.sign(self._turnover))
        tie_break = 1 / (_TURNOVER_DEFLATOR * positive(self._by_month.sum(self._turnover)))
        return _TRADING_DAYS * (idle_share + tie_break / positive(self._by_month.count(self._turnover)))

    def beta(self) -> Doubles:
        return self._market_model.beta

    def betasq(self) -> Doubles:
        return self._market_model.beta**2

    def idiovol(self) -> Doubles:
        return self._market_model.idiosyncratic_volatility

    def pricedelay(self) -> Doubles:
        return self._market_model.price_delay

    def _compounded(self, first_lag: int, last_lag: int) -> Doubles:
        windows = self._history.windows
        is_spoilt = windows.holds_known_fault(self._history.fault_delay, first_lag, last_lag)
        return np.where(is_spoilt, np.nan, windows.compounded(self._history.returns, first_lag, last_lag))

    @cached_property
    def _month_end_close(self) -> Doubles:
        return self._history.month_end(self._history.close)

    @cached_property
    def _monthly_volume(self) -> Doubles:
        return self._by_month.sum(self._history.volume)

    @cached_property
    def _dollar_volume(self) -> Doubles:
        return positive(self._history.volume * self._history.column(self._history.close))

    @cached_property
    def _turnover(self) -> Doubles:
        return self._history.volume / positive(self._history.column("shares"))

    @cached_property
    def _market_model(self) -> MarketModel:
        market = market_returns([self._history.weeks]) if self._market is None else self._market
        return fit_market_model(self._history, market)


class Definition(NamedTuple):
    formula: Callable[[Formulas], Doubles]
    needs: tuple[str, ...] = ()
    """What the history must have: see `History.has`."""


FEATURES = {
    "mom1m": Definition(Formulas.mom1m),
    "mom6m": Definition(Formulas.mom6m),
    "mom12m": Definition(Formulas.mom12m),
    "mom36m": Definition(Formulas.mom36m),
    "chmom": Definition(Formulas.chmom),
    "indmom": Definition(Formulas.indmom, ("industry",)),
    "mvel1": Definition(Formulas.market_cap, ("market_cap",)),
    "dolvol": Definition(Formulas.dolvol, ("close", "volume")),
    "turn": Definition(Formulas.turn, ("volume", "shares")),
    "maxret": Definition(Formulas.maxret, ("daily",)),
    "retvol": Definition(Formulas.retvol, ("daily",)),
    "baspread": Definition(Formulas.baspread, ("daily", "high", "low")),
    "std_dolvol": Definition(Formulas.std_dolvol, ("daily", "close", "volume")),
    "std_turn": Definition(Formulas.std_turn, ("daily", "volume", "shares")),
    "ill": Definition(Formulas.ill, ("daily", "close", "volume")),
    "zerotrade": Definition(Formulas.zerotrade, ("daily", "volume", "shares")),
    "beta": Definition(Formulas.beta, ("daily",)),
    "betasq": Definition(Formulas.betasq, ("daily",)),
    "idiovol": Definition(Formulas.idiovol, ("daily",)),
    "pricedelay": Definition(Formulas.pricedelay, ("daily",)),
}

DESCRIPTORS = {
    "market_cap": FEATURES["mvel1"],
    "price": Definition(Formulas.price, ("traded_close",)),
    "industry": Definition(Formulas.industry, ("industry",)),
}
