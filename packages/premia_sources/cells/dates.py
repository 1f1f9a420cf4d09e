"""Dates in their many spellings. The order of day and month is proved or asked for, never guessed."""

import calendar
import re
from collections.abc import Sequence
from datetime import date

from premia_sources.cells.bad_cell import BadCellError
from premia_sources.wording import IN_ENTRY

_MONTH_NAMES = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
_YEAR = r"(?P<year>(?:1[789]|2[01])\d\d)"
_NAME = r"(?P<month>[a-z]{3,9})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_SPELLINGS = [
    re.compile(spelling)
    for spelling in (
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)?(?:[.,]0+)?",
        rf"{_YEAR}[-/. ](?P<month>\d\d?)[-/. ](?P<day>\d\d?)",
        # Not 1984.1: a spreadsheet makes that of October.
        rf"{_YEAR}(?:[-/m]|\.(?=\d\d))(?P<month>\d\d?)",
        rf"(?P<month>\d\d?)[-/.]{_YEAR}",
        rf"(?:{_DAY}[-/. ]*)?{_NAME}[-/, ]*{_YEAR}",
        rf"{_NAME}[-/ ]{_DAY}[-/, ]+{_YEAR}",
        rf"{_YEAR}[-/ ]{_NAME}(?:[-/ ]{_DAY})?",
    )
]
_YEAR_LAST = re.compile(rf"(\d\d?)[-/.] ?(\d\d?)[-/.] ?{_YEAR}")
_QUARTER = re.compile(rf"{_YEAR}[-/ ]?q([1-4])")
_TIME = re.compile(r"(?:t|,? +|(?<=\d{4}):)\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m)? ?(?:z|utc|[-+]\d\d:?(?:\d\d)?)?$")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +")
_SHORT_YEAR = re.compile(r"\d\d?[-/. ]?[a-z]{3,9}[-/. ]?\d\d|\d\d?[-/.]\d\d?[-/.]\d\d|[a-z]{3}-\d\d")


def month_end(day: date) -> date:
    return day.replace(day=calendar.monthrange(day.year, day.month)[1])


def parse_dates(texts: Sequence[str], order: str | None) -> list[date]:
    """Takes all the distinct texts of a column. A month or a quarter becomes its last day."""
    plain = {text: _WEEKDAY.sub("", _TIME.sub("", text.strip().lower())) for text in texts}
    year_last = {
        text: (int(match[1]), int(match[2]), int(match[3]))
        for text, spelling in plain.items()
        if (match := _YEAR_LAST.fullmatch(spelling))
    }
    day_first = _is_day_first(year_last) if order is None else order == "day_first"
    dates = []
    for text in texts:
        try:
            if text in year_last:
                first, second, year = year_last[text]
                dates.append(date(year, second, first) if day_first else date(year, first, second))
            else:
                dates.append(_parse(plain[text]))
        except ValueError:
            if not _YEAR_LAST.fullmatch(plain[text]):
                raise BadCellError(text, _why_refused(plain[text])) from None
            raise BadCellError(
                text,
                f"is not a date with the {'day' if day_first else 'month'} first, as the file is being read.",
                f"Use one order throughout, or set date_order {IN_ENTRY}.",
                "date_order",
            ) from None
    return dates


def _is_day_first(dates: dict[str, tuple[int, int, int]]) -> bool:
    day_first = sum(first > 12 for first, _, _ in dates.values())
    month_first = sum(second > 12 for _, second, _ in dates.values())
    doubtful = [text for text, (first, second, _) in dates.items() if first != second]
    if doubtful and not day_first and not month_first:
        raise BadCellError(
            min(doubtful),
            "may have the day or the month first, and no other date in the file tells.",
            f'Set date_order = "day_first" or "month_first" {IN_ENTRY}.',
            "date_order",
        )
    # Where both orders occur, the rarer then fails as an impossible date.
    return day_first > month_first


def _parse(text: str) -> date:
    if match := _QUARTER.fullmatch(text):
        return month_end(date(int(match[1]), 3 * int(match[2]), 1))
    for spelling in _SPELLINGS:
        if match := spelling.fullmatch(text):
            first = date(int(match["year"]), _month_number(match["month"]), 1)
            day = match.groupdict().get("day")
            return first.replace(day=int(day)) if day else month_end(first)
    raise ValueError(text)


def _month_number(text: str) -> int:
    return int(text) if text.isdigit() else [name.startswith(text) for name in _MONTH_NAMES].index(True) + 1


def _why_refused(text: str) -> str:
    if _SHORT_YEAR.fullmatch(text):
        return "has a two-digit year, which leaves the century open. Write dates as 1984-07-31."
    if re.fullmatch(r"\d{1,5}(\.\d+)?", text):
        return "is a year or a count of days, not a date. Format the column as dates, such as 1984-07-31."
    return "is not a date. Write dates as 1984-07-31, or months as 198407."
