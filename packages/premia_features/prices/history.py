"""A table of prices or returns as arrays by day and by stock-month, and the returns over each period."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from premia_features.months import month_of
from premia_features.prices.faults import Faults, Verdicts
from premia_features.prices.groups import Groups, MonthWindows, ends_run, positive
from premia_schemas.arrays import Doubles, Integers, Mask

# A stock may pause for a week. The whole market may close for three, as China's has at New Year.
LONGEST_PAUSE_DAYS = 7
_LONGEST_CLOSURE_WEEKS = 3
_FIRST_SUNDAY = 3
"""4 January 1970. Weeks run from Monday to Sunday."""
FLAT_MONTHS = 3

_RATIO_STEPS = 1e9
# Ratios of decimal prices often fall exactly halfway between two steps (0.01 / 10.24 does), where the last
# bit would decide. So the turning point is set a little off the half.
_ROUNDS_UP_FROM = 0.4987654


class Calendar:
    """The days and weeks in which any stock traded, whatever the market."""

    def __init__(self, dates: pl.Series) -> None:
        self.days: Integers = dates.unique().sort().cast(pl.Date).to_numpy().astype(np.int64)
        self._weeks = np.unique(_week_of(self.days))
        steps = np.diff(self._weeks, prepend=self._weeks[:1])
        self._week_numbers = np.cumsum(np.where(steps > _LONGEST_CLOSURE_WEEKS, steps, np.minimum(steps, 1)))

    def are_in_a_row(self, earlier: Integers, later: Integers) -> Mask:
        in_a_row: Mask = later - earlier <= LONGEST_PAUSE_DAYS
        paused = np.flatnonzero(~in_a_row & (later - earlier <= 7 * _LONGEST_CLOSURE_WEEKS))
        in_a_row[paused] = self.days[self.days.searchsorted(earlier[paused]) + 1] == later[paused]
        return in_a_row

    def week_number(self, week: Integers) -> Integers:
        """Counts from 0, and passes over the weeks of a holiday."""
        numbers: Integers = self._week_numbers[self._weeks.searchsorted(week)]
        return numbers


@dataclass(frozen=True)
class Weeks:
    """One entry a stock and week."""

    number: Integers
    slot: Integers
    """Of the month in which it counts."""
    returns: Doubles


class History(ABC):
    """`day` and `stock` have an entry a row; `month`, `names` and `returns` have one a stock-month."""

    def __init__(self, rows: pl.DataFrame, calendar: Calendar | None, industries: pl.DataFrame | None) -> None:
        """The rows are sorted by stock and date. Monthly ones have no calendar."""
        self._rows, self.calendar, self._industries = rows, calendar, industries
        self.columns = set(rows.columns)
        self.close = "close" if "close" in self.columns else "restated_close"
        """The price of a share of the kind that volume counts."""
        self.stock = rows["stock"].rle_id().to_numpy().astype(np.int64)
        self.day = rows["date"].cast(pl.Date).to_numpy().astype(np.int64)
        month = month_of(self.day)
        ends_month = ends_run(self.stock, month)
        self.month_ends = np.flatnonzero(ends_month)
        self.month = month[self.month_ends]
        self.names = rows["stock"].gather(self.month_ends).cast(pl.String)
        self.by_month = Groups(np.cumsum(ends_month) - ends_month, len(self.month))
        self.windows = MonthWindows(self.stock[self.month_ends], self.month)

    @cached_property
    def has(self) -> set[str]:
        """The columns, and what can be had from them."""
        derived = {
            "daily": self.calendar is not None,
            "industry": self._industries is not None,
            "traded_close": "close" in self.columns,
            "close": self.close in self.columns,
            "market_cap": {"close", "shares"} <= self.columns,
        }
        return self.columns | {name for name, is_there in derived.items() if is_there}

    def column(self, name: str) -> Doubles:
        return self._rows[name].cast(pl.Float64).to_numpy()

    def month_end(self, name: str) -> Doubles:
        return self.by_month.last(positive(self.column(name)))

    @cached_property
    def volume(self) -> Doubles:
        volume = self.column("volume")
        return np.where(volume >= 0, volume, np.nan)

    @cached_property
    def close_over_mid(self) -> Doubles | None:
        """The log of each day's close over the midpoint of its high and low."""
        if "close_over_mid" in self.columns:
            return self.column("close_over_mid")
        if self.calendar is None or not {"ret", "close", "high", "low"} <= self.columns:
            return None
        return np.log(self.column("close") / np.sqrt(self.column("high") * self.column("low")))

    @cached_property
    def industry(self) -> Doubles:
        """The table's own code for the month, or failing that the separate table's."""
        code = np.full(len(self.month), np.nan)
        if "industry" in self.columns:
            code = self.by_month.last(self.column("industry"))
        if self._industries is not None:
            stocks, codes = self._industries["stock"], self._industries["industry"]
            listed = self.names.replace_strict(stocks, codes, default=None, return_dtype=pl.Float64)
            code = np.where(np.isnan(code), listed.to_numpy(), code)
        return code

    @cached_property
    def returns(self) -> Doubles:
        """Monthly, as they looked when each month ended."""
        return self._believed(self.month_ends, np.diff(self.month) == 1, self.month)

    @cached_property
    def fault_delay(self) -> Doubles:
        """How many months after its own a monthly return came to look faulty. NaN if it never did."""
        return np.full(len(self.month), np.nan)

    @cached_property
    def daily_returns(self) -> Doubles:
        assert self.calendar is not None
        in_a_row = self.calendar.are_in_a_row(self.day[:-1], self.day[1:])
        return self._believed(np.arange(len(self.day)), in_a_row, self.month[self.by_month.of_row])

    @cached_property
    def weeks(self) -> Weeks:
        assert self.calendar is not None
        week_of_row = _week_of(self.day)
        ends = np.flatnonzero(ends_run(self.stock, week_of_row))
        week, stock_month = week_of_row[ends], self.by_month.of_row[ends]
        number = self.calendar.week_number(week)
        # A week counts in the month of its Sunday, since other stocks may move the market until then.
        month = month_of(7 * week + _FIRST_SUNDAY)
        # The regressions leave out the latest month, which gives a week's faults that much longer to show.
        returns = self._believed(ends, np.diff(number) == 1, month + 1)
        slot = self.windows.slot[stock_month] + month - self.month[stock_month]
        return Weeks(number, slot, np.where(self.is_padding[stock_month], np.nan, returns))

    @cached_property
    def is_flat(self) -> Mask:
        """The months without a move or a trade. Whatever repeats a price may repeat its volume too."""
        is_active = ~(self._moves(np.arange(len(self.day))) == 0)
        if "volume" in self.columns:
            is_active |= (self.volume > 0) & (self.volume != np.roll(self.volume, 1))
        is_flat: Mask = self.by_month.sum(is_active.astype(np.float64)) == 0
        return is_flat

    @cached_property
    def is_padding(self) -> Mask:
        """The months that end a run of flat ones, long enough to show that the stock no longer trades."""
        return np.equal(self.windows.mean(self.is_flat.astype(np.float64), FLAT_MONTHS, 1), 1)

    def _believed(self, ends: Integers, follows: Mask, used_from: Integers) -> Doubles:
        """The returns that end at these rows, but for those over a gap, or suspect by the month of their use."""
        returns = self._moves(ends)
        returns[1:][~follows & (np.diff(self.stock[ends]) == 0)] = np.nan
        return returns

    @abstractmethod
    def _moves(self, ends: Integers) -> Doubles:
        """The return to each of these rows from the one before it."""


