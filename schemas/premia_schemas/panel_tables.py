"""pandera schemas of the feature store's tables, and of a model's forecasts."""

from collections.abc import Sequence

import pandera.polars as pa
import polars as pl

from premia_schemas.registry import MACRO_VARIABLES

# Infinity passes a column that has no range.
_FINITE = pa.Check.in_range(-1e30, 1e30)
_KEYS = {"stock": pa.Column(pl.String), "month": pa.Column(pl.Date)}


def panel_schema(features: Sequence[str]) -> pa.DataFrameSchema:
    return pa.DataFrameSchema(
        {
            **_KEYS,
            "excess_return": pa.Column(pl.Float64, pa.Check.in_range(-2, 1e6), nullable=True),
            "market_cap": pa.Column(pl.Float64, _FINITE, nullable=True),
            "industry": pa.Column(pl.Int16, nullable=True),
            **{name: pa.Column(pl.Float32) for name in features},
        },
        # One check for all features: pandera's cost is by the check, not by the row.
        checks=pa.Check(
            lambda data: data.lazyframe.select(pl.all_horizontal(pl.selectors.by_name(features).abs() <= 1)),
            name="features_within_minus_one_and_one",
        ),
        unique=list(_KEYS),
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

FORECASTS = pa.DataFrameSchema({**_KEYS, "forecast": pa.Column(pl.Float64, _FINITE)}, name="forecasts")
