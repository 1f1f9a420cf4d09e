"""Years and months as people write them."""

import calendar
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime
from itertools import groupby

from premia_schemas.errors import SettingsError


def parse_years(text: str) -> list[int]:
    """From text like 1987-1990,2001."""
    years: list[int] = []
    for part in text.split(","):
        found = re.fullmatch(r"\s*(\d{4})\s*(?:[-–]\s*(\d{4})\s*)?", part)
        run = range(int(found[1]), int(found[2] or found[1]) + 1) if found else ()
        if not run:
            raise SettingsError(f"{text!r} does not name years. Write 1987, or 1987-1990.")
        years += run
    return years


def consecutive_runs(years: Iterable[int]) -> list[list[int]]:
    runs = groupby(enumerate(sorted(years)), lambda pair: pair[1] - pair[0])
    return [[year for _, year in run] for _, run in runs]


def describe_years(years: Iterable[int]) -> str:
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in consecutive_runs(years))


def choose_years(test_years: Iterable[int], asked: Iterable[int] | int | None) -> list[int]:
    available = list(test_years)
    chosen = available if asked is None else sorted(map(int, {asked} if isinstance(asked, int) else set(asked)))
    if not chosen or set(chosen) - set(available):
        raise SettingsError(
            f"This study's test years are {describe_years(available)}; choose among those, "
            f"not {describe_years(set(chosen) - set(available)) or 'none'}."
        )
    return chosen


def as_month(month: str | date) -> date:
    """The month's last day, by which every table names it."""
    day = month if isinstance(month, date) else _parse_day(str(month).strip())
    return date(day.year, day.month, calendar.monthrange(day.year, day.month)[1])


def _parse_day(text: str) -> date:
    for spelling in ("%Y-%m", "%Y-%m-%d", "%Y%m", "%Y/%m"):
        with suppress(ValueError):
            return datetime.strptime(text, spelling)
    raise SettingsError(f"{text!r} is not a month. Write it like 2015-06.")
