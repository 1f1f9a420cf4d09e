"""The page that `premia run` writes."""

from premia_report.formatting import year_span
from premia_report.page import render_page
from premia_report.study.content import ReportContent
from premia_report.study.sections import SECTIONS


def render_report(study: ReportContent) -> str:
    sections = {title: list(section(study)) for title, section in SECTIONS.items()}
    subject = "stock return forecasts, out of sample"
    return render_page(
        study.name, _summary(study), sections, subject=subject, simulated=study.simulated, out_of_date=study.out_of_date
    )


def _summary(study: ReportContent) -> dict[str, str]:
    summary = {"Preset": study.preset}
    if years := study.tables["r2_by_year"]["test_year"].to_list():
        summary["Test years"] = year_span(min(years), max(years))
        summary["Models"] = f"{len(study.models) - 1} and the constant" if study.models[1:] else "the constant"
        summary["Stock-months scored"] = f"{study.r2.filter(group='all')['rows'][0]:,}"
    return summary
