"""The tables of importance, SHAP values and marginal effects."""

import polars as pl

from premia_schemas.result_tables.schema import (
    CORRELATION,
    FIGURE,
    GROUP,
    MODEL,
    SHARE,
    TEXT,
    YEAR,
    TableSchema,
    each,
    figure,
    one_of,
)
from premia_schemas.validation import ColumnSchema

_ALTERED = {
    "method": one_of("zero", "permute"),
    "kind": one_of("characteristic", "macro", "industry"),
    "variable": TEXT,
}
_FALL = {"delta_r2": FIGURE, "share": CORRELATION, "positive_share": SHARE}
_SIZE = {"mean_abs": figure(0), "share": SHARE, "sampled": ColumnSchema(pl.Int64, 1)}
EXPLANATION_TABLES = (
    TableSchema(
        "importance",
        "Importance: the fall in R² (points)",
        MODEL | _ALTERED,
        _FALL,
        notes="`share` is `delta_r2` over the sum of absolute falls within a model, method and kind, and is null if "
        "the model uses no variable of that kind. `positive_share` counts a negative fall as 0, so that it sums "
        "to 1, as in the thesis.",
    ),
    TableSchema("importance_by_group", "Importance by size group", MODEL | GROUP | _ALTERED, _FALL),
    TableSchema("importance_by_year", "Importance by test year", MODEL | YEAR | GROUP | _ALTERED, _FALL),
    TableSchema(
        "shap",
        "Mean absolute SHAP values",
        MODEL | GROUP | {"level": one_of("predictor", "characteristic"), "name": TEXT},
        _SIZE,
        notes="`mean_abs` is a return, and `sampled` counts the rows. A characteristic's predictors, or a theme's "
        "characteristics, are summed within a row before the absolute value is taken. Years count by their "
        "number of rows.",
    ),
    TableSchema(
        "shap_by_year",
        "Mean absolute SHAP values by test year",
        MODEL | YEAR | GROUP | {"level": one_of("characteristic", "theme"), "name": TEXT},
        _SIZE,
    ),
    TableSchema("shap_by_theme", "Mean absolute SHAP values by theme", MODEL | GROUP | {"theme": TEXT}, _SIZE),
    TableSchema(
        "effects",
        "Marginal effects",
        MODEL
        | each(TEXT, "characteristic", "given")
        | {"level": one_of("median", "low", "high"), "percentile": ColumnSchema(pl.Int64, 0, 100)},
        {"effect": FIGURE},
        notes="`effect` is a return. `given` is `nothing`, `size` (mvel1) or a macro variable, which is at its 10th "
        "percentile when `level` is `low`, and at its 90th when `high`.",
    ),
)
