"""Lines: the forecast along one characteristic, and ROC curves."""

from collections.abc import Sequence

import altair as alt
import polars as pl

from premia_report.charts.style import BLUE, GREY, INK, ORANGE, name_legend

_COLOURS = [BLUE, ORANGE, "#2a9d8f", "#8e5ea2", INK, "#d4a017", "#d46a9f", "#6aa9e0", "#7a5230", "#7f9f2f"]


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
            color=alt.Color("line:N", scale=colours, legend=name_legend(lines)),
            tooltip=[
                alt.Tooltip("meaning:N", title="Meaning"),
                alt.Tooltip("line:N", title="Line"),
                alt.Tooltip("percentile:Q", title="Percentile"),
                alt.Tooltip("effect:Q", title="Effect, %"),
            ],
        )
    )
    return chart


def roc_curves(points: pl.DataFrame) -> alt.LayerChart:
    """`points` has model, false_positive_rate and true_positive_rate, in order along each curve."""
    axis, unit = alt.Axis(format="%", tickCount=5), alt.Scale(domain=[0, 1])
    x = alt.X("false_positive_rate:Q", title="Other rows flagged", axis=axis, scale=unit)
    y = alt.Y("true_positive_rate:Q", title="Events caught", axis=axis, scale=unit)
    models = points["model"].unique(maintain_order=True).to_list()
    curves = (
        alt.Chart(points.with_columns(pl.selectors.float().round(4)).with_row_index("step"))
        .mark_line(strokeWidth=1.6)
        .encode(
            x=x,
            y=y,
            order="step:Q",
            color=alt.Color("model:N", scale=alt.Scale(domain=models, range=_COLOURS), legend=name_legend(models)),
            tooltip=[alt.Tooltip("model:N", title="Model")],
        )
    )
    diagonal = pl.DataFrame({"false_positive_rate": [0, 1], "true_positive_rate": [0, 1]})
    chance = alt.Chart(diagonal).mark_line(color=GREY, strokeWidth=1, strokeDash=[4, 3]).encode(x=x, y=y)
    return alt.LayerChart(layer=[chance, curves], height=320)
