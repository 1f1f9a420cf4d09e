"""Lays blocks out as one HTML page, with its styles and scripts inside it."""

from collections.abc import Mapping, Sequence
from functools import cache

import altair as alt
import jinja2
import vl_convert

from premia_report.blocks import Block
from premia_report.charts.style import FONT, specification
from premia_report.formatting import counted

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("premia_report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"sort_keys": True, "separators": (",", ":")}
_TEMPLATES.filters["specification"] = specification
_TEMPLATES.filters["counted"] = counted


def render_page(
    title: str,
    summary: Mapping[str, str],
    sections: Mapping[str, Sequence[Block]],
    *,
    subject: str = "",
    simulated: bool = False,
    out_of_date: str = "",
) -> str:
    """A whole page. It asks nothing of the network, and the same blocks always give the same text.

    `summary` stands under the title and `subject` above it. A section without blocks is left out.
    """
    return _TEMPLATES.get_template("page.html").render(
        page_title=title,
        subject=subject,
        simulated=simulated,
        out_of_date=out_of_date,
        summary=summary,
        sections={name: blocks for name, blocks in sections.items() if blocks},
        vega=_vega_bundle(),
        font=FONT,
    )


@cache
def _vega_bundle() -> str:
    major, minor, _ = alt.SCHEMA_VERSION.split(".")
    return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;", vl_version=f"{major}.{minor}")
