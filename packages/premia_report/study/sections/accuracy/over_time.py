"""R² year by year and decade by decade."""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Figure, Heading, Paragraph, Subplot, Table
from premia_report.charts.heat_map import heat_map
from premia_report.columns import names, numbers, scores
from premia_report.formatting import decimal, decimals
from premia_report.study.content import ReportContent
from premia_report.study.sections.accuracy.pooled import R2_TITLE
from premia_schemas.result_tables import CONSTANT_MODEL


def over_time(study: ReportContent) -> Iterator[Block]:
    by_year, by_decade = study.tables["r2_by_year"], study.tables["r2_by_decade"]
    cells = by_year.select(
        row="model",
        column=pl.col("test_year").cast(pl.String),
        value="r2",
        label=pl.Series(decimals(by_year["r2"])),
    )
    years = cells["column"].unique().sort().to_list()
    limit = by_year["r2"].abs().quantile(0.9, "higher") or 1
    chart = heat_map(
        cells, study.models, years, titles=("Model", "Year", R2_TITLE), limit=limit, every_column_named=False
    )
    yield Heading("Over time")
    yield Paragraph(
        "A year's R² depends heavily on whether the market rose, which moves every model together. Compare a "
        f"model with {CONSTANT_MODEL} in the same year."
    )
    title = "R² by test year (%)"
    yield Figure(title, [Subplot(chart)], f"Colours are strongest at ±{decimal(limit)} and beyond.")
    columns = [numbers(model, by_year.filter(model=model).sort("test_year")["r2"]) for model in study.models]
    yield Table(title, [names("Year", years), *columns], for_reference=True)
    decades = by_decade["decade"].unique().sort()
    if len(decades) > 1:
        columns = [scores(f"{decade}s", by_decade.filter(decade=decade)["r2"]) for decade in decades]
        yield Table(
            "R² by decade (%)",
            [names("Model", study.models), *columns],
            "Only test years count, so the first and last decades may be short.",
        )
