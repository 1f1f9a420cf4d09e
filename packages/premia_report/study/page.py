"""The page that `premia run` writes: its sections in order, and the short ones themselves."""

import re
from collections.abc import Callable, Iterator

from premia_report.blocks import Block, Column, Listing, Paragraph, Table
from premia_report.columns import names, numbers
from premia_report.formatting import UNDEFINED, year_span
from premia_report.page import render_page
from premia_report.study.content import ReportContent
from premia_report.study.sections.accuracy import accuracy
from premia_report.study.sections.clusters import clusters
from premia_report.study.sections.comparisons import comparisons
from premia_report.study.sections.complexity import complexity
from premia_report.study.sections.data import data
from premia_report.study.sections.ensembles import ensembles
from premia_report.study.sections.explanations import explanations
from premia_report.study.sections.factor_models import factor_models
from premia_report.study.sections.findings import findings
from premia_report.study.sections.portfolios import portfolios
from premia_report.study.sections.published import published
from premia_report.study.sections.ranking import ranking
from premia_report.study.sections.strategies import strategies

TO_THE_SECOND = len("2000-01-01 00:00:00")


def render_report(study: ReportContent) -> str:
    sections = {title: list(section(study)) for title, section in SECTIONS.items()}
    subject = "stock return forecasts, out of sample"
    return render_page(
        study.name, _summary(study), sections, subject=subject, simulated=study.simulated, out_of_date=study.out_of_date
    )


def _summary(study: ReportContent) -> dict[str, str]:
    if not (years := study.tables["r2_by_year"]["test_year"].to_list()):
        return {"Preset": study.preset}
    return {
        "Test years": year_span(min(years), max(years)),
        "Stock-months": f"{study.r2.filter(group='all')['rows'][0]:,}",
        "Models": f"{len(study.models) - 1} and the constant" if study.models[1:] else "the constant",
        "Preset": study.preset,
    }


def models(study: ReportContent) -> Iterator[Block]:
    if described := [model for model in study.models if model in study.descriptions]:
        descriptions = Column("What it is", [study.descriptions[model] for model in described], "text")
        yield Table("The models", [names("Model", described), descriptions])
    for part in (complexity, ensembles, factor_models):
        yield from part(study)


def provenance(study: ReportContent) -> Iterator[Block]:
    inputs, fits = study.tables["inputs"], study.tables["fits"]
    yield Paragraph("The files, settings and software that these results came from.")
    yield Table(
        "Input files",
        [
            Column("Input (layout)", [f"{row['input']} ({row['layout']})" for row in inputs.to_dicts()], "text"),
            Column("XXH3-128 hash", inputs["hash"].fill_null(UNDEFINED).to_list(), "code"),
        ],
    )
    yield Table(
        "Software",
        [names("Package", study.versions), names("Version", study.versions.values())],
        for_reference=True,
    )
    yield Table(
        "Fits",
        [
            names("Model", fits["model"]),
            names("Year", fits["test_year"]),
            names("Fitted at", (str(moment)[:TO_THE_SECOND].replace("T", " ") for moment in fits["fitted_at"])),
            numbers("Seconds", fits["seconds"], 1),
            Column("Fingerprint", fits["fingerprint"].fill_null(UNDEFINED).to_list(), "code"),
        ],
        for_reference=True,
    )
    # The comments that explain each setting would fill pages.
    yield Listing("Settings", re.sub(r"(?m)^#.*\n", "", study.settings_text).strip())


SECTIONS: dict[str, Callable[[ReportContent], Iterator[Block]]] = {
    "Findings": findings,
    "Ranking": ranking,
    "Portfolios": portfolios,
    "Strategies": strategies,
    "Accuracy": accuracy,
    "Comparisons": comparisons,
    "Published": published,
    "Explanations": explanations,
    "Clusters": clusters,
    "Models": models,
    "Data": data,
    "Provenance": provenance,
}
