"""A monthly series with its running mean, and where a signal stands among its placebos."""

import altair as alt
import polars as pl

from premia_report.charts.style import BLUE, GREY, INK, ORANGE, PALE_BLUE


def monthly_with_mean(rows: pl.DataFrame, measure: str) -> alt.LayerChart:
    """`rows` has month and value, in order of month. The line is the mean of the last twelve."""
    points = rows.select(
        year=(pl.col("month").dt.year() + (pl.col("month").dt.month() - 0.5) / 12).round(3),
        month=pl.col("month").dt.strftime("%B %Y"),
        value=pl.col("value").round(4),
        mean=pl.col("value").rolling_mean(12).round(4),
    )
    axis = alt.Axis(format="d", tickMinStep=1, labelOverlap="parity", labelSeparation=8)
    base = alt.Chart(points).encode(x=alt.X("year:Q", title=None, scale=alt.Scale(zero=False, nice=False), axis=axis))
    months = base.mark_rule(color=PALE_BLUE, strokeWidth=1.5).encode(
        y=alt.Y("value:Q", title=measure, axis=alt.Axis(tickCount=5, format="~f")),
        y2=alt.datum(0),
        tooltip=[alt.Tooltip("month:N", title="Month"), alt.Tooltip("value:Q", title=measure)],
    )
    zero = alt.Chart(pl.DataFrame({"value": [0]})).mark_rule(color=INK, strokeWidth=0.75).encode(y="value:Q")
    mean = base.mark_line(color=BLUE, strokeWidth=2).encode(y="mean:Q")
    return alt.LayerChart(layer=[months, zero, mean], height=200)


def among_placebos(placebos: pl.Series, value: float, name: str, measure: str) -> alt.LayerChart:
    step = 0.25
    counts = (placebos / step).floor().alias("bin").value_counts(name="placebos").sort("bin")
    bins = counts.select("placebos", start=pl.col("bin") * step, end=(pl.col("bin") + 1) * step)
    x = alt.X("start:Q", title=measure, scale=alt.Scale(padding=16), axis=alt.Axis(tickCount=6, format="~f"))
    y = alt.Y("placebos:Q", title="Placebos", axis=alt.Axis(tickCount=4, format="d"))
    histogram = alt.Chart(bins).mark_rect(color=GREY, stroke="white").encode(x=x, x2="end:Q", y=y, y2=alt.datum(0))
    mark = alt.Chart(pl.DataFrame({"start": [round(value, 3)], "name": [name]})).encode(x=x)
    text = mark.mark_text(color=ORANGE, align="right" if value > 0 else "left", dx=-6 if value > 0 else 6, y=8)
    label = text.encode(text="name:N")
    return alt.LayerChart(layer=[histogram, mark.mark_rule(color=ORANGE, strokeWidth=2), label], height=160)
