"""How often prices or returns were taken, and which of their last months are whole."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from datetime import date, timedelta
from itertools import pairwise

import polars as pl
from dateutil.easter import easter

from premia_schemas.accounting import RowAccounting
from premia_schemas.errors import InputError
from premia_schemas.inputs import PricesTable
from premia_schemas.reading_settings import ReadingSettings
from premia_sources.cells.dates import month_end
from premia_sources.messages import listing
from premia_sources.prices.price_file import FOLLOWS, LAST_TRADE, PriceFile

PART_MONTH = "final part month"
_LONGEST_WEEKEND = 4
_LONGEST_HOLIDAY = 10
_MONTHLY_GAPS = range(15, 80)
_EARLIEST_MONTH_END = 25
_FEWEST_WEEKS, _WEEKS_COMPARED = 4, 26
# So many stocks do not delist on one day: their download stopped there.
_FEWEST_TOGETHER, _SHARE_TOGETHER = 3, 0.05
_DAY = timedelta(days=1)


def has_days(name: str, rows: pl.DataFrame, what: str, may_be_sparse: bool = False) -> bool | None:
    """Whether the rows, sorted by stock and date, are daily. One row a stock shows nothing."""
    gaps = pl.col("date").diff().dt.total_days().filter(FOLLOWS)
    typical: float | None = rows.select(gaps.filter(gaps > 0).quantile(0.5, "lower")).item()
    if typical is None:
        return None
    if _LONGEST_WEEKEND < typical < _MONTHLY_GAPS.start or (typical >= _MONTHLY_GAPS.stop and not may_be_sparse):
        raise InputError(f"{name} has {what} about {typical:.0f} days apart. Give daily or monthly {what}.")
    return typical <= _LONGEST_WEEKEND


def is_daily(files: Sequence[PriceFile]) -> bool:
    examples = {has_days(file.name, file.rows, "prices"): file.name for file in reversed(files)}
    if examples.keys() >= {True, False}:
        raise InputError(
            f"{examples[True]} has daily prices and {examples[False]} monthly ones. Use one frequency in a study."
        )
    return True in examples


class TradingDays:
    """A market's weekend and holidays, as far as its own dates show them."""

    def __init__(self, dates: Iterable[date], daily: bool) -> None:
        self.dates = sorted(set(dates))
        was_open = dict.fromkeys(self.dates, True)
        for day, following in pairwise(self.dates):
            # Monthly dates show only that a month's remaining days were closed.
            reopened = following if daily else min(following, month_end(day) + _DAY)
            if (reopened - day).days <= _LONGEST_HOLIDAY and (daily or following > month_end(day)):
                was_open |= {day + step * _DAY: False for step in range(1, (reopened - day).days)}
        history = sorted(was_open.items())
        self._weekend = set()
        for weekday in range(7):
            seen = [is_open for day, is_open in history if day.weekday() == weekday][-_WEEKS_COMPARED:]
            if 4 * sum(seen) < len(seen) if len(seen) >= _FEWEST_WEEKS else weekday > 4:
                self._weekend.add(weekday)
        self._was_open: dict[Hashable, list[bool]] = defaultdict(list)
        for day, is_open in history:
            if day.weekday() not in self._weekend:
                for occasion in _occasions(day):
                    self._was_open[occasion].append(is_open)

    def last_of(self, month: date) -> date:
        day = month_end(month)
        while day.day > _EARLIEST_MONTH_END - _LONGEST_WEEKEND and self._is_closed(day):
            day -= _DAY
        return day

    def _is_closed(self, day: date) -> bool:
        # Without a record of its own, a market is taken to keep the two common holidays that can end a month.
        records = (
            self._was_open.get(key) or [key not in (_GOOD_FRIDAY, _LAST_MONDAY_OF_MAY)] for key in _occasions(day)
        )
        return day.weekday() in self._weekend or any(not any(record[-2:]) for record in records)


_GOOD_FRIDAY, _LAST_MONDAY_OF_MAY = ("from Easter", -2), ("last weekday", 5, 0, False)


def _occasions(day: date) -> list[Hashable]:
    """The ways in which a holiday may come round again."""
    occasions: list[Hashable] = [("date", day.month, day.day)]
    if abs(from_easter := (day - easter(day.year)).days) <= _LONGEST_WEEKEND:
        occasions.append(("from Easter", from_easter))
    if (month_end(day) - day).days < 7:
        # Holidays on a month's last Monday are common, but Thanksgiving is a fourth Thursday and never a fifth.
        occasions.append(("last weekday", day.month, day.weekday(), day.weekday() > 0 and day.day > 28))
    return occasions


