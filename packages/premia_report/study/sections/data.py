"""What the models saw: the split, the fate of every input row, and the leak check."""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Column, Figure, Heading, Paragraph, Sentences, Subplot, Table
from premia_report.charts.bars import bars
from premia_report.charts.years import windows_by_year
from premia_report.columns import names, numbers
from premia_report.formatting import counted, decimal, percent, year_span
from premia_report.study.content import ReportContent

FEATURES_CHARTED = 12
# Each window's first year, and the first year after it.
WINDOWS = {
    "training": (pl.col("first_training_year"), pl.col("first_validation_year")),
    "validation": (pl.col("first_validation_year"), pl.col("test_year")),
    "test": (pl.col("test_year"), pl.col("test_year") + 1),
}


def data(study: ReportContent) -> Iterator[Block]:
    yield Sentences("caveats", study.panel.notes)
    yield from _accounting(study.tables["accounting"])
    yield from _split(study.tables["split"])
    yield from _leak_check(study.tables["leak_check"], study.leak_threshold)


def _split(split: pl.DataFrame) -> Iterator[Block]:
    if split.is_empty():
        return
    windows, columns = [], [names("Test year", split["test_year"])]
    for name, (start, end) in WINDOWS.items():
        window = split.select("test_year", window=pl.lit(name), start=start, end=end, rows=f"{name}_rows")
        years = list(map(year_span, window["start"], window["end"] - 1))
        windows.append(window.with_columns(years=pl.Series(years)))
        if name != "test":
            columns.append(Column(name.capitalize(), years, "number"))
        columns.append(numbers(f"{name.capitalize()} rows", window["rows"], 0))
    yield Heading("Split", "the years that each fit learnt from")
    yield Paragraph("One fit a test year. Nothing dated in or after that year is used to make it.")
    title = "Training, validation and test years"
    yield Figure(title, [Subplot(windows_by_year(pl.concat(windows, how="vertical_relaxed")))])
    yield Table(title, columns, for_reference=True)


def _accounting(accounting: pl.DataFrame) -> Iterator[Block]:
    labels, counts, shares, is_total = [], [], [], []
    for (name,), outcomes in accounting.group_by("input", maintain_order=True):
        total = sum(outcomes["rows"])
        for place, (label, rows) in enumerate([(name, total), *outcomes.select("outcome", "rows").rows()]):
            labels.append(label)
            counts.append(decimal(rows, 0))
            shares.append(percent(rows / total) if place and total else "")
            is_total.append(place == 0)
    yield Table(
        "What became of every input row",
        [
            Column("Input and outcome", labels, "text", is_total),
            Column("Rows", counts, "number", is_total),
            Column("Share", shares, "number"),
        ],
    )


def _leak_check(check: pl.DataFrame, threshold: float) -> Iterator[Block]:
    correlation = pl.col("rank_correlation")
    check = check.with_columns(correlation.fill_nan(None)).sort(
        correlation.abs(), descending=True, nulls_last=True, maintain_order=True
    )
    measured = check.drop_nulls("rank_correlation").select(name="feature", value=correlation)
    yield Heading("Leak check", "whether a feature knows its own month's return")
    if measured.is_empty():
        yield Sentences("caveats", ["No month had enough stocks for the leak check, so it shows nothing."])
        return
    feature, strongest = measured.row(0)
    verdict = "inside the limit" if abs(strongest) <= threshold else "over the limit, yet within what chance allows"
    yield Paragraph(
        "A feature that secretly holds its own month's return is strongly correlated with it. A run stops "
        f"when a mean monthly rank correlation is clearly beyond ±{threshold:g}. The strongest here is that "
        f"of {feature}, {decimal(strongest, 3)}: {verdict}. Passing rules out only gross leaks."
    )
    shown, reach = measured.head(FEATURES_CHARTED), 1.1 * max(threshold, abs(strongest))
    chart = bars(shown, "Rank correlation", (-reach, reach), places=3, marks=[-threshold, threshold])
    title = "Features against their own month's return"
    caption = f"The strongest {shown.height} of {counted(measured.height, 'feature')}. Dashes mark the limit."
    yield Figure(title, [Subplot(chart)], caption)
    columns = [
        numbers("Months", check["months"], 0),
        numbers("Rank correlation", check["rank_correlation"], 3),
    ]
    yield Table(title, [Column("Feature", check["feature"].to_list(), "text"), *columns], for_reference=True)
