"""How large a model the validation years chose, year by year."""

import json
from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Column, Figure, Heading, Paragraph, Subplot, Table
from premia_report.charts.years import counts_by_year
from premia_report.columns import names, numbers
from premia_report.study.content import ReportContent

# The settings that measure a model's size. A list, such as a network's widths, is added up.
MEASURES = {
    "components": "components",
    "factors": "factors",
    "slopes": "non-zero slopes",
    "depth": "tree depth",
    "features_per_split": "features per split",
    "trees": "trees",
    "widths": "hidden units",
    "epochs": "epochs",
}


def complexity(study: ReportContent) -> Iterator[Block]:
    fits = study.tables["fits"].filter(pl.col("settings") != "{}")
    if fits.is_empty():
        return
    yield Heading("Complexity", "the settings chosen for each test year")
    of_mix = " mix tunes nothing: its settings are its learners' weights." if "mix" in fits["model"] else ""
    yield Paragraph(
        "Each test year gets its own fit, with the settings that did best on the validation years before it. "
        f"Where it is as small as can be, such as no components, those years showed little to learn.{of_mix}"
    )
    if panels := list(_panels(fits)):
        yield Figure("Chosen complexity by test year", panels)
    yield Table(
        "Chosen settings of every fit",
        [
            names("Model", fits["model"]),
            names("Year", fits["test_year"]),
            numbers("Validation MSE", fits["validation_mse"], 6),
            Column("Settings", [_described(settings) for settings in fits["settings"]], "text"),
        ],
        for_reference=True,
    )


def _panels(fits: pl.DataFrame) -> Iterator[Subplot]:
    for (model,), years in fits.group_by("model", maintain_order=True):
        chosen = {year: json.loads(text) for year, text in years.select("test_year", "settings").rows()}
        for key, measure in MEASURES.items():
            totals = ((year, _total(settings[key])) for year, settings in chosen.items() if key in settings)
            # Only a count is a size. The stack's "slopes" are the slopes themselves.
            if sizes := [(year, total) for year, total in totals if isinstance(total, int)]:
                rows = pl.DataFrame(sizes, schema=["test_year", "value"], orient="row")
                yield Subplot(counts_by_year(rows, measure), f"{model}: {measure}")


def _total(size: float | list[float]) -> float:
    return sum(size) if isinstance(size, list) else size


def _described(settings: str) -> str:
    values = json.loads(settings, parse_float=lambda text: float(f"{float(text):.3g}"))
    return ", ".join(f"{key} {value}" for key, value in values.items())
