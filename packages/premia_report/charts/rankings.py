"""Named quantities, each with its meaning in a tooltip."""

from collections.abc import Sequence

import altair as alt
import polars as pl

from premia_report.charts.style import BLUE, INK, ORANGE, PALE_BLUE, name_axis

ROW_HEIGHT = 18
NAMED = [alt.Tooltip("name:N", title="Name"), alt.Tooltip("meaning:N", title="Meaning")]


def ranking(
    rows: pl.DataFrame, measure: str, bar: str, dots: Sequence[str] = (), reach: float | None = None
) -> alt.LayerChart:
    """`rows` has name, meaning, and the columns that `bar` and `dots` name. The axis ends at `reach`."""
    series = [bar, *dots]
    tooltip = [*NAMED, *(alt.Tooltip(f"{column}:Q", title=column, format=".3~f") for column in series)]
    scale = alt.Scale(domainMax=reach) if reach else alt.Scale()
    x = alt.X("size:Q", title=measure, scale=scale, axis=alt.Axis(tickCount=4, format="~f"), stack=None)
    legend = alt.Legend(title=None, symbolType="square", columnPadding=8) if dots else None
    colours = alt.Scale(domain=series, range=[PALE_BLUE if dots else BLUE, INK, ORANGE][: len(series)])
    y, height = name_axis(rows["name"].to_list(), ROW_HEIGHT)
    base = (
        alt.Chart(rows.select("name", "meaning", pl.col(series).round(4)))
        .transform_fold([*series], ["series", "size"])
        .encode(x=x, y=y, color=alt.Color("series:N", scale=colours, legend=legend), tooltip=tooltip)
    )
    layers = [base.mark_bar(size=12).transform_filter(alt.FieldEqualPredicate(field="series", equal=bar))]
    if dots:
        marks = base.mark_point(filled=True, size=36, opacity=1)
        layers.append(marks.transform_filter(alt.FieldOneOfPredicate(field="series", oneOf=list(dots))))
    return alt.LayerChart(layer=layers, height=height)
