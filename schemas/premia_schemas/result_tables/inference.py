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
)

MANY_MODEL_TABLES = (
    TableSchema("confidence_set", "The 95% model confidence set", MODEL, {"p": SHARE, "kept": FLAG}),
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
    ),
)
