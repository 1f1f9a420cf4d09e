"""How much of returns the latent factors explain, and what their best mix earned."""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Column, Heading, Paragraph, Table
from premia_report.columns import names, numbers, scores
from premia_report.formatting import decimal
from premia_report.study.content import ReportContent

_NAMED = 3


def factor_models(study: ReportContent) -> Iterator[Block]:
    if "factor_summary" not in study.tables:
        return
    summary = study.tables["factor_summary"].join(
        study.r2.filter(group="all").select("model", "r2"), "model", "left", maintain_order="left"
    )
    yield Heading("Factor models", "their latent factors, total R² and tangency portfolio")
    yield Paragraph(
        "These models explain each month's returns by a few factors, with loadings that depend on the "
        "characteristics. Total R² uses the month's own factor returns, so it measures a model of risk and is no "
        "forecast. Predictive R² uses only the factors' past means."
    )
    yield Table(
        "Factor models in the test years",
        [
            names("Model", summary["model"]),
            scores("Total R², %", summary["total_r2"]),
            scores("Predictive R², %", summary["r2"]),
            scores("Tangency Sharpe ratio", summary["tangency_sharpe"]),
        ],
        "The tangency portfolio is the mix of the factors that did best in the fitted years. Its Sharpe ratio is "
        "yearly, and before costs.",
    )
    latest = pl.col("test_year") == pl.col("test_year").max()
    premia, loadings = (study.tables[name].filter(latest) for name in ("factor_premia", "factor_loadings"))
    largest = [
        loadings.filter(model=model, factor=factor).sort(pl.col("slope").abs(), descending=True, maintain_order=True)
        for model, factor in premia.select("model", "factor").rows()
    ]
    described = [
        ", ".join(
            f"{name} {decimal(slope)}" for name, slope in rows.select("characteristic", "slope").head(_NAMED).rows()
        )
        for rows in largest
    ]
    yield Table(
        f"The factors of the fit for {premia['test_year'][0]}",
        [
            names("Model", premia["model"]),
            names("Factor", premia["factor"]),
            numbers("Mean, %", 100 * premia["mean"]),
            numbers("Volatility, %", 100 * premia["volatility"]),
            numbers("Tangency weight", premia["tangency_weight"]),
            Column("Largest slopes of its loadings", described, "text"),
        ],
        "Means and volatilities are those of the fitted years, and not annualised. Each test year has its own factors.",
    )