class ReturnHistory(History):
    """Of a table with `ret`, whose returns are taken as they are given."""

    def _moves(self, ends: Integers) -> Doubles:
        starts = np.concatenate([[0], ends[:-1] + 1])[: len(ends)]
        return rounded_ratio(np.multiply.reduceat(1 + self.column("ret"), starts) - 1)


class PriceHistory(History):
    """Of a table with `adjusted_close`, whose faults must be kept out of the returns."""

    def __init__(
        self, rows: pl.DataFrame, calendar: Calendar | None, industries: pl.DataFrame | None, max_return: float
    ) -> None:
        super().__init__(rows, calendar, industries)
        self._max_return = max_return
        volume = self.volume if "volume" in self.columns else None
        self._faults = Faults(self.stock, self.day, self.column("adjusted_close"), volume, max_return)
        self._verdicts: Verdicts = self._faults.judge(self.month_ends)
        self.unscreened_returns = super()._believed(self.month_ends, np.diff(self.month) == 1, self.month)
        # The month of a jump past belief ends on a false price, unless the jump was the way back from one.
        self._is_past_belief = self.unscreened_returns > max_return
        self._is_past_belief[self.by_month.of_row[self._faults.undoing]] = False

    @cached_property
    def fault_delay(self) -> Doubles:
        return self._verdicts.known - self.month

    @cached_property
    def is_false(self) -> Mask:
        """The monthly returns that hindsight rejects."""
        is_false = self._verdicts.is_false | self._are_past_belief(self.month_ends, self.unscreened_returns)
        return is_false & ~np.isnan(self.unscreened_returns)

    @cached_property
    def targets(self) -> Doubles:
        """Monthly returns, with hindsight. A stock that never trades again earned nothing in its flat months."""
        stock, places = self.stock[self.month_ends], np.arange(len(self.month))
        last = np.flatnonzero(ends_run(stock))[stock]
        last_active = np.maximum.accumulate(np.where(self.is_flat, 0, places))
        is_dead = self.is_padding[last] & (places > last_active[last])
        return np.where(self.is_false | self.is_padding | is_dead, np.nan, self.unscreened_returns)

    def gaps(self) -> tuple[Doubles, Doubles]:
        """For each stock-month that is followed by a gap in true prices: the move across it, and its months."""
        kept = np.flatnonzero(~self.is_padding & ~self._faults.is_tick[self.month_ends] & ~self._is_past_belief)
        ends = self.month_ends[kept]
        moves, months = self._moves(ends), np.diff(self.month[kept], prepend=0)
        across = np.flatnonzero((months > 1) & (moves <= self._max_return) & ~self._faults.judge(ends).is_false)
        gaps = np.full((2, len(self.month)), np.nan)
        gaps[:, kept[across - 1]] = moves[across], months[across]
        return gaps[0], gaps[1]

    def count_early_month_ends(self) -> int:
        """Stock-months whose last price came well before the market's."""
        assert self.calendar is not None
        days = self.calendar.days
        market_ends = days[month_of(days).searchsorted(self.month, side="right") - 1]
        return int(np.sum(self.day[self.month_ends] + LONGEST_PAUSE_DAYS < market_ends))

    def _believed(self, ends: Integers, follows: Mask, used_from: Integers) -> Doubles:
        returns = super()._believed(ends, follows, used_from)
        is_suspect = (self._faults.judge(ends).known <= used_from) | self._are_past_belief(ends, returns)
        return np.where(is_suspect, np.nan, returns)

    def _are_past_belief(self, ends: Integers, returns: Doubles) -> Mask:
        """Too large, or with either price from a month whose return was."""
        suspect = self._is_past_belief[self.by_month.of_row[ends]]
        past_belief: Mask = suspect | np.roll(suspect, 1) | (returns > self._max_return)
        return past_belief

    def _moves(self, ends: Integers) -> Doubles:
        price = self.column("adjusted_close")[ends]
        moves = np.full(len(ends), np.nan)
        moves[1:] = np.where(np.diff(self.stock[ends]) == 0, rounded_ratio(price[1:] / price[:-1] - 1), np.nan)
        return moves


def _week_of(day: Integers) -> Integers:
    return (day - _FIRST_SUNDAY + 6) // 7


def rounded_ratio(ratio: Doubles) -> Doubles:
    """To nine decimals, which hides the float error left when a new download rebases adjusted prices."""
    return np.floor(ratio * _RATIO_STEPS + (1 - _ROUNDS_UP_FROM)) / _RATIO_STEPS
