"""The tables of the panel, and of the fits made on it."""

import polars as pl

from premia_schemas.result_tables.schema import (
    COUNT,
    DATE,
    FIGURE,
    INDUSTRY,
    MODEL,
    MONTH,
    SHARE,
    STOCK,
    TEXT,
    YEAR,
    ColumnSchema,
    TableSchema,
    each,
    figure,
    optional,
)

PANEL_TABLES = (
    TableSchema("accounting", "What became of each input's rows", each(TEXT, "input", "outcome"), {"rows": COUNT}),
    TableSchema("inputs", "Input files", {"input": TEXT}, {"layout": TEXT, "hash": optional(TEXT)}),
    TableSchema(
        "features",
        "Features",
        {"feature": TEXT},
        each(TEXT, "meaning", "theme", "source")
        | {"coverage": SHARE, **each(optional(DATE), "first_month", "last_month"), "version": TEXT},
    ),
    TableSchema(
        "leak_check",
        "Each feature's rank correlation with its own month's return",
        {"feature": TEXT},
        {"months": COUNT, "rank_correlation": FIGURE},
        has_more_columns=True,
    ),
    TableSchema(
        "panel",
        "The panel",
        STOCK | MONTH,
        {"excess_return": FIGURE, "market_cap": FIGURE, "industry": INDUSTRY},
        has_more_columns=True,
    ),
    TableSchema("macro", "The macro state as each month began", MONTH, {"rf": FIGURE}, has_more_columns=True),
    TableSchema(
        "industry_fill",
        "Filled industry codes",
        MONTH,
        each(COUNT, "stocks", "missing", "filled", "held_out", "right", "right_by_commonest"),
    ),
)

FIT_TABLES = (
    TableSchema(
        "fits",
        "Fits",
        MODEL | YEAR,
        {"fingerprint": optional(TEXT), "fitted_at": ColumnSchema(pl.Datetime("us", "UTC"))}
        | {"seconds": figure(0), "validation_mse": figure(0), "settings": TEXT, "features": TEXT},
    ),
    TableSchema("forecasts", "Forecasts", MODEL | STOCK | MONTH, each(FIGURE, "forecast", "excess_return")),
)
