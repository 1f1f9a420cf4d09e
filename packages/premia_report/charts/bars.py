"""One horizontal bar a name, with its value written at the right."""

from collections.abc import Sequence

import altair as alt
import numpy as np
import polars as pl

from premia_report.charts.style import BLUE, GREY, INK, ORANGE, PALE_BLUE, name_axis
from premia_report.formatting import decimals

ROW_HEIGHT = 26
# One hopeless model must not flatten all the others, so the axis reaches only this far below zero.
DEEPEST_MULTIPLE = 2

Limits = tuple[float, float]


def axis_limits(values: pl.Series) -> Limits:
    known = values.drop_nulls().to_numpy()
    if not known.any():
        return -1, 1
    high = max(0.0, float(known.max()))
    typical = max(high, float(np.median(np.abs(known[known != 0]))))
    return max(min(0.0, float(known.min())), -DEEPEST_MULTIPLE * typical), high


def cut_note(values: pl.Series) -> str:
    """The sentence that a caption owes the reader when `axis_limits` cuts a bar short."""
    is_cut = (values < axis_limits(values)[0]).any()
    return " What runs off the left edge is cut short, and an arrow marks a cut bar." if is_cut else ""


def bars(
    rows: pl.DataFrame,
    measure: str,
    limits: Limits,
    *,
    places: int = 2,
    muted: str | None = None,
    marks: Sequence[float] = (),
) -> alt.LayerChart:
    """`rows` has name and value, and low and high for whiskers. `marks` are drawn as dashed lines."""
    has_whiskers = "low" in rows.columns
    colour = (
        pl.when(pl.col("name").eq_missing(muted))
        .then(pl.lit(GREY))
        .when(pl.col("value") < 0)
        .then(pl.lit(ORANGE))
        .otherwise(pl.lit(PALE_BLUE if has_whiskers else BLUE))
    )
    rows = rows.with_columns(label=pl.Series(decimals(rows["value"], places)), colour=colour)
    tooltip = [alt.Tooltip("name:N", title="Name"), alt.Tooltip("label:N", title=measure)]
    y, height = name_axis(rows["name"].to_list(), ROW_HEIGHT)
    base = alt.Chart(rows).encode(y=y, tooltip=tooltip)

    def along(field: str) -> alt.X:
        scale = alt.Scale(domain=list(limits), clamp=True, nice=False)
        return alt.X(f"{field}:Q", title=measure, scale=scale, axis=alt.Axis(tickCount=4, format="~f"))

    def upright(positions: Sequence[float], dash: list[int]) -> alt.Chart:
        lines = alt.Chart(pl.DataFrame({"at": positions}, schema={"at": pl.Float64}))
        rules: alt.Chart = lines.mark_rule(color=INK, strokeWidth=0.75, strokeDash=dash)
        return rules.encode(x=along("at"))

    layers = [
        base.mark_bar(size=14).encode(x=along("value").stack(None), color=alt.Color("colour:N", scale=None)),
        base.mark_text(align="right", x=alt.ExprRef("width"), dx=48).encode(text="label:N"),
        upright([0], []),
    ]
    if (rows["value"] < limits[0]).any():
        arrows = base.mark_point(shape="triangle-left", filled=True, color="white", opacity=1, size=70, x=7)
        layers.append(arrows.transform_filter(alt.FieldLTPredicate(field="value", lt=limits[0])))
    if marks:
        layers.append(upright(marks, [4, 3]))
    if has_whiskers:
        layers.append(base.mark_rule(color=INK, strokeWidth=1.5).encode(x=along("low"), x2="high:Q"))
    return alt.LayerChart(layer=layers, height=height)
