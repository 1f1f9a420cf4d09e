"""A figure as one SVG or PDF file, drawn without a browser."""

import re

import altair as alt
import vl_convert

from premia_report.blocks import Figure, Subplot
from premia_report.charts.heat_map import HeatMap
from premia_report.charts.style import INK, MUTED, specification

# vl-convert carries Liberation Sans, which has Arial's measurements.
_FONT = "Arial, Liberation Sans, sans-serif"
_WIDTH, _HALF_WIDTH, _GAP = 780, 460, 12
_MOST_ACROSS = 3
_LABEL_HEIGHT = 16


def figure_svg(figure: Figure, simulated: bool) -> str:
    """Panels are drawn one by one and then laid out: their own expressions fail in a joined Vega-Lite chart."""
    across = 2 if len(figure.panels) == 4 else max(1, min(len(figure.panels), _MOST_ACROSS))
    width = _HALF_WIDTH if figure.half_width and across == 1 else _WIDTH
    step = (width + _GAP) // across
    parts, top, bottom = [], 0.0, 0.0
    for place, panel in enumerate(figure.panels):
        if place and place % across == 0:
            top = bottom + _GAP
        drawn = _panel_svg(panel, step - _GAP, prefix=f"panel{place}-")
        parts.append(f'<g transform="translate({place % across * step},{top})">{drawn}</g>')
        bottom = max(bottom, top + float(re.findall(r'height="([\d.]+)"', drawn)[0]))
    if simulated:
        bottom += _LABEL_HEIGHT
        style = f'font-family="{_FONT}" font-size="11" fill="{MUTED}" text-anchor="end"'
        parts.append(f'<text x="{width - 4}" y="{bottom - 4}" {style}>Simulated data</text>')
    size = f'width="{width}" height="{bottom}" viewBox="0 0 {width} {bottom}"'
    paper = '<rect width="100%" height="100%" fill="white"/>'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{paper}{"".join(parts)}</svg>'


def figure_pdf(figure: Figure, simulated: bool) -> bytes:
    return vl_convert.svg_to_pdf(figure_svg(figure, simulated))


def _panel_svg(panel: Subplot, width: int, prefix: str) -> str:
    spec = specification(panel.chart.drawn() if isinstance(panel.chart, HeatMap) else panel.chart)
    spec |= {"width": width, "padding": 4, "config": spec["config"] | {"font": _FONT}}
    spec["autosize"] = spec["autosize"] | {"resize": True}
    if panel.title:
        spec["title"] = {"text": panel.title, "anchor": "start", "fontSize": 13, "color": INK, "limit": width - 8}
    version = ".".join(alt.SCHEMA_VERSION.split(".")[:2])
    drawn = vl_convert.vegalite_to_svg(spec, vl_version=version, allowed_base_urls=[])
    # Each drawing may number its clips and gradients from the start.
    return re.sub(r'( id="|="url\(#)', rf"\g<1>{prefix}", drawn)
