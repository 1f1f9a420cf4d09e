"""R² pooled over all the test years, cut several ways, and rank correlation."""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Column, Figure, Heading, Paragraph, Sentences, Subplot, Table
from premia_report.charts.bars import axis_limits, bars, cut_note
from premia_report.columns import names, numbers, scores
from premia_report.formatting import listed, percent, span
from premia_report.study.content import ReportContent
from premia_schemas.result_tables import CONSTANT_MODEL, LARGEST_ROWS, TABLES

GROUP_TITLES = {"all": "All stocks", "top": "Largest", "bottom": "Smallest"}
R2_TITLE = "R² (%)"


def _groups(r2: pl.DataFrame) -> dict[str, pl.DataFrame]:
    return {title: part for group, title in GROUP_TITLES.items() if len(part := r2.filter(group=group))}


def _r2_table(title: str, r2: pl.DataFrame, unit: str) -> Table:
    groups = _groups(r2)
    sizes = listed([f"{part['rows'][0]:,} ({group.lower()})" for group, part in groups.items()])
    columns = [scores(group, part["r2"]) for group, part in groups.items()]
    return Table(title, [names("Model", r2.filter(group="all")["model"]), *columns], f"{unit}: {sizes}.")


def by_group(r2: pl.DataFrame) -> Iterator[Block]:
    groups, limits = _groups(r2), axis_limits(r2["r2"])
    panels = [
        Subplot(bars(part.select(name="model", value="r2"), R2_TITLE, limits, muted=CONSTANT_MODEL), group)
        for group, part in groups.items()
    ]
    if len(groups) > 1:
        caption = (
            "The largest and the smallest are each a third of the month's stocks, and at most 1,000, by "
            "market cap at the end of the month before."
        )
    else:
        caption = (
            "There are no size groups: they need the market caps of at least three stocks in a month, and "
            "this data does not give them."
        )
    title = f"Out-of-sample R² of {r2['horizon'][0]} returns (%)"
    yield Figure(title, panels, caption + cut_note(r2["r2"]))
    yield _r2_table(title, r2, "Stock-months scored")


def over_the_constant(table: pl.DataFrame) -> Iterator[Block]:
    table = table.filter(pl.col("model") != CONSTANT_MODEL)
    extent = pl.concat([table["r2"], table["low"], table["high"]])
    yield Heading("Over the constant")
    yield Paragraph(
        "The share of the constant's squared errors that each model removes. Intervals come from resampling "
        "blocks of months. Each stands alone, with no allowance for how many models were tried."
    )
    caption = "Lines are 95% intervals." if table["low"].count() else "Too few test months for an interval."
    chart = bars(table.select("low", "high", name="model", value="r2"), R2_TITLE, axis_limits(extent))
    title = "R² over the constant (%)"
    yield Figure(title, [Subplot(chart)], caption + cut_note(extent), half_width=True)
    intervals = Column("95% interval", list(map(span, table["low"], table["high"])), "number")
    yield Table(title, [names("Model", table["model"]), scores("R²", table["r2"]), intervals], half_width=True)


def within_the_month(table: pl.DataFrame) -> Iterator[Block]:
    table = table.filter(pl.col("model") != CONSTANT_MODEL)
    if table.is_empty():
        return
    yield Heading("Within the month")
    yield Paragraph(
        "With each month's mean taken out of both returns and forecasts, a model gets no credit for the market's "
        "level. The slope of returns on forecasts, averaged over months, is 1 if they are of the right size, and "
        "under 1 if they are too bold."
    )
    columns = [
        scores("R² (%)", table["r2"]),
        numbers("Slope", table["slope"]),
        numbers("Standard error", table["slope_se"]),
    ]
    yield Table(TABLES["r2_within"].title, [names("Model", table["model"]), *columns])


def extreme_returns(study: ReportContent) -> Iterator[Block]:
    without, ranks = study.tables["r2_without_largest"], study.tables["rank_correlation"]
    yield Heading("Without the pull of extreme returns")
    yield Paragraph(
        "Squared errors let a few huge returns decide the result. One check leaves those rows out. The other "
        "asks only whether each month's stocks were put in the right order."
    )
    yield Table(
        f"R² without the {LARGEST_ROWS} largest returns (%)",
        [
            names("Model", without["model"]),
            scores("With", study.r2.filter(group="all")["r2"]),
            scores("Without", without["r2"]),
        ],
        f"Those rows' share of all squared returns: {percent(without['largest_share'][0])}.",
        half_width=True,
    )
    yield Table(
        "Rank correlation with returns",
        [
            names("Model", ranks["model"]),
            scores("Monthly mean", ranks["rank_correlation"], 3),
            *([numbers("t", ranks["t"])] if "t" in ranks else []),
            numbers("Months", ranks["months"], 0),
        ],
        "A month in which every stock gets the same forecast has no order, and counts as 0.",
        half_width=True,
    )


def compounded(r2: pl.DataFrame) -> Iterator[Block]:
    if r2.is_empty():
        return
    yield Heading("Compounded over the year")
    yield Sentences(
        "warning",
        [
            "This figure leaks, and is here only for comparison with the thesis. It compounds each stock's "
            "monthly forecasts over a year and scores them against its return for that year. But each "
            "forecast after January's was made knowing the year's earlier returns, so echoing last month's "
            "return scores well even on pure noise. It is no evidence of skill."
        ],
    )
    yield _r2_table("R² of compounded forecasts (%), which leaks", r2, "Stock-years scored")
