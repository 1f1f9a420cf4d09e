"""How accurate the forecasts are, out of sample: pooled, over time, and without extreme returns."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from premia_report.blocks import Block, Column, Figure, Heading, Paragraph, Sentences, Subplot, Table
from premia_report.charts.bars import axis_limits, bars, cut_note
from premia_report.charts.heat_map import HeatMap
from premia_report.columns import names, numbers, scores
from premia_report.formatting import counted, decimal, listed, p_value, percent, span
from premia_report.study.content import ReportContent
from premia_report.study.sections.diebold_mariano import SIGNIFICANCE, both_ways
from premia_schemas.result_tables import CONSTANT_MODEL, LARGEST_ROWS, TABLES

GROUP_TITLES = {"all": "All stocks", "top": "Largest", "bottom": "Smallest"}
R2_TITLE = "R² (%)"
_SMALLEST_LEAD = 1e-4
"""A model that fell back on the constant can be ahead of it by rounding alone."""
_MONTHS_TO_TRUST = 36
_NOTABLE_SHARE = 0.1


def accuracy(study: ReportContent) -> Iterator[Block]:
    yield Paragraph(
        "R² is the share of squared excess returns that the forecasts account for, pooled over every test "
        f"row. A forecast of zero scores 0. The constant forecast, {CONSTANT_MODEL}, often scores more just "
        "because stocks rise on average, so it is the one to beat."
    )
    yield Sentences("caveats", study.accuracy_notes)
    if not study.models:
        yield Paragraph("Accuracy needs test rows with a return, and this study has none yet.")
        return
    yield from by_group(study.r2)
    if len(study.models) > 1:
        yield from over_the_constant(study.tables["r2_over_mean"])
    if "r2_within" in study.tables:
        yield from within_the_month(study.tables["r2_within"])
    yield from over_time(study)
    yield from extreme_returns(study)
    yield from compounded(study.tables.get("r2_compounded", study.tables["r2"].filter(horizon="compounded")))


def rank_correlation(study: ReportContent) -> tuple[float | None, float | None]:
    """The lead model's, and its t, which results stored by 0.1.0 lack."""
    row = study.tables["rank_correlation"].filter(model=study.lead).row(0, named=True)
    return row["rank_correlation"], row.get("t")


def accuracy_findings(study: ReportContent) -> Iterator[str]:
    lead, r2 = study.lead, dict(study.r2.filter(group="all").select("model", "r2").rows())
    is_ahead = r2[lead] - r2[CONSTANT_MODEL] > _SMALLEST_LEAD
    yield (
        f"{lead} has an out-of-sample R² of {decimal(r2[lead])}%, {'against' if is_ahead else 'no better than the'} "
        f"{decimal(r2[CONSTANT_MODEL])}% {'for' if is_ahead else 'of'} the constant forecast, {CONSTANT_MODEL}. "
        f"{_significance(study, is_ahead)}"
    )
    if "r2_within" in study.tables and (within := study.tables["r2_within"].filter(model=lead)["r2"].item()):
        yield f"Within the month, with no credit or blame for the market's level, its R² is {decimal(within)}%."
    groups = dict(study.r2.filter(model=lead).select("group", "r2").drop_nulls().rows())
    if {"top", "bottom"} <= groups.keys():
        yield (
            f"By size, its R² is {decimal(groups['top'])}% among the largest stocks and {decimal(groups['bottom'])}% "
            "among the smallest."
        )
    without, share = study.tables["r2_without_largest"].filter(model=lead).select("r2", "largest_share").row(0)
    if without is not None and share >= _NOTABLE_SHARE:
        yield (
            f"Just {LARGEST_ROWS} rows hold {percent(share)} of all squared returns. Without them the R² of "
            f"{lead} is {decimal(without)}%."
        )


def _significance(study: ReportContent, is_ahead: bool) -> str:
    test = both_ways(study.tables["dm"]).filter(model_a=CONSTANT_MODEL, model_b=study.lead).row(0, named=True)
    statistic, months = test["statistic"], counted(test["months"], "month")
    if study.is_short:
        return f"Whether they really differ cannot be told from {months}."
    if statistic is None:
        return "Their errors differ too little to be tested."
    evidence = f"(Diebold-Mariano {decimal(statistic)}; Holm-adjusted p-value {p_value(test['p_holm'])})"
    if test["significant"]:
        # Pooled R² weighs rows equally and the test weighs months equally, so their signs can differ.
        opening = "Month by month," if is_ahead == (statistic > 0) else "Yet with months weighed equally,"
        verdict = f"{opening} it is significantly {'more' if statistic > 0 else 'less'} accurate {evidence}."
    else:
        verdict = f"The gap is not significant at {SIGNIFICANCE:.0%} {evidence}."
        if test["significant_alone"]:
            verdict += " It would be, had no other pair of models been compared."
    if test["months"] < _MONTHS_TO_TRUST:
        verdict += f" The test rests on only {months}, too few to trust its p-value."
    return verdict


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
    yield replace(_r2_table(title, r2, "Stock-months scored"), for_reference=True)


def over_the_constant(table: pl.DataFrame) -> Iterator[Block]:
    table = table.filter(pl.col("model") != CONSTANT_MODEL)
    extent = pl.concat([table["r2"], table["low"], table["high"]])
    yield Heading("Over the constant", "with 95% intervals")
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
    yield Heading("Within the month", "without the market's level")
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
    yield Heading("Without the pull of extreme returns", "rank correlations, and R² without outliers")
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
    yield Heading("Compounded over the year", "the thesis's figure, which leaks")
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


def over_time(study: ReportContent) -> Iterator[Block]:
    by_year, by_decade = study.tables["r2_by_year"], study.tables["r2_by_decade"]
    cells = by_year.sort("test_year", maintain_order=True).select(row="model", column="test_year", value="r2")
    limit = by_year["r2"].abs().quantile(0.9, "higher") or 1
    chart = HeatMap(cells, study.models, "Model", limit)
    yield Heading("Over time", "year by year")
    yield Paragraph(
        "A year's R² depends heavily on whether the market rose, which moves every model together. Compare a "
        f"model with {CONSTANT_MODEL} in the same year."
    )
    title = "R² by test year (%)"
    yield Figure(title, [Subplot(chart)], f"Colours are strongest at ±{decimal(limit)} and beyond.")
    columns = [numbers(model, by_year.filter(model=model).sort("test_year")["r2"]) for model in study.models]
    yield Table(title, [names("Year", chart.columns), *columns], for_reference=True)
    decades = by_decade["decade"].unique().sort()
    if len(decades) > 1:
        columns = [scores(f"{decade}s", by_decade.filter(decade=decade)["r2"]) for decade in decades]
        yield Table(
            "R² by decade (%)",
            [names("Model", study.models), *columns],
            "Only test years count, so the first and last decades may be short.",
        )
