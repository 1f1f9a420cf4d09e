"""How often prices were taken, and whether their last month is whole."""

from collections.abc import Sequence
from datetime import date, timedelta

import polars as pl
from dateutil.easter import easter

from premia_schemas.errors import InputError
from premia_schemas.ledger import Ledger
from premia_sources.cells.dates import month_end
from premia_sources.prices.price_file import PriceFile
from premia_sources.prices.shapes import LAST_TRADE

_PART_MONTH = "final part month"
LONGEST_WEEKEND = 4
_MONTHLY_GAPS = range(15, 80)
_EARLIEST_MONTH_END = 25


def is_daily(files: Sequence[PriceFile]) -> bool:
    """A file with one price a stock shows no frequency, and follows the others."""
    examples: dict[bool, str] = {}
    for file in files:
        gaps = pl.col("date").diff().dt.total_days().filter(pl.col("stock") == pl.col("stock").shift())
        typical = file.rows.select(gaps.filter(gaps > 0).quantile(0.5, "lower")).item()
        if typical is None:
            continue
        if typical > LONGEST_WEEKEND and int(typical) not in _MONTHLY_GAPS:
            raise InputError(f"{file.name} has prices about {typical:.0f} days apart. Give daily or monthly prices.")
        examples.setdefault(typical <= LONGEST_WEEKEND, file.name)
    if len(examples) > 1:
        raise InputError(
            f"{examples[True]} has daily prices and {examples[False]} monthly ones. Use one frequency in a study."
        )
    return True in examples


def last_trading_day(month: date) -> date:
    """Good Friday and Memorial Day are the only US market holidays that can end a month."""
    day = month_end(month)
    good_friday = easter(day.year) - timedelta(days=2)
    while day.weekday() > 4 or day == good_friday or (day.month, day.weekday()) == (5, 0):
        day -= timedelta(days=1)
    return day


def drop_daily_part_month(files: Sequence[PriceFile], ledger: Ledger) -> None:
    """The last month is whole once half of its stocks reach its end, in whichever file."""
    last = max(_latest(file, "date") for file in files)
    in_last_month, due = pl.col("date") >= last.replace(day=1), last_trading_day(last)
    rows = pl.concat(file.rows.select("stock", "date").filter(in_last_month) for file in files)
    ends = rows.group_by("stock").agg(pl.col("date").max())["date"].sort()
    if (usual := ends[len(ends) // 2]) >= due:
        return
    for file in files:
        file.drop(in_last_month, _PART_MONTH)
    # A download in mid-month is routine. One that nearly made it was meant to give the next month's forecast.
    tell = ledger.caveat if (due - last).days <= LONGEST_WEEKEND else ledger.note
    tell(
        f"{last:%Y-%m} is left out: most stocks' prices stop by {usual}, and the last US trading day is {due}. "
        "Prices to that day, or into the next month, complete it."
    )


def drop_monthly_part_month(file: PriceFile, files: Sequence[PriceFile], ledger: Ledger) -> None:
    """Dates show a part month only if they are trading days, rather than labels for the whole month."""
    last = _latest(file, "date")
    in_last_month = pl.col("date") >= last.replace(day=1)
    # A file of one month is judged by how the others are dated.
    earlier = (other.rows.select(pl.col("date").filter(~in_last_month).max()).item() for other in (file, *files))
    previous = next(filter(None, earlier), last)
    if LAST_TRADE in file.rows.columns and file.rows[LAST_TRADE].count():
        is_part = _latest(file, LAST_TRADE) < last_trading_day(last)
    elif previous.day < _EARLIEST_MONTH_END and last.day <= previous.day + LONGEST_WEEKEND:
        is_part = False
        ledger.caveat(
            f"{file.name} is dated early in each month. Each price is taken as that month's last, "
            f"and {last:%Y-%m} as a whole month: remove it if it was not over."
        )
    else:
        is_part = last < last_trading_day(last)
        if last == month_end(last) and previous == month_end(previous):
            ledger.caveat(
                f"{file.name} is monthly, and {last:%Y-%m} is taken as a whole month: remove it if it was not over."
            )
    if is_part:
        file.drop(in_last_month, _PART_MONTH)


def _latest(file: PriceFile, column: str) -> date:
    latest: date = file.rows.select(pl.col(column).max()).item()
    return latest
