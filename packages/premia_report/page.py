"""Lays blocks out as one HTML page, with its styles and scripts inside it."""

from collections.abc import Mapping, Sequence
from functools import cache

import altair as alt
import jinja2
import vl_convert

from premia_report.blocks import Block, Heading
from premia_report.charts.heat_map import HeatMap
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
_TEMPLATES.filters["anchor"] = lambda title: "-".join(title.lower().split())
_TEMPLATES.tests["heat_map"] = lambda chart: isinstance(chart, HeatMap)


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

    It shows one section at a time, and leaves out any without blocks. `summary` and `subject` stand by the title.
    """
    return _TEMPLATES.get_template("page.html").render(
        page_title=title,
        subject=subject,
        simulated=simulated,
        out_of_date=out_of_date,
        summary=summary,
        sections={name: _parts(blocks) for name, blocks in sections.items() if blocks},
        vega=_vega_bundle(),
        font=FONT,
    )


def _parts(blocks: Sequence[Block]) -> list[tuple[Heading | None, list[Block]]]:
    """The blocks before any heading, and then each heading with those that it folds away."""
    parts: list[tuple[Heading | None, list[Block]]] = [(None, [])]
    for block in blocks:
        if isinstance(block, Heading):
            parts.append((block, []))
        else:
            parts[-1][1].append(block)
    return parts


@cache
def _vega_bundle() -> str:
    major, minor, _ = alt.SCHEMA_VERSION.split(".")
    return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;", vl_version=f"{major}.{minor}")
