"""Lays the sections out as one HTML page, with its styles and scripts inside it."""

from functools import cache

import altair as alt
import jinja2
import vl_convert

from premia_report.charts.style import FONT, specification
from premia_report.content import ReportContent
from premia_report.sections import SECTIONS
from premia_report.wording import counted, year_span

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("premia_report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["specification"] = specification
_TEMPLATES.filters["counted"] = counted


def render_report(study: ReportContent) -> str:
    """The whole page. It asks nothing of the network, and the same study always gives the same text."""
    sections = {title: blocks for title, section in SECTIONS.items() if (blocks := list(section(study)))}
    return _TEMPLATES.get_template("page.html").render(
        study=study, facts=_facts(study), sections=sections, vega=_vega_bundle(), font=FONT
    )


def _facts(study: ReportContent) -> dict[str, str]:
    facts = {"Preset": study.preset}
    if years := study.tables["r2_by_year"]["test_year"].to_list():
        facts["Test years"] = year_span(min(years), max(years))
        facts["Models"] = str(len(study.models))
        facts["Stock-months scored"] = f"{study.honest_r2.filter(group='all')['rows'][0]:,}"
    return facts


@cache
def _vega_bundle() -> str:
    major, minor, _ = alt.SCHEMA_VERSION.split(".")
    return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;", vl_version=f"{major}.{minor}")
