"""The forecast along one characteristic."""

from collections.abc import Sequence

import altair as alt
import polars as pl

from premia_report.charts.style import BLUE, GREY, INK, ORANGE


def effect_curves(rows: pl.DataFrame, lines: Sequence[str], meaning: str, limits: Sequence[float]) -> alt.Chart:
    """`rows` has line, percentile and effect, which like `limits` is a return."""
    colours = alt.Scale(domain=list(lines), range=[BLUE, ORANGE, INK, GREY])
    scale = alt.Scale(domain=[100 * limit for limit in limits], nice=True)
    points = rows.select("line", "percentile", effect=(100 * pl.col("effect")).round(3), meaning=pl.lit(meaning))
    chart: alt.Chart = (
        alt.Chart(points, height=130)
        .mark_line(strokeWidth=1.75, point=alt.OverlayMarkDef(size=14))
        .encode(
            x=alt.X("percentile:Q", title="Percentile", axis=alt.Axis(values=[0, 25, 50, 75, 100])),
            y=alt.Y("effect:Q", title="Effect, %", scale=scale, axis=alt.Axis(tickCount=4, format="~f")),
            color=alt.Color("line:N", title=None, scale=colours),
            tooltip=[
                alt.Tooltip("meaning:N", title="Meaning"),
                alt.Tooltip("line:N", title="Line"),
                alt.Tooltip("percentile:Q", title="Percentile"),
                alt.Tooltip("effect:Q", title="Effect, %"),
            ],
        )
    )
    return chart
