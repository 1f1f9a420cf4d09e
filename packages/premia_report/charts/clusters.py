"""Maps of points, and the gap statistic's curve."""

from collections.abc import Sequence

import altair as alt
import numpy as np
import polars as pl

from premia_report.charts.style import BLUE, ORANGE, PALE_BLUE, RULE, name_legend

MAP_HEIGHT = 280
# Paul Tol's muted colours, which survive colour blindness, and one more.
GROUP_COLOURS = (
    "#332288", "#cc6677", "#44aa99", "#ddaa33", "#88ccee", "#117733", "#882255", "#999933", "#aa4499", "#ee7733",
)  # fmt: skip
_REST, _REST_COLOUR = "(other)", "#cfd5dc"


def map_of_groups(points: pl.DataFrame, groups: Sequence[str], titles: tuple[str, str]) -> alt.Chart:
    """`points` has x, y, name and a text value. The first `groups` get colours, and the rest are grey."""
    coloured = list(groups[: len(GROUP_COLOURS)])
    is_coloured = pl.col("value").is_in(coloured).fill_null(False)
    points = points.with_columns(group=pl.when(is_coloured).then("value").otherwise(pl.lit(_REST)))
    palette = dict(zip(coloured, GROUP_COLOURS, strict=False))
    if (points["group"] == _REST).any():
        palette[_REST] = _REST_COLOUR
    legend = name_legend(list(palette))
    colour = alt.Color("group:N", scale=alt.Scale(domain=list(palette), range=list(palette.values())), legend=legend)
    return _map(points.sort(is_coloured, maintain_order=True), colour, titles)


def map_of_values(points: pl.DataFrame, titles: tuple[str, str]) -> alt.Chart:
    """`points` has x, y, name and a numeric value: orange below the median, blue above."""
    stops = np.quantile(points["value"].to_numpy(), [0.02, 0.5, 0.98]).tolist()
    scale = alt.Scale(domain=stops, range=[ORANGE, RULE, BLUE], clamp=True, interpolate="lab")
    legend = alt.Legend(title=None, gradientLength=180, gradientThickness=8, tickCount=3, format="~f")
    return _map(points.with_columns(pl.col("value").round(3)), alt.Color("value:Q", scale=scale, legend=legend), titles)


def _map(points: pl.DataFrame, colour: alt.Color, titles: tuple[str, str]) -> alt.Chart:
    # The axes mean nothing, so whole numbers will do, and keep the page small.
    place = pl.col("x", "y")
    points = points.with_columns(
        ((place - place.min()) * 999 / (place.max() - place.min())).fill_nan(500).cast(pl.Int16)
    )
    scale = alt.Scale(domain=[-15, 1015], nice=False)
    dots = alt.Chart(points, height=MAP_HEIGHT).mark_circle(size=26 if len(points) <= 700 else 14, opacity=0.8)
    chart: alt.Chart = dots.encode(
        x=alt.X("x:Q", axis=None, scale=scale),
        y=alt.Y("y:Q", axis=None, scale=scale),
        color=colour,
        tooltip=[alt.Tooltip("name:N", title=titles[0]), alt.Tooltip("value:N", title=titles[1])],
    )
    return chart


def gap_curve(gap: pl.DataFrame, height: int) -> alt.LayerChart:
    """`gap` has k, gap, s and chosen."""
    rows = gap.select("k", "gap", "chosen", low=pl.col("gap") - pl.col("s"), high=pl.col("gap") + pl.col("s"))
    axis = alt.Axis(labelAngle=0, labelOverlap="parity")
    base = alt.Chart(rows).encode(x=alt.X("k:O", title="Number of clusters", axis=axis))

    def up(field: str) -> alt.Y:
        return alt.Y(f"{field}:Q", title="Gap", scale=alt.Scale(zero=False), axis=alt.Axis(tickCount=4))

    dots = base.mark_circle(
        opacity=1,
        color=alt.ExprRef(f"datum.chosen ? '{ORANGE}' : '{BLUE}'"),
        size=alt.ExprRef("datum.chosen ? 130 : 36"),
    ).encode(y=up("gap"), tooltip=["k:O", alt.Tooltip("gap:Q", format=".3f")])
    line = base.mark_line(color=PALE_BLUE).encode(y=up("gap"))
    whiskers = base.mark_rule(color=BLUE).encode(y=up("low"), y2="high:Q")
    return alt.LayerChart(layer=[line, whiskers, dots], height=height)
