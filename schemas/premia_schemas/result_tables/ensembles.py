"""The tables that say what combining the models gains."""

import polars as pl

from premia_schemas.result_tables.schema import (
    CORRELATION,
    COUNT,
    FIGURE,
    FLAG,
    MODEL,
    PAIR,
    TEXT,
    YEAR,
    TableSchema,
    each,
    figure,
)
from premia_schemas.validation import ColumnSchema

ENSEMBLE_TABLES = (
    TableSchema(
        "hit_rates",
        "Hit rates (%)",
        MODEL,
        {"hit_rate": figure(0, 100), "standard_error": figure(0), "months": ColumnSchema(pl.Int32, 0)},
        needs="a test row with a return",
        notes="A hit is a stock put on the right side of the month's median. An abstention or a tie is half a hit. "
        "Months count equally, and the standard error is Newey and West's.",
    ),
    TableSchema(
        "model_correlations",
        "Correlations between the models",
        PAIR,
        each(CORRELATION, "errors", "forecasts", "gains"),
        needs="returns and two models besides the constant and the ensembles",
        notes="Those of the errors, which are always near 1; of the forecasts within the month; and of the monthly "
        "gains in squared error over `mean`.",
    ),
    TableSchema(
        "ensemble_weights",
        "The ensembles' weights",
        MODEL | YEAR | {"member": TEXT},
        {"weight": FIGURE, "best": FLAG},
        needs="an ensemble other than distil",
        notes="`best` marks the best voter on the validation years.",
    ),
    TableSchema(
        "distillation",
        "distil against its teacher",
        YEAR,
        {"teacher": TEXT, **each(CORRELATION, "correlation", "within_month")}
        | each(COUNT, "student_bytes", "teacher_bytes")
        | each(figure(0), "student_seconds", "teacher_seconds"),
        needs="distil and its teacher",
        notes="The correlations are with the teacher, on the test year. The seconds are one rough timing.",
    ),
)
