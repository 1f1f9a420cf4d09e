"""pandera schemas of the feature store's tables."""

from collections.abc import Sequence

import pandera.polars as pa
import polars as pl

from premia_schemas.registry import MACRO_VARIABLES

# The column that flags filled codes, in the panel of a study that fills them.
INDUSTRY_FILLED = "industry_filled"

# Infinity passes a column that has no range.
_FINITE = pa.Check.in_range(-1e30, 1e30)
_RANGES = {"excess_return": (-2, 1e6), "market_cap": (-1e30, 1e30), "industry": (0, 99)}
_KEYS = {"stock": pa.Column(pl.String), "month": pa.Column(pl.Date)}


def panel_schema(features: Sequence[str]) -> pa.DataFrameSchema:
    # pandera's cost is by the check more than by the row, so columns share them.
    values = pl.selectors.by_name(features)
    in_range = pl.all_horizontal((values.abs() <= 1).all(ignore_nulls=False)).fill_null(False)
    others_in_range = pl.all_horizontal(pl.col(name).is_between(*ends).all() for name, ends in _RANGES.items())
    stock, month = pl.col("stock"), pl.col("month")
    in_order = (month > month.shift()) | ((month == month.shift()) & (stock > stock.shift()))
    return pa.DataFrameSchema(
        {
            **_KEYS,
            "excess_return": pa.Column(pl.Float64, nullable=True),
            "market_cap": pa.Column(pl.Float64, nullable=True),
            "industry": pa.Column(pl.Int16, nullable=True),
        },
        checks=[
            pa.Check(lambda data: data.lazyframe.select(in_range), name="features_between_minus_one_and_one"),
            pa.Check(lambda data: data.lazyframe.select(others_in_range), name="returns_caps_and_industries_in_range"),
            pa.Check(lambda data: data.lazyframe.select(in_order.all()), name="sorted_without_repeats"),
        ],
        name="panel",
    )


MACRO = pa.DataFrameSchema(
    {
        "month": pa.Column(pl.Date, unique=True),
        "rf": pa.Column(pl.Float64, pa.Check.in_range(-0.01, 0.1), nullable=True),
        **{name: pa.Column(pl.Float64, _FINITE, nullable=True) for name in MACRO_VARIABLES},
    },
    name="macro",
)
