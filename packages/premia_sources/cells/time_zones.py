"""Which day a timestamp belongs to.

Midnight on 1 February in Berlin is 23:00 on 31 January in UTC, so a file converted to UTC dates its bars a day,
and perhaps a month, early. A close stamped in UTC is on the right day. The days of the week often tell which it is.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from premia_sources.cells.bad_cell import BadCellError
from premia_sources.messages import IN_ENTRY

# Midnight in each zone east of Greenwich that has a stock market, in UTC.
_ZONE_OF_MIDNIGHT = {
    time(23): "Europe/Berlin", time(22): "Europe/Berlin", time(21): "Europe/Istanbul", time(20, 30): "Asia/Tehran",
    time(20): "Asia/Dubai", time(19, 30): "Asia/Tehran", time(19): "Asia/Karachi", time(18, 30): "Asia/Kolkata",
    time(18, 15): "Asia/Kathmandu", time(18): "Asia/Dhaka", time(17): "Asia/Bangkok", time(16): "Asia/Shanghai",
    time(15): "Asia/Tokyo", time(14): "Australia/Sydney", time(13): "Australia/Sydney",
    time(12): "Pacific/Auckland", time(11): "Pacific/Auckland",
}  # fmt: skip
# Markets that trade from Sunday to Thursday have closed by then, in UTC.
_AFTER_SUNDAY_TRADING = time(13)
# A later time with no zone is more likely a midnight that lost its zone than a local close.
_LATEST_CLOSE = time(18)
_FRIDAY, _SATURDAY, _SUNDAY = 4, 5, 6
# Real files have a few rows on days without trading.
_MOSTLY = 20
_DAY = timedelta(days=1)


def trading_days(texts: Sequence[str], stamps: Sequence[datetime], time_zone: str | None) -> list[date]:
    """The local day of each of a column's distinct stamps. One at midnight is a plain date, whatever its zone."""
    timed = [stamp for stamp in stamps if stamp.time() != time()]
    doubtful = [stamp for stamp in timed if _may_be_midnight(stamp)]
    at_month_end = [stamp for stamp in doubtful if (stamp + _DAY).day == 1]
    weekdays = Counter(stamp.weekday() for stamp in doubtful)
    weekends = weekdays[_SATURDAY] + weekdays[_SUNDAY]
    are_closes = weekdays[_FRIDAY] > _MOSTLY * weekends and len(at_month_end) < len(doubtful)
    if time_zone:
        zone = ZoneInfo(time_zone)
        return [stamp.date() if are_closes and not stamp.tzinfo else _day_in(stamp, zone) for stamp in stamps]
    # Times of events, such as filings, fall anywhere in the day, and only by chance on some zone's midnight.
    if are_closes or any(stamp.minute % 15 or stamp.second for stamp in timed):
        return [stamp.date() for stamp in stamps]
    if _are_midnights(doubtful, weekdays):
        return [stamp.date() + _DAY if _may_be_midnight(stamp) else stamp.date() for stamp in stamps]
    if at_stake := [stamp for stamp in at_month_end if stamp.tzinfo or stamp.time() > _LATEST_CLOSE]:
        first = min(at_stake, key=datetime.date)
        raise BadCellError(
            texts[stamps.index(first)],
            "may be the next day's midnight in the market's own time, and so belong to the next month.",
            f'Set time_zone {IN_ENTRY} to the market\'s, such as "{_ZONE_OF_MIDNIGHT[first.time()]}", or to "UTC" '
            "if the dates are right as written.",
            "time_zone",
        )
    return [stamp.date() for stamp in stamps]


def _may_be_midnight(stamp: datetime) -> bool:
    return not stamp.utcoffset() and stamp.time() in _ZONE_OF_MIDNIGHT


def _are_midnights(stamps: Sequence[datetime], weekdays: Counter[int]) -> bool:
    """Whether they run from Sunday to Thursday, as a trading week does when it is dated a day early."""
    if weekdays[_SUNDAY] <= max(1, _MOSTLY * (weekdays[_FRIDAY] + weekdays[_SATURDAY])):
        return False
    # With no zone, 15:00 on a Sunday may be the close in Riyadh.
    return all(stamp.time() >= _AFTER_SUNDAY_TRADING if stamp.tzinfo else stamp.time() > time(15) for stamp in stamps)


def _day_in(stamp: datetime, zone: ZoneInfo) -> date:
    if stamp.time() == time():
        return stamp.date()
    if stamp.tzinfo:
        return stamp.astimezone(zone).date()
    # A workbook keeps no zones. Such a stamp is local, unless it is just what the zone's midnight is in UTC.
    local = stamp.replace(tzinfo=UTC).astimezone(zone)
    return local.date() if local.time() == time() else stamp.date()
