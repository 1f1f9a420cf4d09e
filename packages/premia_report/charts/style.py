"""The look that all charts share."""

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
FONT = 'system-ui, -apple-system, "Segoe UI", Roboto, "Liberation Sans", sans-serif'

_CONFIG = {
    "font": FONT,
    "view": {"stroke": None},
    "axis": {
        "labelColor": MUTED,
        "labelFontSize": 12,
        "labelLimit": 110,
        "labelPadding": 6,
        "titleColor": MUTED,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "gridColor": RULE,
        "domain": False,
        "ticks": False,
    },
    "axisBand": {"labelColor": INK},
    "legend": {"orient": "bottom", "labelColor": MUTED, "labelFontSize": 12, "offset": 12},
    "text": {"color": INK, "fontSize": 12},
}


def specification(chart: alt.Chart | alt.LayerChart) -> dict[str, Any]:
    """Vega-Lite for a chart that fills the width it is given."""
    # A notebook may have given Altair a theme, or told it to keep data in files.
    with alt.data_transformers.enable("default", max_rows=None), alt.theme.enable("none"):
        # Checking every chart against Vega-Lite's schema is slow, and the browser test draws them all.
        spec = chart.to_dict(validate=False)
    return spec | {
        "width": "container",
        "autosize": {"type": "fit-x", "contains": "padding"},
        "config": _CONFIG,
    }
