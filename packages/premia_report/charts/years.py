"""Charts along calendar years."""

import altair as alt
import polars as pl

from premia_report.charts.style import BLUE, GROSS_AND_NET, INK, ORANGE, PALE_BLUE, RULE, name_legend

WINDOW_COLOURS = {"training": PALE_BLUE, "validation": BLUE, "test": ORANGE}


def _year_axis(field: str, first: float, last: float, ticks: int) -> alt.X:
    # With more ticks than years, Vega labels half years.
    ticks = min(ticks, int(last - first))
    axis = alt.Axis(format="d", tickCount=ticks, labelOverlap="parity", labelSeparation=8)
    return alt.X(f"{field}:Q", title=None, scale=alt.Scale(domain=[first, last], nice=False), axis=axis)


def counts_by_year(rows: pl.DataFrame, measure: str) -> alt.Chart:
    """`rows` has test_year and a whole-numbered value."""
    years = rows["test_year"].to_list()
    top = max(1, *rows["value"])
    scale = alt.Scale(domain=[0, top], nice=True)
    line = alt.Chart(rows, height=100).mark_line(
        color=PALE_BLUE, strokeWidth=1.5, point=alt.OverlayMarkDef(color=BLUE, size=28, opacity=1)
    )
    chart: alt.Chart = line.encode(
        x=_year_axis("test_year", min(years) - 0.5, max(years) + 0.5, ticks=4),
        y=alt.Y("value:Q", title=None, scale=scale, axis=alt.Axis(tickCount=min(3, top), format=",d")),
        tooltip=[alt.Tooltip("test_year:O", title="Test year"), alt.Tooltip("value:Q", title=measure)],
    )
    return chart


def returns_by_year(years: pl.DataFrame) -> alt.Chart:
    """`years` has year, and the returns gross and net."""
    series = list(GROSS_AND_NET)
    rows = years.select("year", (pl.col("gross", "net") * 100).round(1))
    rows.columns = ["year", *series]
    colours = alt.Scale(domain=series, range=list(GROSS_AND_NET.values()))
    axis = alt.Axis(tickCount=5, format=",~f", gridColor=alt.ExprRef(f"datum.value ? '{RULE}' : '{INK}'"))
    tooltip = [alt.Tooltip("year:O", title="Year"), *(alt.Tooltip(f"{name}:Q", title=f"{name}, %") for name in series)]
    chart: alt.Chart = (
        alt.Chart(rows, height=220)
        .transform_fold([*series], ["series", "value"])
        .mark_bar()
        .encode(
            x=alt.X("year:O", title=None, axis=alt.Axis(labelAngle=0, labelOverlap="parity", labelSeparation=8)),
            xOffset=alt.XOffset("series:N", sort=series),
            y=alt.Y("value:Q", title="Return (%)", axis=axis),
            color=alt.Color("series:N", scale=colours, legend=name_legend(series)),
            tooltip=tooltip,
        )
    )
    return chart


def windows_by_year(windows: pl.DataFrame) -> alt.Chart:
    """`windows` has test_year, window, start, end (the first year after it), years (text) and rows."""
    test_years = windows["test_year"].n_unique()
    colours = alt.Scale(domain=list(WINDOW_COLOURS), range=list(WINDOW_COLOURS.values()))
    chart: alt.Chart = (
        alt.Chart(windows, height=test_years * (20 if test_years <= 12 else 10))
        .mark_bar()
        .encode(
            x=_year_axis("start", min(windows["start"]), max(windows["end"]), ticks=8),
            x2="end:Q",
            y=alt.Y("test_year:O", title=None, axis=alt.Axis(labelOverlap="parity", labelSeparation=2)),
            color=alt.Color("window:N", title=None, scale=colours),
            tooltip=[
                alt.Tooltip("window:N", title="Window"),
                alt.Tooltip("years:N", title="Years"),
                alt.Tooltip("rows:Q", title="Rows", format=","),
            ],
        )
    )
    return chart
