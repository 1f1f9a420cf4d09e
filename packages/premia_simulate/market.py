"""Runs the market forward a month at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from premia_schemas.arrays import Doubles
from premia_simulate.accounts import Accounts
from premia_simulate.economy import simulate_economy
from premia_simulate.layouts import Columns, crsp_columns, datashare_columns, listing_columns, truth_columns
from premia_simulate.planted import expected_excess_returns, priced_ranks
from premia_simulate.returns import draw_delistings, draw_returns
from premia_simulate.shape import MarketShape
from premia_simulate.stocks import HISTORY_MONTHS, Stocks, list_stocks
from premia_simulate.trading import record_month, trading_characteristics

_CHARACTERISTIC_DECIMALS = 10


@dataclass(frozen=True)
class MonthRows:
    datashare: Columns
    truth: Columns
    crsp: tuple[Columns, Columns]
    """The stocks that traded, and those that listed at the month's end."""


class Market:
    """Starts three years early, unrecorded, so that the first month already has momentum and volatility."""

    def __init__(self, shape: MarketShape, seed: int) -> None:
        self._shape = shape
        self._rng = np.random.default_rng(seed)
        start = np.datetime64(f"{shape.first_year}-01") - np.timedelta64(HISTORY_MONTHS, "M")
        self._months = np.arange(start, np.datetime64(f"{shape.last_year + 1}-01"))
        # The last month wants no new listings: they would never have a return.
        self._wanted = np.append(shape.stocks_alive(self._months), 0)
        self._accounts = Accounts(shape.characteristics)
        self._next_permno = 10_001
        self.economy = simulate_economy(self._months, shape.market_volatility, self._rng)
        self._stocks = self._list(self._wanted[0], 0)
        self._steps = map(self._advance, range(len(self._months)))

    def warm_up(self) -> MonthRows:
        """Runs the early years and returns their last month, whose prices give the first market caps."""
        for _ in range(HISTORY_MONTHS - 1):
            next(self._steps)
        return next(self._steps)

    def __iter__(self) -> Iterator[MonthRows]:
        return self._steps

    def _advance(self, step: int) -> MonthRows:
        stocks, rng, economy, month = self._stocks, self._rng, self.economy, self._months[step]
        exact = trading_characteristics(stocks, rng) | self._accounts.characteristics(stocks.scores, month)
        printed = {name: _rounded(name, values) for name, values in exact.items()}
        ranks = priced_ranks(printed)
        expected = expected_excess_returns(ranks, economy.term_spread[step], self._shape.premium_scale)

        delistings = draw_delistings(stocks, ranks["mvel1"], rng)
        returns = draw_returns(
            stocks,
            ranks,
            expected + economy.risk_free[step],
            delistings,
            economy.market_volatility[step],
            economy.market_shock[step],
            rng,
        )
        record_month(stocks, returns, rng)
        # The permno staggers the companies' reporting months.
        self._accounts.publish(stocks.scores, stocks.permno + step, rng)

        leaving = delistings.code > 0
        entering = self._list(max(self._wanted[step + 1] - np.count_nonzero(~leaving), 0), step)
        is_last = month == self._months[-1]
        rows = MonthRows(
            datashare=datashare_columns(stocks, month, {name: printed[name] for name in self._shape.characteristics}),
            truth=truth_columns(stocks, month, expected),
            crsp=(
                crsp_columns(stocks, month, returns, delistings, is_last),
                listing_columns(entering, month),
            ),
        )
        stocks.replace(leaving, entering)
        return rows

    def _list(self, count: int, step: int) -> Stocks:
        scores = self._accounts.first_scores(count, self._rng)
        index_level = self.economy.goyal["Index"][step]
        stocks = list_stocks(scores, self._next_permno, self._shape.industries, index_level, self._rng)
        self._next_permno += count
        return stocks


def _rounded(name: str, values: Doubles) -> Doubles:
    """Values near 1e-9 need more decimals; those that match CRSP's are rounded already."""
    if name in ("mom1m", "mvel1", "mve_ia"):
        return values
    return values.round(_CHARACTERISTIC_DECIMALS + (6 if name in ("ill", "zerotrade") else 0))
