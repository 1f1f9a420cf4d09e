"""Named quantities, each with its meaning on hover."""

from collections.abc import Mapping, Sequence

import altair as alt
import polars as pl

from premia_report.charts.heat_map import heat_map
from premia_report.charts.style import BLUE, INK, ORANGE, PALE_BLUE
from premia_report.formatting import decimals

ROW_HEIGHT = 18
NAMED = [alt.Tooltip("name:N", title="Name"), alt.Tooltip("meaning:N", title="Meaning")]


def name_axis(names: Sequence[str]) -> alt.Y:
    return alt.Y("name:N", title=None, scale=alt.Scale(domain=list(names)))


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
    base = (
        alt.Chart(rows.select("name", "meaning", pl.col(series).round(4)))
        .transform_fold([*series], ["series", "size"])
        .encode(
            x=x,
            y=name_axis(rows["name"].to_list()),
            color=alt.Color("series:N", scale=colours, legend=legend),
            tooltip=tooltip,
        )
    )
    layers = [base.mark_bar(size=12).transform_filter(alt.FieldEqualPredicate(field="series", equal=bar))]
    if dots:
        marks = base.mark_point(filled=True, size=36, opacity=1)
        layers.append(marks.transform_filter(alt.FieldOneOfPredicate(field="series", oneOf=list(dots))))
    return alt.LayerChart(layer=layers, height=ROW_HEIGHT * rows.height)


def share_map(
    cells: pl.DataFrame, rows: Sequence[str], titles: tuple[str, str], meanings: Mapping[str, str]
) -> alt.LayerChart:
    """`cells` has row, column and share. `titles` name the first two, and `meanings` explain the rows."""
    cells = cells.filter(pl.col("row").is_in(rows)).drop_nulls("share")
    values = (100 * cells["share"]).round(1)
    cells = cells.select(
        "row",
        pl.col("column").cast(pl.String),
        value=values,
        label=pl.Series(decimals(values, 0)),
        meaning=pl.col("row").replace_strict(meanings, return_dtype=pl.String),
    )
    chart = heat_map(
        cells,
        rows,
        cells["column"].unique(maintain_order=True).to_list(),
        titles=(*titles, "Share, %"),
        limit=max(1, *values.abs()),
        every_column_named=titles[1] == "Model",
    )
    for layer in chart.layer:
        layer.encoding.tooltip = [*layer.encoding.tooltip, NAMED[1]]
    return chart
