"""Single rows' SHAP values: the beeswarm, the decision plot and the waterfall."""

import altair as alt
import numpy as np
import polars as pl

from premia_report.charts.rankings import NAMED
from premia_report.charts.style import BLUE, GREY, INK, ORANGE, name_axis
from premia_report.formatting import decimal, signed

ROW_HEIGHT = 24
_SWARM_BINS = 40
_PERCENT = alt.Axis(tickCount=4, format="~f")


def beeswarm(rows: pl.DataFrame, names: pl.DataFrame) -> alt.Chart:
    """`rows` has name, value (from −1 to 1) and contribution; `names` has name and meaning, in the order drawn."""
    size = 100 * pl.col("contribution").cast(pl.Float64)
    rows = rows.join(names, "name", "semi", maintain_order="left").with_columns(x=size.round(3))
    # Dots that would overlap fan out from the row's middle.
    cell = (pl.col("x") * _SWARM_BINS / max(float(np.ptp(rows["x"].to_numpy())), 1e-9)).round()
    place = pl.int_range(pl.len()).over("name", "cell")
    rows = rows.with_columns(cell=cell).with_columns(y=(place + 1) // 2 * (place % 2 * 2 - 1))
    y = pl.col("y") / pl.col("y").abs().max().over("name").clip(lower_bound=8)
    colours = alt.Scale(domain=[-1, 0, 1], range=[ORANGE, GREY, BLUE], interpolate="lab")
    ends = alt.Legend(title=None, values=[-1, 1], labelExpr="datum.value < 0 ? 'low' : 'high'", gradientThickness=8)
    axis, height = name_axis(names["name"].to_list(), ROW_HEIGHT)
    chart: alt.Chart = (
        alt.Chart(rows.select("name", "x", y=y.round(2), value=pl.col("value").cast(pl.Float64).round(2)))
        .transform_lookup("name", from_=alt.LookupData(alt.InlineData(names.to_dicts()), "name", ["meaning"]))
        .mark_circle(size=12, opacity=0.8)
        .encode(
            x=alt.X("x:Q", title="SHAP value, %", axis=_PERCENT),
            y=axis,
            yOffset=alt.YOffset("y:Q", scale=alt.Scale(domain=[-1.2, 1.2], nice=False)),
            color=alt.Color("value:Q", scale=colours, legend=ends),
            tooltip=[*NAMED, alt.Tooltip("value:Q", title="Scaled value"), alt.Tooltip("x:Q", title="SHAP value, %")],
        )
        .properties(height=height)
    )
    return chart


def decision_plot(paths: dict[str, pl.DataFrame]) -> alt.Chart:
    """Each path has the same steps, as `waterfall` takes them, and is named for its row."""
    lines = []
    for label, steps in paths.items():
        start = steps.head(1).select(name=pl.lit("base"), meaning=pl.lit("the base value"), end="start")
        line = pl.concat([start, steps.select(start.columns)]).with_row_index("order")
        lines.append(
            line.with_columns(pl.col("end").round(3), row=pl.lit(label), rises=pl.last("end") > pl.first("end"))
        )
    y, height = name_axis(lines[0]["name"].to_list(), ROW_HEIGHT)
    chart: alt.Chart = (
        alt.Chart(pl.concat(lines), height=height)
        .mark_line(strokeWidth=1.5, orient="horizontal", point=alt.OverlayMarkDef(size=20))
        .encode(
            x=alt.X("end:Q", title="Forecast so far, %", axis=_PERCENT, scale=alt.Scale(zero=False)),
            y=y,
            order="order:Q",
            detail="row:N",
            color=alt.Color("rises:N", scale=alt.Scale(domain=[True, False], range=[BLUE, ORANGE]), legend=None),
            tooltip=[alt.Tooltip("row:N", title="Row"), *NAMED, alt.Tooltip("end:Q", title="Forecast so far, %")],
        )
    )
    return chart


def waterfall(steps: pl.DataFrame) -> alt.LayerChart:
    """From the base value at the top to the forecast at the bottom. The steps are in percent."""
    steps = steps.select("name", "meaning", "value", "contribution", "start", "end")
    base, forecast = steps["start"][0], steps["end"][-1]

    def total(name: str, meaning: str, at: float) -> pl.DataFrame:
        return pl.DataFrame({"name": name, "meaning": meaning, "start": at, "end": at, "label": decimal(at)})

    moves = steps.with_columns(label=pl.Series(map(signed, steps["contribution"])))
    first, last = total("Base", "before any contribution", base), total("Forecast", "base plus contributions", forecast)
    rows = pl.concat([first, moves, last], how="diagonal").with_columns(
        pl.col("start", "end").round(4),
        pl.col("value").round(2).cast(pl.String).fill_null(""),
        colour=pl.when(pl.col("contribution") < 0).then(pl.lit(ORANGE)).otherwise(pl.lit(BLUE)),
    )
    tooltip = [*NAMED, alt.Tooltip("value:N", title="Scaled value"), alt.Tooltip("label:N", title="%")]
    y, height = name_axis(rows["name"].to_list(), ROW_HEIGHT)
    chart = alt.Chart(rows.drop("contribution")).encode(y=y, tooltip=tooltip)

    def along(field: str) -> alt.X:
        return alt.X(f"{field}:Q", title="Excess return, %", axis=_PERCENT, scale=alt.Scale(zero=False, padding=6))

    layers = [
        chart.mark_bar(size=14).encode(x=along("start"), x2="end:Q", color=alt.Color("colour:N", scale=None)),
        chart.mark_tick(color=INK, size=18, thickness=1.5, opacity=1).encode(x=along("end")),
        chart.mark_text(align="right", x=alt.ExprRef("width"), dx=44).encode(text="label:N"),
    ]
    return alt.LayerChart(layer=layers, height=height)
