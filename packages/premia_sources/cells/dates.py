"""Dates in their many spellings. The order of day, month and year is proved or asked for, never guessed."""

import calendar
import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone
from itertools import pairwise
from statistics import median_low

from premia_sources.cells.bad_cell import BadCellError
from premia_sources.cells.time_zones import trading_days
from premia_sources.messages import IN_ENTRY

MONTHS = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
_YEAR = r"(?P<year>(?:1[789]|2[01])\d\d)"
_NAME = r"(?P<month>[a-z]{3,9})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_SPELLINGS = [
    re.compile(spelling)
    for spelling in (
        rf"{_YEAR}(?:[-/. 年]|\. )(?P<month>\d\d?)(?:[-/. 月]|\. )(?P<day>\d\d?)[.日]?",
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)?(?:[.,]0+)?",
        # Not 1984.1: a spreadsheet makes that of October.
        rf"{_YEAR}(?:[-/m:年]| m|-m|\.(?=\d\d))(?P<month>\d\d?)月?",
        rf"(?P<month>\d\d?)[-/.]{_YEAR}",
        rf"(?:{_DAY}[-/. ]*)?{_NAME}[-/, ]*{_YEAR}",
        rf"{_NAME}[-/ ]{_DAY}[-/, ]+{_YEAR}",
        rf"{_YEAR}[-/ ]{_NAME}(?:[-/ ]{_DAY})?",
    )
]
_ISO = re.compile(rf"{_YEAR}-\d\d-\d\d")
_YEAR_LAST = re.compile(rf"(\d\d?)[-/.] ?(\d\d?)[-/.] ?{_YEAR}")
_QUARTERS = [re.compile(rf"{_YEAR}[-/: ]?q(?P<quarter>[1-4])"), re.compile(rf"q(?P<quarter>[1-4])[-/ ]?{_YEAR}")]
_TIME = re.compile(
    r"(?:t|,? +|(?<=\d\d):)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)? ?(?P<half>[ap]m)? ?"
    r"(?P<zone>z|utc|gmt|(?P<hours>[-+]\d\d):?(?P<minutes>\d\d)?)?$"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +")
# Unix time in seconds or down to nanoseconds, as web services give it.
_UNIX_TIME = re.compile(r"(\d{9}|1\d{9})(?:000){0,3}(?:\.0+)?")
_GROUPED = re.compile(r"[12]\d\d[,.' \u00a0\u202f]\d{3}|[12]\d([,.' \u00a0\u202f])\d{3}\1\d{3}")
_SHORT_YEAR = re.compile(
    r"(\d\d?[-/.]\d\d?[-/.]|\d\d?[-/. ]?[a-z]{3,9}[-/. ]?|[a-z]{3,9}\.? \d\d?, |[a-z]{3,9}[-/ ])'?(\d\d)"
)
_THREE_NUMBERS = re.compile(r"(\d\d)([-/.]\d\d?[-/.]\d\d?)")
_FEWEST_MONTHS_A_YEAR = 3
_CLEARLY = 2


def month_end(day: date) -> date:
    return day.replace(day=calendar.monthrange(day.year, day.month)[1])


def parse_dates(texts: Sequence[str], order: str | None, time_zone: str | None = None) -> list[date]:
    """Takes all the distinct texts of a column. A month or a quarter becomes its last day."""
    # A folder of prices has thousands of files, and nearly all are spelled this way.
    if all(map(_ISO.fullmatch, texts)):
        with suppress(ValueError):
            return list(map(date.fromisoformat, texts))
    parts = [_split_time(text) for text in texts]
    spellings = {text: day for text, (day, _) in zip(texts, parts, strict=True)}
    days = _days(spellings | _with_centuries(spellings, order), order)
    if all(clock is None for _, clock in parts):
        return [days[text] for text in texts]
    stamps = [datetime.combine(days[text], clock or time()) for text, (_, clock) in zip(texts, parts, strict=True)]
    return trading_days(texts, stamps, time_zone)


def is_date(text: str) -> bool:
    """Whether a cell is spelled as a date, in any order of day and month. Unix time could be any large number."""
    day = _split_time(text)[0]
    if _UNIX_TIME.fullmatch(text.strip()) or _GROUPED.fullmatch(text.strip()):
        return False
    if short := _SHORT_YEAR.fullmatch(day):
        day = f"{short[1]}20{short[2]}"
    return bool(_YEAR_LAST.fullmatch(day) or _THREE_NUMBERS.fullmatch(day) or _parse(day))


def _split_time(text: str) -> tuple[str, time | None]:
    plain = _WEEKDAY.sub("", text.strip().lower())
    if unix := _UNIX_TIME.fullmatch(plain):
        stamp = datetime.fromtimestamp(int(unix[1]), UTC)
        return stamp.date().isoformat(), stamp.timetz()
    if _GROUPED.fullmatch(plain):
        return re.sub(r"\D", "", plain), None
    if not (match := _TIME.search(plain)):
        return plain, None
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + (12 if match["half"] == "pm" else 0)
    offset = timedelta(hours=abs(int(match["hours"] or 0)), minutes=int(match["minutes"] or 0))
    try:
        zone = timezone(-offset if match["zone"][0] == "-" else offset) if match["zone"] else None
        return plain[: match.start()], time(hour % 24, int(match["minute"]), int(match["second"] or 0), tzinfo=zone)
    except ValueError:
        return plain, None


def _days(spellings: Mapping[str, str], order: str | None) -> dict[str, date]:
    year_last = {
        text: (int(match[1]), int(match[2]), int(match[3]))
        for text, spelling in spellings.items()
        if (match := _YEAR_LAST.fullmatch(spelling))
    }
    day_first = order == "day_first" if order in ("day_first", "month_first") else _is_day_first(year_last)
    days = {}
    for text, spelling in spellings.items():
        if text in year_last:
            first, second, year = year_last[text]
            day = _date(year, second, first) if day_first else _date(year, first, second)
        else:
            day = _parse(spelling)
        if day is None and text in year_last:
            raise BadCellError(
                text,
                f"is not a date with the {'day' if day_first else 'month'} first, as the file is being read.",
                f"Use one order throughout, or set date_order {IN_ENTRY}.",
                "date_order",
            )
        if day is None:
            raise BadCellError(text, _why_refused(spelling))
        days[text] = day
    return days


def _is_day_first(dates: Mapping[str, tuple[int, int, int]]) -> bool:
    day_first = sum(first > 12 for first, _, _ in dates.values())
    month_first = sum(second > 12 for _, second, _ in dates.values())
    doubtful = [text for text, (first, second, _) in dates.items() if first != second]
    if day_first or month_first or not doubtful:
        # Where both orders occur, the rarer then fails as an impossible date.
        return day_first > month_first
    # Read the other way, the first of each month would be the first days of every January, and nothing else.
    distinct = set(dates.values())
    if sum(count >= _FEWEST_MONTHS_A_YEAR for count in Counter(year for _, _, year in distinct).values()) > 1:
        for place in (0, 1):
            if all(numbers[place] == 1 for numbers in distinct):
                return place == 0
    raise BadCellError(
        min(doubtful),
        "may have the day or the month first, and no other date in the file tells.",
        f'Set date_order = "day_first" or "month_first" {IN_ENTRY}.',
        "date_order",
    )


def _with_centuries(spellings: Mapping[str, str], order: str | None) -> dict[str, str]:
    """The spellings that have a two-digit year, with four."""
    last = {text: match for text, day in spellings.items() if (match := _SHORT_YEAR.fullmatch(day))}
    first = {text: match for text, day in spellings.items() if (match := _THREE_NUMBERS.fullmatch(day))}
    year_first = {text: ("", int(match[1]), match[2]) for text, match in first.items()}
    year_last = {text: (match[1], int(match[2]), "") for text, match in last.items()}
    if order is None and first and first.keys() >= last.keys():
        order = _short_order(year_first, year_last)
    return _in_one_run(year_last | year_first if order == "year_first" else year_last)


_ShortDates = Mapping[str, tuple[str, int, str]]
"""The text before each two-digit year, the year, and the text after it."""


def _short_order(year_first: _ShortDates, year_last: _ShortDates) -> str | None:
    """12/01/31 can be read three ways. A wrong one leaves impossible dates, or spaces them far less evenly."""
    as_first = _unevenness(year_first, None)
    as_last = min(_unevenness(year_last, order) for order in ("day_first", "month_first"))
    if len(year_last) < len(year_first):
        as_last = math.inf
    if as_first == math.inf or _CLEARLY * as_last < as_first:
        return None
    if _CLEARLY * as_first < as_last and len(year_first) > 1:
        return "year_first"
    raise BadCellError(
        min(year_first),
        "may have the year first or last, and no other date in the file tells.",
        f'Set date_order = "day_first", "month_first" or "year_first" {IN_ENTRY}.',
        "date_order",
    )


def _unevenness(dates: _ShortDates, order: str | None) -> float:
    """The longest gap between the dates over the usual one. Infinite if they cannot be read in this order."""
    try:
        days = sorted(set(_days(_in_one_run(dates), order).values()))
    except BadCellError:
        return math.inf
    gaps = [(later - earlier).days for earlier, later in pairwise(days)] or [1]
    return max(gaps) / median_low(gaps)


def _in_one_run(dates: _ShortDates) -> dict[str, str]:
    """Puts the years in the latest century that makes them one run, ending no later than this month."""
    if not dates:
        return {}
    end = _last_year_of_run({year for _, year, _ in dates.values()})
    if end is None:
        raise BadCellError(
            min(dates), "has a two-digit year, and the file's years leave the century open. Write dates as 1984-07-31."
        )

    def spelled(last_year: int) -> dict[str, str]:
        return {text: f"{a}{last_year - (end - year) % 100}{b}" for text, (a, year, b) in dates.items()}

    today = date.today()
    last_year = today.year - (today.year - end) % 100
    if last_year == today.year and any(_is_after(day, month_end(today)) for day in spelled(last_year).values()):
        last_year -= 100
    return spelled(last_year)


def _last_year_of_run(years: Collection[int]) -> int | None:
    """The year before the gap, with 00 following 99. None if no one gap stands out."""
    ordered = sorted(years)
    gaps = sorted((later - year, year) for year, later in pairwise([*ordered, ordered[0] + 100]))
    return gaps[-1][1] if len(gaps) == 1 or gaps[-1][0] >= 2 * gaps[-2][0] else None


def _is_after(spelling: str, limit: date) -> bool:
    """In every order of day and month that it allows."""
    if match := _YEAR_LAST.fullmatch(spelling):
        first, second, year = map(int, match.groups())
        readings = [_date(year, first, second), _date(year, second, first)]
    else:
        readings = [_parse(spelling)]
    return min(filter(None, readings), default=limit) > limit


def _date(year: int, month: int, day: int | None) -> date | None:
    try:
        return month_end(date(year, month, 1)) if day is None else date(year, month, day)
    except ValueError:
        return None


def _parse(text: str) -> date | None:
    for spelling in _SPELLINGS:
        if match := spelling.fullmatch(text):
            day = match.groupdict().get("day")
            return _date(int(match["year"]), month_number(match["month"]), int(day) if day else None)
    for spelling in _QUARTERS:
        if match := spelling.fullmatch(text):
            return _date(int(match["year"]), 3 * int(match["quarter"]), None)
    return None


def month_number(text: str) -> int:
    """0 for a word that is no month."""
    if text.isdecimal():
        return int(text)
    return next((number for number, name in enumerate(MONTHS, 1) if text[2:] and name.startswith(text)), 0)


def _why_refused(text: str) -> str:
    if re.fullmatch(r"\d\d(0[1-9]|1[0-2])\d\d(\.0+)?", text):
        return (
            "may be yymmdd or ddmmyy, which cannot be told from each other, or from a month such as 200106. "
            "Write the year in full, as in 19840731 or 1984-07-31."
        )
    if re.fullmatch(r"\d{1,5}(\.\d+)?", text):
        return "is a year or a count of days, not a date. Format the column as dates, such as 1984-07-31."
    return "is not a date. Write dates as 1984-07-31, or months as 198407."
