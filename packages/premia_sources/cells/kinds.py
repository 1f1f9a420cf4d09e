"""Tells from some of a column's cells what it holds."""

from typing import Literal

import polars as pl

from premia_sources.cells.dates import is_date
from premia_sources.cells.numbers import MissingCodes, looks_like_number, says_no_number

Kind = Literal["number", "date", "text", "empty"]

_MOST_SEEN = 20_000
_DISTINCT_TRIED = 40


def kind_of(cells: pl.Series, missing: MissingCodes = ()) -> Kind:
    """Stray words do not make text of a column: it holds what most of its distinct values are."""
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        return "text"
    if cells.dtype == pl.Boolean:
        return "number"
    texts = cells.drop_nulls().head(_MOST_SEEN).unique(maintain_order=True).cast(pl.String)
    texts = texts.filter(~says_no_number(texts, missing))
    if texts.is_empty():
        return "empty"
    tried = texts.head(_DISTINCT_TRIED)
    numbers = looks_like_number(texts)
    # Among numbers, some look like 198407 or 1984.07 by chance.
    dates_needed = len(tried) if numbers.all() else len(tried) / 2
    if sum(map(is_date, tried)) >= dates_needed:
        return "date"
    return "number" if numbers.sum() >= len(texts) / 2 else "text"
