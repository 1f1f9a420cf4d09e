"""What it takes to get these results again."""

from collections.abc import Iterator

from premia_report.blocks import Block, Column, Listing, Paragraph, Table
from premia_report.columns import names, numbers
from premia_report.formatting import UNDEFINED
from premia_report.study.content import ReportContent

TO_THE_SECOND = len("2000-01-01 00:00:00")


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
    yield Listing("Settings", study.settings_text)
