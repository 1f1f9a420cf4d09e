"""Running totals month by month: a few lines picked out from a crowd."""

from collections.abc import Mapping

import altair as alt
import polars as pl

from premia_report.charts.style import GREY, INK, name_legend
from premia_report.formatting import decimal, signed


def running_totals(rows: pl.DataFrame, colours: Mapping[str, str], measure: str) -> alt.LayerChart:
    """`rows` has name, month and value (in percent), in order of month. Names without a colour are grey."""
    # One row a line, unpacked by the chart: a row a point would make the page several times larger.
    rows = rows.with_columns(
        year=pl.col("month").dt.year() + pl.col("month").dt.month() / 12, total=pl.col("value").cum_sum().over("name")
    )
    start = (pl.col("year").first() - 1 / 12).append(pl.col("year")).round(2)
    lines = rows.group_by("name", maintain_order=True).agg(
        year=start, total=pl.lit(0.0).append(pl.col("total")).round(1)
    )
    first, last = min(map(min, lines["year"])), max(map(max, lines["year"]))
    axis = alt.Axis(format="d", values=_years_to_label(first, last), labelOverlap="parity", labelSeparation=8)
    x = alt.X("year:Q", title=None, scale=alt.Scale(domain=[first, last], nice=False, clamp=True), axis=axis)
    y = alt.Y("total:Q", title=measure, axis=alt.Axis(tickCount=5, format=",~f"))
    base = alt.Chart(lines).transform_flatten(["year", "total"]).encode(x=x, y=y)
    layers = [
        base.mark_line(color=GREY, strokeWidth=1, opacity=0.6).encode(detail="name:N"),
        alt.Chart(pl.DataFrame({"total": [0]})).mark_rule(color=INK, strokeWidth=0.75).encode(y="total:Q"),
    ]
    if colours:  # Vega gives an empty legend an infinite height.
        picked = list(colours)
        scale = alt.Scale(domain=picked, range=list(colours.values()))
        lead = base.mark_line(strokeWidth=2).transform_filter(alt.FieldOneOfPredicate(field="name", oneOf=picked))
        layers.append(lead.encode(color=alt.Color("name:N", scale=scale, legend=name_legend(picked))))
        layers.append(_readings(rows.filter(pl.col("name").is_in(picked))).encode(x=x))
    return alt.LayerChart(layer=layers, height=220)


def _readings(rows: pl.DataFrame) -> alt.Chart:
    """An unseen band for each month, whose tooltip gives the date and each line's value."""
    texts = [
        f"{name}: {signed(value, 1)}%, and {decimal(total, 1)}% so far"
        for name, value, total in rows["name", "value", "total"].rows()
    ]
    months = rows.with_columns(text=pl.Series(texts)).group_by("month", "year", maintain_order=True)
    bands = months.agg(pl.col("text").str.join("\n")).select(
        year=(pl.col("year") - 1 / 12).round(3),
        end=pl.col("year").round(3),
        text=pl.col("month").dt.strftime("%B %Y\n") + pl.col("text"),
    )
    chart: alt.Chart = alt.Chart(bands).mark_rect(color=INK, opacity=0).encode(x2="end:Q", tooltip="text:N")
    return chart


def _years_to_label(first: float, last: float) -> list[int]:
    step = 1 if last - first <= 8 else 2 if last - first <= 14 else 5
    return [year for year in range(int(first), int(last) + 1) if year >= first and year % step == 0]
