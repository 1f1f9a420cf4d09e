"""The tables of the tests between many models, and of Fama-MacBeth regressions."""

from premia_schemas.result_tables.schema import (
    CONSTANT_MODEL,
    COUNT,
    FIGURE,
    FLAG,
    MODEL,
    PAIR,
    SHARE,
    TEXT,
    TableSchema,
    each,
    one_of,
)

FAMA_MACBETH = TableSchema(
    "fama_macbeth",
    "Fama-MacBeth regressions on the scaled features",
    {"feature": TEXT, "controls": one_of("none", "all")},
    {"slope": FIGURE, "t": FIGURE, "p": SHARE, "months": COUNT},
    notes="`controls` is `none` for the feature alone, and `all` beside every other. Scaled features run from −1 to "
    "1, so twice the slope is the return from the lowest to the highest. A missing value is 0, as models see "
    "it. A feature has no slope in a month when it does not vary, or when the others give it exactly.",
)

MANY_MODEL_TABLES = (
    TableSchema(
        "confidence_set",
        "The 95% model confidence set",
        MODEL,
        {"p": SHARE, "kept": FLAG},
        notes="`p` is the running maximum as models are eliminated, and a model is `kept` if it is 0.05 or more.",
    ),
    TableSchema("romano_wolf", "Diebold-Mariano tests, with Romano and Wolf's adjustment", PAIR, {"p": SHARE}),
    TableSchema(
        "clark_west",
        "Clark-West tests against the constant forecast",
        MODEL,
        {"statistic": FIGURE, "p": SHARE},
        needs=f"the constant forecast, {CONSTANT_MODEL}",
    ),
)

SHARPE_TABLES = (
    TableSchema(
        "sharpe_differences",
        "Differences of Sharpe ratios: positive favours model b",
        {"weighting": TEXT} | PAIR,
        each(FIGURE, "sharpe_a", "sharpe_b", "t") | each(SHARE, "p", "p_romano_wolf"),
    ),
    TableSchema(
        "deflated_sharpe",
        "Deflated Sharpe ratios",
        MODEL | {"weighting": TEXT},
        {"sharpe": FIGURE, "trials": COUNT, "best_by_luck": FIGURE, "probability": SHARE},
        notes="`probability` is the chance that the true ratio exceeds `best_by_luck`, the expected highest of "
        "`trials` ratios that are as far apart as these and have no skill.",
    ),
)
