"""The look that all charts share."""

import re
from collections.abc import Sequence
from typing import Any

import altair as alt

INK = "#1d2733"
MUTED = "#5b6775"
GREY = "#9aa5b1"
RULE = "#e3e7ec"
# Blue against orange survives colour blindness.
BLUE = "#2563a8"
PALE_BLUE = "#a9c6e6"
ORANGE = "#c8601a"
NEUTRAL = "#f4f4f2"
GROSS_AND_NET = {"Before costs": "#8fb4dd", "After costs": BLUE}
FONT = '-apple-system, BlinkMacSystemFont, "Segoe UI", Roboto, "Liberation Sans", sans-serif'

# A long name is wrapped and never cut, since names often differ only at the end.
_AXIS_LINE, _LEGEND_LINE = (f".{{1,{width}}}(?:[ _*]|$)|.{{{width}}}" for width in (20, 36))
_LINE_HEIGHT = 13

_CONFIG = {
    "font": FONT,
    # A label on every mark would double the drawing time. The tables hold the figures.
    "aria": False,
    # Without a discrete width, layers along categories ignore the width that they are given.
    "view": {"stroke": None, "discreteWidth": 300},
    "axis": {
        "labelColor": MUTED,
        "labelFontSize": 12,
        "labelLimit": 0,
        "labelPadding": 6,
        "titleColor": MUTED,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "gridColor": RULE,
        "domain": False,
        "ticks": False,
    },
    "axisBand": {"labelColor": INK},
    "legend": {"orient": "bottom", "labelColor": MUTED, "labelFontSize": 12, "labelLimit": 0, "offset": 12},
    "text": {"color": INK, "fontSize": 12},
}


def _wrapped(line: str) -> str:
    """Vega's expression for a label's lines."""
    return f"split(trim(replace(datum.label, regexp('({line})', 'g'), '$1\\n')), '\\n')"


def name_axis(names: Sequence[str], row_height: int, field: str = "name") -> tuple[alt.Y, int]:
    """An upright axis of these names, and the height that they need."""
    centred = alt.ExprRef(f"{-_LINE_HEIGHT / 2} * (length({_wrapped(_AXIS_LINE)}) - 1)")
    axis = alt.Axis(labelExpr=_wrapped(_AXIS_LINE), labelLineHeight=_LINE_HEIGHT, labelOffset=centred)
    lines = max((len(re.findall(_AXIS_LINE, name)) for name in names), default=1)
    height = len(names) * max(row_height, _LINE_HEIGHT * lines + 3)
    return alt.Y(f"{field}:N", title=None, scale=alt.Scale(domain=list(names)), axis=axis), height


def name_legend(names: Sequence[str]) -> alt.Legend:
    """With as many columns as fit a narrow panel."""
    columns, lines = max(1, 40 // (5 + max(map(len, names)))), _wrapped(_LEGEND_LINE)
    return alt.Legend(title=None, columns=columns, direction="horizontal", symbolOpacity=1, labelExpr=lines)


def specification(chart: alt.Chart | alt.LayerChart) -> dict[str, Any]:
    """The chart's Vega-Lite specification. The caller adds a width, which the chart then fills."""
    # A notebook may have given Altair a theme, or told it to keep data in files.
    with alt.data_transformers.enable("default", max_rows=None), alt.theme.enable("none"):
        # Checking every chart against Vega-Lite's schema is slow, and the browser test draws them all.
        spec = chart.to_dict(validate=False)
    return spec | {"autosize": {"type": "fit-x", "contains": "padding"}, "config": _CONFIG}
