"""A grid of signed values: blue above zero, orange below."""

from collections.abc import Sequence

import altair as alt
import polars as pl

from premia_report.charts.style import BLUE, INK, NEUTRAL, ORANGE

ROW_HEIGHT = 28
CHARACTER_WIDTH = 7


def heat_map(
    cells: pl.DataFrame,
    rows: Sequence[str],
    columns: Sequence[str],
    *,
    titles: tuple[str, str, str],
    limit: float,
    every_column_named: bool,
) -> alt.LayerChart:
    """`cells` has row, column, value and label; `titles` name the first three. Colour saturates at ±limit."""
    row_title, column_title, measure = titles
    cells = cells.drop_nulls("value").with_columns(dark=pl.col("value").abs() > 0.7 * limit)
    widest_name = CHARACTER_WIDTH * max(map(len, columns))
    is_crowded = f"bandwidth('x') < {widest_name}"
    axis = (
        alt.Axis(
            orient="top",
            labelAngle=alt.ExprRef(f"{is_crowded} ? -90 : 0"),
            labelAlign=alt.ExprRef(f"{is_crowded} ? 'left' : 'center'"),
            labelBaseline=alt.ExprRef(f"{is_crowded} ? 'middle' : 'bottom'"),
        )
        if every_column_named
        else alt.Axis(orient="top", labelAngle=0, labelOverlap="parity", labelSeparation=8)
    )
    base = alt.Chart(cells).encode(
        x=alt.X("column:N", title=None, scale=alt.Scale(domain=list(columns)), axis=axis),
        y=alt.Y("row:N", title=None, scale=alt.Scale(domain=list(rows))),
        tooltip=[
            alt.Tooltip("row:N", title=row_title),
            alt.Tooltip("column:N", title=column_title),
            alt.Tooltip("label:N", title=measure),
        ],
    )
    colours = alt.Scale(domain=[-limit, 0, limit], range=[ORANGE, NEUTRAL, BLUE], clamp=True, interpolate="lab")
    legend = alt.Legend(title=None, gradientLength=180, gradientThickness=8, tickCount=3, format="~f")
    widest_label = CHARACTER_WIDTH * max(map(len, cells["label"]), default=0)
    squares = base.mark_rect(stroke="white").encode(color=alt.Color("value:Q", scale=colours, legend=legend))
    labels = base.mark_text(
        fontSize=11,
        color=alt.ExprRef(f"datum.dark ? 'white' : '{INK}'"),
        opacity=alt.ExprRef(f"bandwidth('x') < {widest_label} ? 0 : 1"),
    ).encode(text="label:N")
    return alt.LayerChart(layer=[squares, labels], height=ROW_HEIGHT * len(rows))