def spans(tables: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Each stock's first and last date, in whichever table."""
    parts = pl.concat(rows.group_by("stock").agg(first=pl.min("date"), last=pl.max("date")) for rows in tables)
    return parts.group_by("stock").agg(pl.min("first"), pl.max("last"))


def part_months(
    stocks: pl.DataFrame, market: TradingDays, settings: ReadingSettings, accounting: RowAccounting
) -> pl.Expr:
    """Marks the rows of the months that the downloads stop short of. `stocks` is what `spans` gives.

    The last month is whole once half of its stocks reach its end. If it is not, the one before is tested in turn.
    """
    month_ends = {month_end(day): day for day in market.dates}
    start = date.max
    for month, last in reversed(month_ends.items()):
        is_last = start == date.max
        due = last if settings.last_month_is_whole or not is_last else market.last_of(month)
        ends = stocks.filter(pl.col("last") >= month.replace(day=1), pl.col("first") <= month)["last"].sort()
        if (usual := ends[len(ends) // 2]) >= min(due, market.last_of(month)):
            break
        start = month.replace(day=1)
        # A download in mid-month is routine. One that nearly made it was meant to give the next month's forecast.
        tell = accounting.caveat if (due - last).days <= _LONGEST_WEEKEND else accounting.note
        may_be_holiday = usual == last and (due - last).days <= _LONGEST_HOLIDAY
        holiday = (
            " If a holiday ended it early, set last_month_is_whole = true under [reading]." if may_be_holiday else ""
        )
        tell(
            f"{month:%Y-%m} is left out: most stocks' prices stop by {usual}, and its last trading day should be "
            f"{due}. Prices to that day complete it.{holiday}"
        )
    unwanted = pl.col("date") >= start
    for (day,), together in (
        stocks.filter(pl.col("last") < start, pl.len().over("last") >= _FEWEST_TOGETHER)
        .sort("last", "stock")
        .group_by("last", maintain_order=True)
    ):
        listed = stocks.filter(pl.col("first") <= day, pl.col("last") >= day).height
        is_early = (min(month_ends[month_end(day)], market.last_of(day)) - day).days > _LONGEST_WEEKEND
        if is_early and together.height >= _SHARE_TOGETHER * listed:
            names = together["stock"].cast(pl.String).to_list()
            unwanted |= pl.col("stock").is_in(names) & (pl.col("date") >= day.replace(day=1))
            accounting.caveat(
                f"{day:%Y-%m} is left out for {listing(names, 5)}, whose prices all stop on {day}, as an older "
                "download's would. Update their prices."
            )
    return unwanted


def drop_part_months(
    files: Sequence[PriceFile], daily: bool, settings: ReadingSettings, accounting: RowAccounting
) -> None:
    def dates() -> pl.Series:
        return pl.concat(file.rows["date"].unique() for file in files).unique()

    market = TradingDays(dates(), daily)
    if not daily:
        for file in files:
            _drop_monthly_part_month(file, files, market, settings)
        days = pl.concat(file.rows["date"] for file in files).dt.day()
        # Labels for whole months, or files that are dated in different ways, show nothing more.
        if any(file.rows.select(pl.col("date").dt.day().max() < _EARLIEST_MONTH_END).item() for file in files) or not (
            (days >= _EARLIEST_MONTH_END).sum() > len(days) / 2
        ):
            return
        market = TradingDays(dates(), daily)
    unwanted = part_months(spans(file.rows for file in files), market, settings, accounting)
    for file in files:
        file.drop(unwanted, PART_MONTH)


def _drop_monthly_part_month(
    file: PriceFile, files: Sequence[PriceFile], market: TradingDays, settings: ReadingSettings
) -> None:
    """Dates show a part month only if they are trading days, rather than labels for the whole month."""
    last, accounting = _latest(file, "date"), file.source.accounting
    if settings.last_month_is_whole and last == market.dates[-1]:
        return
    in_last_month = pl.col("date") >= last.replace(day=1)
    # A file of one month is judged by how the others are dated.
    earlier = (other.rows.select(pl.col("date").filter(~in_last_month).max()).item() for other in (file, *files))
    previous = next(filter(None, earlier), last)
    if LAST_TRADE in file.rows.columns and file.rows[LAST_TRADE].count():
        is_part = _latest(file, LAST_TRADE) < TradingDays(file.rows[LAST_TRADE].drop_nulls().unique(), False).last_of(
            last
        )
    elif previous.day < _EARLIEST_MONTH_END and last.day <= previous.day + _LONGEST_WEEKEND:
        is_part = False
        accounting.caveat(
            f"{file.name} is dated early in each month. Each price is taken as that month's last, "
            f"and {last:%Y-%m} as a whole month: remove it if it was not over."
        )
    else:
        is_part = last < market.last_of(last)
        if last == month_end(last) and previous == month_end(previous):
            accounting.caveat(
                f"{file.name} is monthly, and {last:%Y-%m} is taken as a whole month: remove it if it was not over."
            )
    if is_part:
        file.drop(in_last_month, PART_MONTH)


def _latest(file: PriceFile, column: str) -> date:
    latest: date = file.rows.select(pl.col(column).max()).item()
    return latest


def note_stragglers(prices: PricesTable, accounting: RowAccounting) -> None:
    """Names the stocks and columns that stop just before the rest, since the newest ranking turns on them."""
    end = prices.rows.select(pl.col("date").max()).item()
    start = end.replace(day=1)
    recent = prices.rows.filter(pl.col("date") >= pl.lit(start).dt.offset_by("-1mo"))
    lasts = recent.group_by("stock").agg(pl.col("date").max()).sort("date", "stock")
    if absent := lasts.filter(pl.col("date") < start)["stock"].sort().to_list():
        accounting.caveat(
            f"No price in {end:%Y-%m}, and so no later forecast, for {listing(absent, 5)}. "
            "If they still trade, update their prices."
        )
    stale = lasts.filter(pl.col("date") >= start, (end - pl.col("date")).dt.total_days() > _LONGEST_WEEKEND)
    if prices.daily and stale.height:
        examples = listing((f"{stock} on {day}" for stock, day in stale.iter_rows()), 5)
        accounting.caveat(
            f"Prices stop early in {end:%Y-%m} for {examples}. The next month's forecasts use those last prices."
        )
    earlier, newest = recent.filter(pl.col("date") < start), recent.filter(pl.col("date") >= start)
    if lost := [column.name for column in earlier if column.count() and not newest[column.name].count()]:
        accounting.caveat(
            f"The prices for {end:%Y-%m} lack columns that the month before has: {listing(lost)}. The characteristics "
            "that need them are missing from the newest forecasts. Download the same columns each time."
        )
