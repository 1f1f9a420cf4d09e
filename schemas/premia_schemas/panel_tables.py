"""Schemas of the feature store's tables."""

from collections.abc import Sequence

import polars as pl

from premia_schemas.registry import MACRO_VARIABLES
from premia_schemas.validation import ColumnSchema, FrameSchema

# The column that flags filled codes, in the panel of a study that fills them.
INDUSTRY_FILLED = "industry_filled"

_NUMBER = ColumnSchema(pl.Float64, -1e30, 1e30, nullable=True)


def panel_schema(features: Sequence[str]) -> FrameSchema:
    columns = {
        "stock": ColumnSchema(pl.String),
        "month": ColumnSchema(pl.Date),
        "excess_return": ColumnSchema(pl.Float64, -2, 1e6, nullable=True),
        "market_cap": _NUMBER,
        "industry": ColumnSchema(pl.Int16, 0, 99, nullable=True),
    }
    values, stock, month = pl.selectors.by_name(features), pl.col("stock"), pl.col("month")
    in_range = pl.all_horizontal((values.abs() <= 1).all(ignore_nulls=False)).fill_null(False)
    in_order = (month > month.shift()) | ((month == month.shift()) & (stock > stock.shift()))
    rules = {"features between -1 and 1": in_range, "sorted without repeats": in_order.all()}
    return FrameSchema("panel", columns, rules, has_more_columns=True)


MACRO = FrameSchema(
    "macro",
    {
        "month": ColumnSchema(pl.Date),
        "rf": ColumnSchema(pl.Float64, -0.01, 0.1, nullable=True),
        **dict.fromkeys(MACRO_VARIABLES, _NUMBER),
    },
    unique=("month",),
    has_more_columns=True,
)
