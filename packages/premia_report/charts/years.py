"""Charts along calendar years."""

import altair as alt
import polars as pl

from premia_report.charts.style import BLUE, ORANGE, PALE_BLUE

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
