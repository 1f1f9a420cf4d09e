"""The tables of accuracy, and the one ranking of models that they give."""

import polars as pl

from premia_schemas.result_tables.schema import (
    CONSTANT_MODEL,
    CORRELATION,
    COUNT,
    FIGURE,
    GROUP,
    MODEL,
    PAIR,
    R2,
    SHARE,
    TEST,
    TEXT,
    WHOLE,
    YEAR,
    TableSchema,
    each,
    figure,
)

LARGEST_ROWS = 10
"""How many rows `r2_without_largest` leaves out."""
SUSPICIOUS_LEAD = 2.0
"""Points of monthly R² above the constant's. The best of Gu, Kelly and Xiu's models has 0.40 in all."""

EVALUATION_TABLES = (
    TableSchema(
        "split",
        "Training, validation and test years",
        YEAR,
        each(WHOLE, "first_training_year", "first_validation_year")
        | each(COUNT, "training_rows", "validation_rows", "test_rows"),
        needs="a walk-forward",
    ),
    TableSchema(
        "r2",
        "Out-of-sample R² (%)",
        MODEL | {"horizon": TEXT} | GROUP,
        {"r2": R2, "rows": COUNT},
        notes="`horizon` is `monthly`, `annual`, or like `3-month`.",
    ),
    TableSchema(
        "r2_within",
        "R² within the month (%), and Lewellen's slope",
        MODEL,
        {"r2": R2, "slope": FIGURE, "slope_se": figure(0)},
        notes="Each month's mean is taken out of both returns and forecasts. `slope` is the mean monthly slope of "
        "returns on forecasts, which is 1 if they are calibrated.",
    ),
    TableSchema("r2_by_year", "Out-of-sample R² by test year (%)", MODEL | YEAR, {"r2": R2}),
    TableSchema(
        "r2_by_decade",
        "Out-of-sample R² by decade (%)",
        MODEL | {"decade": WHOLE},
        {"r2": R2},
        notes="1980 stands for 1980 to 1989.",
    ),
    TableSchema(
        "r2_over_mean",
        "R² over the constant forecast, with its 95% interval (%)",
        MODEL,
        each(R2, "r2", "low", "high"),
        needs=f"the constant forecast, {CONSTANT_MODEL}",
    ),
    TableSchema(
        "r2_without_largest",
        "R² without the largest returns (%)",
        MODEL,
        {"r2": R2, "largest_share": SHARE},
        notes="The ten rows with the largest squared returns are left out. `largest_share` is their share of Σr².",
    ),
    TableSchema(
        "r2_compounded",
        "R² of compounded forecasts (%), which leaks",
        MODEL | GROUP,
        {"r2": R2, "rows": COUNT},
        needs="compounded = true under [evaluation], and a horizon of one month",
        notes="`rows` counts stock-years.",
    ),
    TableSchema(
        "rank_correlation",
        "Rank correlation with returns",
        MODEL,
        {"rank_correlation": CORRELATION, "months": COUNT, "t": FIGURE},
        notes="The mean of the monthly Spearman correlations, with ties averaged. A month whose forecasts are equal "
        "to within one part in a million scores 0, and one whose returns are all equal is left out.",
    ),
    TableSchema(
        "dm",
        "Diebold-Mariano tests: positive favours model b",
        PAIR,
        TEST | {"months": COUNT},
        notes="Each pair appears once, in the study's order of models. If the two models' monthly losses agree to one "
        "part in a million, the statistic is 0 and p is 1. Otherwise, if their difference never varies, the "
        "figures are null.",
    ),
)


# What `compare` gives.
COMPARISON = TableSchema("comparison", "Two studies", MODEL, {"rows": COUNT, "r2_a": R2, "r2_b": R2} | TEST)


def horizon_name(months: int) -> str:
    return {1: "monthly", 12: "annual"}.get(months, f"{months}-month")


def ranked_models(r2: pl.DataFrame) -> list[str]:
    """The models of an `r2` table other than the constant, the most accurate first."""
    scores = without_compounded(r2).filter(pl.col("model") != CONSTANT_MODEL, group="all").drop_nulls("r2")
    return scores.sort("r2", descending=True, maintain_order=True)["model"].to_list()


def without_compounded(r2: pl.DataFrame) -> pl.DataFrame:
    """A thesis study stored by 0.1.0 has the compounded figure in `r2`. It leaks, and so supports no finding."""
    return r2.remove(horizon="compounded")
