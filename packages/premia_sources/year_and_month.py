"""Dates that are split over a column `year` and a column `month` of 1 to 12."""

import re
from collections.abc import Sequence
from datetime import date

import polars as pl

from premia_sources.cells.codes import plain_code

YEAR = "YEAR"
_NO_YEAR = 1


def parse_yearless_months(texts: Sequence[str]) -> list[date] | None:
    """None unless every text is a month's number."""
    codes = [plain_code(text) for text in texts]
    are_months = all(re.fullmatch(r"0?[1-9]|1[0-2]", code) for code in codes)
    return [date(_NO_YEAR, int(code), 1) for code in codes] if are_months else None


def parse_years(texts: Sequence[str]) -> list[int | None]:
    return [int(code) if re.fullmatch(r"[12][0-9]{3}", code) else None for code in map(plain_code, texts)]


def with_years(block: pl.DataFrame, key: str) -> pl.DataFrame:
    """Gives the yearless months in `key` their `YEAR`. Without one they become null."""
    day = pl.col(key)
    dated = pl.date(pl.col(YEAR), day.dt.month(), 1).dt.month_end()
    return block.with_columns(pl.when(day.dt.year() == _NO_YEAR).then(dated).otherwise(day).alias(key)).drop(YEAR)
