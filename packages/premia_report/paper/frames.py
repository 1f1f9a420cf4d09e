"""Any frame as a LaTeX table."""

import math
from datetime import datetime

import numpy as np
import polars as pl

from premia_report.blocks import Column, Table
from premia_report.formatting import UNDEFINED, decimal
from premia_report.paper.latex import latex_table, slug
from premia_schemas.result_tables import TABLES

_HEADINGS = {"r2": "R²", "p": "p", "t": "t", "p_holm": "Holm p", "validation_mse": "Validation MSE"}
# What goes across the page, and what down it.
_ACROSS = {
    "r2": ("group", ["model", "horizon"]),
    "r2_compounded": ("group", "model"),
    "r2_by_year": ("model", "test_year"),
    "r2_by_decade": ("decade", "model"),
}
_MOST_PLACES = 6


def as_in_a_paper(table: pl.DataFrame, name: str) -> tuple[pl.DataFrame, str]:
    """One of a study's tables with its R² side by side and its headings in words, and a title."""
    across = []
    if name in _ACROSS:
        on, index = _ACROSS[name]
        across = table[on].cast(pl.String).to_list() if on == "model" else []
        if name == "r2":
            table = table.with_columns(pl.col("horizon").replace("compounded", "compounded (leaks)"))
        table = table.pivot(on, index=index, values="r2")
    if name == "fits":
        table = table.drop("fingerprint", "features")
    if name != "panel":
        table = table.rename(lambda column: column if column in across else _heading(column))
    return table, TABLES[name].title


def frame_as_latex(table: pl.DataFrame, title: str, simulated: bool) -> str:
    return latex_table(Table(title, [_column(column) for column in table]), slug(title), simulated)


def _heading(name: str) -> str:
    return _HEADINGS.get(name, name[:1].upper() + name[1:].replace("_", " "))


def _column(values: pl.Series) -> Column:
    if values.dtype.is_float():
        places = _places(values)
        return Column(values.name, [decimal(value, places) for value in values.fill_nan(None)], "number")
    if values.dtype.is_integer() and not values.name.lower().endswith(("year", "decade")):
        return Column(values.name, [decimal(value, 0) for value in values], "number")
    return Column(values.name, [_text(value) for value in values])


def _places(values: pl.Series) -> int:
    """One number of decimals for a column: at least two, and enough for two figures of its typical value."""
    sizes = np.abs(values.filter(values.is_finite() & (values != 0)).to_numpy())
    leading = math.floor(math.log10(np.median(sizes))) if len(sizes) else 0
    return 0 if leading >= 3 else min(max(2, 1 - leading), _MOST_PLACES)


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    return UNDEFINED if value is None else str(value)
