"""Designs in order of their result, with the choices behind each marked beneath it."""

import altair as alt
import polars as pl

from premia_report.charts.style import BLUE, INK, ORANGE, PALE_BLUE, name_axis
from premia_report.formatting import SIGNIFICANT_T

_CURVE_HEIGHT, _GAP, _ROW_HEIGHT = 220, 16, 16


def specification_curve(results: pl.DataFrame, choices: pl.DataFrame, measure: str) -> alt.LayerChart:
    """`results` has value, error and net. `choices` has the same rows, and a column of labels for each setting."""
    place = results["value"].rank("ordinal")
    margin = SIGNIFICANT_T * pl.col("error")
    points = results.select("value", "net", low=pl.col("value") - margin, high=pl.col("value") + margin, place=place)
    labels = [label for column in choices for label in column.unique(maintain_order=True)]
    design = choices.select(pl.concat_str(pl.all(), separator=", ")).to_series() if labels else pl.lit("")
    y, marks_height = name_axis(labels, _ROW_HEIGHT, "choice")
    height = _CURVE_HEIGHT + (_GAP + marks_height if labels else 0)
    size = max(4, min(40, 2500 // len(results)))
    x = alt.X("place:Q", axis=None, scale=alt.Scale(domain=[0, len(results) + 1], nice=False))

    def upright(field: str) -> alt.Y:
        axis = alt.Axis(tickCount=5, format="~f", titleY=_CURVE_HEIGHT / 2, titleX=-50)
        return alt.Y(f"{field}:Q", title=measure, scale=alt.Scale(range=[_CURVE_HEIGHT, 0]), axis=axis)

    tooltip = [
        alt.Tooltip("design:N", title="Design"),
        alt.Tooltip("value:Q", title=measure),
        alt.Tooltip("net:Q", title="Net"),
    ]
    base = alt.Chart(points.with_columns(pl.selectors.float().round(3), design=design)).encode(x=x, tooltip=tooltip)
    curve = [
        base.mark_rule(color=PALE_BLUE).encode(y=upright("low"), y2="high:Q"),
        alt.Chart(pl.DataFrame({"zero": [0]})).mark_rule(color=INK, strokeWidth=0.75).encode(y=upright("zero")),
        base.mark_circle(color=ORANGE, size=size / 2, opacity=1).encode(y=upright("net")),
        base.mark_circle(color=BLUE, size=size, opacity=1).encode(y=upright("value")),
    ]
    layers: list[alt.Chart | alt.LayerChart] = [alt.LayerChart(layer=curve)]
    if labels:
        marks = pl.concat(
            pl.DataFrame({"place": place, "choice": column, "turn": n % 2}) for n, column in enumerate(choices)
        )
        rows = alt.Scale(domain=labels, range=[_CURVE_HEIGHT + _GAP, height], type="point", padding=0.5)
        y["scale"], y["axis"]["grid"], y["axis"]["orient"] = rows, True, "left"
        colour = alt.Color("turn:N", scale=alt.Scale(domain=[0, 1], range=[INK, BLUE]), legend=None)
        layers.append(alt.Chart(marks).mark_circle(size=size, opacity=1).encode(x=x, y=y, color=colour))
    return alt.LayerChart(layer=layers, height=height, resolve=alt.Resolve(scale={"y": "independent"}))
