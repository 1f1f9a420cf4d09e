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
    TableSchema,
    each,
    figure,
    optional,
)
from premia_schemas.validation import ColumnSchema

PANEL_TABLES = (
    TableSchema(
        "accounting",
        "What became of each input's rows",
        each(TEXT, "input", "outcome"),
        {"rows": COUNT},
        notes="Each row of an input is counted once, as `kept` or `dropped: <reason>`.",
    ),
    TableSchema(
        "inputs",
        "Input files",
        {"input": TEXT},
        {"layout": TEXT, "hash": optional(TEXT)},
        notes="`hash` is the file's XXH3-128, and is empty for a study in memory.",
    ),
    TableSchema(
        "features",
        "Features",
        {"feature": TEXT},
        each(TEXT, "meaning", "theme", "source")
        | {"coverage": SHARE, **each(optional(DATE), "first_month", "last_month"), "version": TEXT},
        notes="`coverage` is the share of rows with a value. `version` is a fingerprint of the scaled values, and "
        "changes exactly when they do. The themes are model-labelled.",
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
        notes="Each scaled feature follows, with `country` if the inputs give one, and `industry_filled` if codes "
        "were filled.",
    ),
    TableSchema(
        "macro",
        "The macro state as each month began",
        MONTH,
        {"rf": FIGURE},
        has_more_columns=True,
        notes="Each macro variable follows, unscaled.",
    ),
    TableSchema(
        "industry_fill",
        "Filled industry codes",
        MONTH,
        each(COUNT, "stocks", "missing", "filled", "held_out", "right", "right_by_commonest"),
        notes="Each month, a fifth of the stocks with a code are held out, and the rest vote on up to 100 of them. "
        "`right` counts the correct votes, and `right_by_commonest` what always naming the commonest code would "
        "get.",
    ),
)

FIT_TABLES = (
    TableSchema(
        "fits",
        "Fits",
        MODEL | YEAR,
        {"fingerprint": optional(TEXT), "fitted_at": ColumnSchema(pl.Datetime("us", "UTC"))}
        | {"seconds": figure(0), "validation_mse": figure(0), "settings": TEXT, "features": TEXT},
        notes="`settings` (those that were chosen) and `features` (each one's version over the fit's own years) are "
        "JSON.",
    ),
    TableSchema("forecasts", "Forecasts", MODEL | STOCK | MONTH, each(FIGURE, "forecast", "excess_return")),
)
