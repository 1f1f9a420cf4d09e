"""Table columns from the columns of a frame."""

from collections.abc import Iterable

import polars as pl

from premia_report.blocks import Column
from premia_report.formatting import decimals, p_value

_LONGEST_NAME = 24


def names(title: str, values: Iterable[object]) -> Column:
    """Long ones wrap, or they would fill a phone's screen."""
    cells = [str(value) for value in values]
    return Column(title, cells, "text" if any(len(cell) > _LONGEST_NAME for cell in cells) else "name")


def numbers(title: str, values: pl.Series, places: int = 2) -> Column:
    return Column(title, decimals(values, places), "number")


def p_values(title: str, values: pl.Series) -> Column:
    return Column(title, list(map(p_value, values)), "number")


def scores(title: str, values: pl.Series, places: int = 2) -> Column:
    """Numbers of which more is better: the highest is bold, when it has a rival."""
    best = values.max() if values.count() > 1 else None
    return Column(title, decimals(values, places), "number", [best is not None and v == best for v in values])
