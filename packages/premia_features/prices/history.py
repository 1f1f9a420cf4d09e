"""A price table as arrays by day and by stock-month, and the returns that it implies."""

from functools import cached_property

import numpy as np
import polars as pl

from premia_features.prices.groups import Groups, ends_run, positive
from premia_features.prices.windows import Windows
from premia_schemas.arrays import Doubles, Integers
from premia_schemas.inputs import PricesTable

# The closure of US markets in September 2001 left seven days between two prices.
LONGEST_PAUSE_DAYS = 7

_RATIO_STEPS = 1e9
# Ratios of decimal prices often fall exactly halfway between two steps (0.01 / 10.24 does), where the last
# bit would decide. So the turning point is set a little off the half.
_ROUNDS_UP_FROM = 0.4987654


class PriceHistory:
    """`day` and `stock` have an entry a price; `month`, `names` and `returns` have one a stock-month."""

    def __init__(self, prices: PricesTable, industries: pl.DataFrame | None, max_return: float) -> None:
        self._rows = prices.rows
        self._industries = industries
        self.max_return = max_return
        self.has = set(prices.rows.columns)
        if prices.daily:
            self.has.add("daily")
        if industries is not None:
            self.has.add("industry")

        self.stock = prices.rows["stock"].rle_id().to_numpy().astype(np.int64)
        self.day = prices.rows["date"].cast(pl.Date).to_numpy().astype(np.int64)
        month = month_of(self.day)
        ends_month = ends_run(self.stock, month)
        self._month_ends = np.flatnonzero(ends_month)
        self.month = month[self._month_ends]
        self.names = prices.rows["stock"].gather(self._month_ends)
        self.by_month = Groups(np.cumsum(ends_month) - ends_month, len(self.month))
        self.windows = Windows(self.stock[self._month_ends], self.month)

        self.unscreened_returns = self._returns(self._month_ends, self.month, longest_step=1)
        self.is_bad_tick = self.unscreened_returns > max_return
        self.returns = self.screened_returns(self._month_ends, self.month, longest_step=1)

    def column(self, name: str) -> Doubles:
        return self._rows[name].cast(pl.Float64).to_numpy()

    def month_end(self, name: str) -> Doubles:
        return self.by_month.last(positive(self.column(name)))

    @cached_property
    def volume(self) -> Doubles:
        volume = self.column("volume")
        return np.where(volume >= 0, volume, np.nan)

    @cached_property
    def industry(self) -> Doubles:
        """The price table's own code for the month, or failing that the separate table's."""
        code = np.full(len(self.month), np.nan)
        if "industry" in self._rows.columns:
            code = self.by_month.last(self.column("industry"))
        if self._industries is not None:
            stocks, codes = self._industries["stock"], self._industries["industry"]
            listed = self.names.replace_strict(stocks, codes, default=None, return_dtype=pl.Float64)
            code = np.where(np.isnan(code), listed.to_numpy(), code)
        return code

    @cached_property
    def daily_returns(self) -> Doubles:
        return self.screened_returns(np.arange(len(self.day)), self.day, LONGEST_PAUSE_DAYS)

    def screened_returns(self, rows: Integers, period: Integers, longest_step: int) -> Doubles:
        """Missing if too large to believe, or if either price is from a bad tick's month."""
        returns = self._returns(rows, period, longest_step)
        suspect = self.is_bad_tick[self.by_month.of_row[rows]]
        return np.where(suspect | np.roll(suspect, 1) | (returns > self.max_return), np.nan, returns)

    def count_early_month_ends(self) -> int:
        """Stock-months whose last price came well before the month was out."""
        return int(np.sum(month_of(self.day[self._month_ends] + LONGEST_PAUSE_DAYS + 1) == self.month))

    def _returns(self, rows: Integers, period: Integers, longest_step: int) -> Doubles:
        """From each of `rows` to the next, unless their periods are more than `longest_step` apart."""
        price = self.column("adjusted_close")[rows]
        follows = (np.diff(self.stock[rows]) == 0) & (np.diff(period) <= longest_step)
        returns = np.full(len(rows), np.nan)
        returns[1:] = np.where(follows, rounded_ratio(price[1:] / price[:-1] - 1), np.nan)
        return returns


def month_of(day: Integers) -> Integers:
    """Days and months both count from the start of 1970."""
    return day.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def rounded_ratio(ratio: Doubles) -> Doubles:
    """To nine decimals, which hides the float error left when a new download rebases adjusted prices."""
    return np.floor(ratio * _RATIO_STEPS + (1 - _ROUNDS_UP_FROM)) / _RATIO_STEPS
