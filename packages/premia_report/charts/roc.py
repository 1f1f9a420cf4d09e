"""ROC curves."""

import altair as alt
import polars as pl

from premia_report.charts.style import BLUE, GREY, INK, ORANGE

_COLOURS = [BLUE, ORANGE, "#2a9d8f", "#8e5ea2", INK, "#d4a017", "#d46a9f", "#6aa9e0", "#7a5230", "#7f9f2f"]


def roc_curves(points: pl.DataFrame) -> alt.LayerChart:
    """`points` has model, false_positive_rate and true_positive_rate, in order along each curve."""
    axis, unit = alt.Axis(format="%", tickCount=5), alt.Scale(domain=[0, 1])
    x = alt.X("false_positive_rate:Q", title="Other rows flagged", axis=axis, scale=unit)
    y = alt.Y("true_positive_rate:Q", title="Events caught", axis=axis, scale=unit)
    colours = alt.Scale(domain=points["model"].unique(maintain_order=True).to_list(), range=_COLOURS)
    curves = (
        alt.Chart(points.with_columns(pl.selectors.float().round(4)).with_row_index("step"))
        .mark_line(strokeWidth=1.6)
        .encode(
            x=x,
            y=y,
            order="step:Q",
            color=alt.Color("model:N", title=None, scale=colours, legend=alt.Legend(columns=3)),
            tooltip=[alt.Tooltip("model:N", title="Model")],
        )
    )
    diagonal = pl.DataFrame({"false_positive_rate": [0, 1], "true_positive_rate": [0, 1]})
    chance = alt.Chart(diagonal).mark_line(color=GREY, strokeWidth=1, strokeDash=[4, 3]).encode(x=x, y=y)
    return alt.LayerChart(layer=[chance, curves], height=320)
