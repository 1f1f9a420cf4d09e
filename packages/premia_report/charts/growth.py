"""Running totals month by month: a few lines picked out from a crowd."""

from collections.abc import Sequence

import altair as alt
import polars as pl

from premia_report.charts.style import BLUE, GREY, INK, ORANGE


def running_totals(rows: pl.DataFrame, picked: Sequence[str], measure: str) -> alt.LayerChart:
    """`rows` has name, month and value, in order of month. Up to two `picked` names get a colour."""
    # One row a line, unpacked by the chart: a row a point would make the page several times larger.
    year = pl.col("month").dt.year() + pl.col("month").dt.month() / 12
    start = (year.first() - 1 / 12).append(year).round(2)
    lines = rows.group_by("name", maintain_order=True).agg(
        year=start, total=pl.lit(0.0).append(pl.col("value").cum_sum()).round(1)
    )
    first, last = min(map(min, lines["year"])), max(map(max, lines["year"]))
    axis = alt.Axis(format="d", values=_years_to_label(first, last), labelOverlap="parity", labelSeparation=8)
    base = (
        alt.Chart(lines)
        .transform_flatten(["year", "total"])
        .encode(
            x=alt.X("year:Q", title=None, scale=alt.Scale(domain=[first, last], nice=False), axis=axis),
            y=alt.Y("total:Q", title=measure, axis=alt.Axis(tickCount=5, format=",~f")),
            tooltip=[alt.Tooltip("name:N", title="Name")],
        )
    )
    is_picked = alt.FieldOneOfPredicate(field="name", oneOf=list(picked))
    colours = alt.Scale(domain=list(picked), range=[BLUE, ORANGE])
    legend = alt.Legend(direction="vertical", labelLimit=240)
    layers = [
        base.mark_line(color=GREY, strokeWidth=1, opacity=0.6).encode(detail="name:N"),
        alt.Chart(pl.DataFrame({"total": [0]})).mark_rule(color=INK, strokeWidth=0.75).encode(y="total:Q"),
    ]
    if picked:  # Vega gives an empty legend an infinite height.
        lead = base.mark_line(strokeWidth=2).transform_filter(is_picked)
        layers.append(lead.encode(color=alt.Color("name:N", title=None, scale=colours, legend=legend)))
    return alt.LayerChart(layer=layers, height=220)


def _years_to_label(first: float, last: float) -> list[int]:
    step = 1 if last - first <= 8 else 2 if last - first <= 14 else 5
    return [year for year in range(int(first), int(last) + 1) if year >= first and year % step == 0]
