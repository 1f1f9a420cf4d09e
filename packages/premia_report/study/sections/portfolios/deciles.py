"""What each tenth of the stocks earned."""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Figure, Heading, Subplot, Table
from premia_report.charts.heat_map import HeatMap
from premia_report.columns import names, numbers
from premia_report.study.content import ReportContent
from premia_report.study.sections.portfolios.tables import by_weighting


def deciles(study: ReportContent) -> Iterator[Block]:
    parts = by_weighting(study, "decile_summary", universe="all")
    # The market's own return is in every decile, and would colour them all alike.
    lead = 100 * (pl.col("mean") - pl.col("mean").mean().over("model"))
    cells = {weighting: part.select(row="model", column="decile", value=lead) for weighting, part in parts.items()}
    limit = pl.concat(cells.values())["value"].abs().quantile(0.95, "higher") or 1
    panels = [
        Subplot(HeatMap(rows, rows["row"].unique(maintain_order=True).to_list(), "Model", limit, places=1), weighting)
        for weighting, rows in cells.items()
    ]
    yield Heading("Decile by decile", "whether returns rise steadily with the forecast")
    yield Figure(
        "Mean return of each decile, less the average of the ten (%)",
        panels,
        "Decile 10 has the highest forecasts. A model that ranks well runs from orange to blue.",
    )
    horizon = study.panel.horizon
    caption = f"The forecast is of {horizon} months' return, and the rest of one month's." if horizon > 1 else ""
    for weighting, part in parts.items():
        if len(rows := part.filter(model=study.lead)):
            columns = [
                names("Decile", rows["decile"]),
                numbers("Forecast (%)", 100 * rows["forecast"]),
                numbers("Mean (%)", 100 * rows["mean"]),
                numbers("Volatility (%)", 100 * rows["volatility"]),
                numbers("Sharpe", rows["sharpe"]),
            ]
            yield Table(f"{weighting} deciles of {study.lead}", columns, caption, half_width=True)
