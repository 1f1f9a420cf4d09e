"""The tables of the models that have latent factors."""

from premia_schemas.result_tables.schema import COUNT, FIGURE, MODEL, MONTH, R2, TEXT, YEAR, TableSchema, each, figure

_NEEDS, _FACTOR = "the model ipca or autoencoder", {"factor": COUNT}

FACTOR_MODEL_TABLES = (
    TableSchema(
        "factor_summary",
        "Total R² (%) and the tangency portfolio",
        MODEL,
        {
            "total_r2": R2,
            "months": COUNT,
            "tangency_mean": FIGURE,
            "tangency_volatility": figure(0),
            "tangency_sharpe": FIGURE,
        },
        needs=_NEEDS,
    ),
    TableSchema(
        "factor_returns",
        "The latent factors' returns",
        MODEL | MONTH | _FACTOR,
        {"excess_return": FIGURE},
        needs=_NEEDS,
    ),
    TableSchema(
        "factor_premia",
        "The latent factors in the fitted years",
        MODEL | YEAR | _FACTOR,
        each(FIGURE, "mean", "volatility", "tangency_weight"),
        needs=_NEEDS,
    ),
    TableSchema(
        "factor_loadings",
        "How the loadings depend on the characteristics",
        MODEL | YEAR | _FACTOR | {"characteristic": TEXT},
        {"slope": FIGURE},
        needs=_NEEDS,
    ),
    TableSchema("tangency", "The tangency portfolio's returns", MODEL | MONTH, {"excess_return": FIGURE}, needs=_NEEDS),
)
