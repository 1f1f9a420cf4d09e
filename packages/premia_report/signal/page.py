"""The sections of a signal's page."""

from collections.abc import Iterable, Iterator, Mapping

import polars as pl

from premia_report.blocks import Block, Column, Figure, KeyFigure, Paragraph, Sentences, Subplot, Table, Verdict
from premia_report.charts.bars import axis_limits, bars
from premia_report.charts.growth import running_totals
from premia_report.charts.signals import among_placebos, monthly_with_mean
from premia_report.charts.style import BLUE, ORANGE
from premia_report.columns import names, numbers, p_values
from premia_report.folders import Page
from premia_report.formatting import counted, decimal, percent, percent_with_t, year_span
from premia_report.signal.verdict import verdict_sentences
from premia_schemas.result_tables.signal import LINEAR_FORECAST, SignalRecord

Tables = Mapping[str, pl.DataFrame]
_CONTROLS = {
    "none": "none",
    "closest_and_curves": "the closest, with curves",
    "all": "all the others",
    "all_and_curves": "all the others, with curves",
}
_SORTS = {"deciles": "Deciles", "quintiles": "Quintiles", "nyse_deciles": "NYSE deciles"}


def signal_page(record: SignalRecord, tables: Tables) -> Page:
    years = tables["coverage"].filter(pl.col("stocks") > 0)
    summary = {
        "Meaning": record.meaning,
        "Years": year_span(years["year"][0], years["year"][-1]),
        "Stocks a month": f"{years['stocks'].to_numpy().mean():,.0f}",
        "Other features": str(record.other_features),
    }
    sections: dict[str, Iterable[Block]] = {
        "Verdict": _verdict(record, tables),
        "Coverage": [_coverage(tables["coverage"])],
        "Rank correlation": _rank_correlation(tables),
        "Sorts": _sorts(tables),
        "Costs and alphas": _trading(record, tables),
        "Fama-MacBeth": _regressions(record, tables),
        "Spanning": _spanning(tables),
        "Gain to a forecast": _gain(record, tables),
    }
    blocks = {title: list(section) for title, section in sections.items()}
    return Page(record.name, "does this signal add anything?", summary, blocks, record.simulated)


def _verdict(record: SignalRecord, tables: Tables) -> Iterator[Block]:
    opening, *grounds = verdict_sentences(record, tables)
    t = dict(tables["slopes"].select("controls", "t").rows())
    figures = [KeyFigure("t, alone", decimal(t["none"]), "Fama-MacBeth")]
    if record.other_features:
        figures.append(KeyFigure("t, with controls", decimal(t[record.controls]), _CONTROLS[record.controls]))
    for line in tables["gain"].head(1).iter_rows(named=True):
        figures.append(KeyFigure("t, out of sample", decimal(line["t"]), f"the gain to {line['model']}"))
    deciles = {"sort": "deciles", "universe": "all"}
    for line in tables["portfolio_summary"].filter(**deciles).remove(weighting="capped").tail(1).iter_rows(named=True):
        note = f"{line['weighting']} weights, t {decimal(line['net_t'])}"
        figures.append(KeyFigure("Monthly return after costs", percent(line["net_mean"], 2), note))
    yield Verdict(opening, figures=figures)
    if len(months := tables["long_short"].filter(**deciles).remove(weighting="capped")):
        lines = months.select("month", name=pl.col("weighting") + " weights", value=100 * pl.col("spread"))
        colours = dict(zip(lines["name"].unique(maintain_order=True), (BLUE, ORANGE), strict=False))
        chart = running_totals(lines, colours, "Sum of returns, %")
        yield Figure("The highest decile less the lowest, before costs", [Subplot(chart)])
    yield Sentences("findings", grounds)
    yield Sentences("caveats", record.notes)


def _with_t(title: str, returns: pl.Series, statistics: pl.Series) -> Column:
    return Column(title, list(map(percent_with_t, returns, statistics)), "number")


def _coverage(years: pl.DataFrame) -> Table:
    shares = {"Share of stocks": years["share"], "Share of market cap": years["cap_share"]}
    columns = [Column(title, list(map(percent, share)), "number") for title, share in shares.items() if share.count()]
    stocks = numbers("Stocks with a value", years["stocks"], 0)
    return Table("Coverage by year", [names("Year", years["year"]), stocks, *columns], "In the year's average month.")


def _rank_correlation(tables: Tables) -> Iterator[Block]:
    months, decay = tables["rank_correlation"], tables["decay"]
    if months.is_empty():
        return
    chart = monthly_with_mean(months.rename({"rank_correlation": "value"}), "Rank correlation")
    caption = "Spearman's, among the stocks that have a value. The line is the mean of the last twelve months."
    yield Figure("Rank correlation with each month's returns", [Subplot(chart)], caption)
    yield Table(
        "Decay by horizon",
        [
            names("Months", decay["horizon"]),
            numbers("Whole span", decay["rank_correlation"], 3),
            numbers("t", decay["t"]),
            numbers("Its last month", decay["last_month"], 3),
            numbers("t", decay["last_month_t"]),
            numbers("Autocorrelation", decay["autocorrelation"]),
            numbers("A placebo's", decay["placebo_autocorrelation"]),
        ],
        "The mean rank correlation with the return compounded over the span, and with that of its last month alone. "
        "The t allows for the spans' overlap. Autocorrelation is the signal's with itself that many months later.",
    )


def _sorts(tables: Tables) -> Iterator[Block]:
    if (sorts := tables["sorts"]).is_empty():
        yield Paragraph("No month has enough stocks with differing values to sort.")
        return
    summary = tables["portfolio_summary"].filter(universe="all")
    deciles = sorts.filter(sort="deciles").select(
        "weighting", name=pl.col("portfolio").cast(str), value=100 * pl.col("mean")
    )
    panels = [
        Subplot(bars(rows, "% a month", axis_limits(deciles["value"])), f"{str(weighting).capitalize()} weights")
        for (weighting,), rows in deciles.group_by("weighting", maintain_order=True)
    ]
    if panels:
        yield Figure("Mean excess return by decile", panels, "Decile 1 has the lowest values.")
    for (sort,), rows in sorts.group_by("sort", maintain_order=True):
        columns = [names("Portfolio", [*rows["portfolio"].unique(maintain_order=True), "High less low"])]
        for (weighting,), part in rows.group_by("weighting", maintain_order=True):
            both = pl.concat([part["mean", "t"], summary.filter(weighting=weighting, sort=sort)["mean", "t"]])
            columns.append(_with_t(f"{str(weighting).capitalize()} weights", both["mean"], both["t"]))
        caption = "Mean excess returns in percent a month, with Newey-West t in brackets."
        yield Table(_SORTS[sort], columns, caption)
    if (sizes := tables["size_sorts"]).is_empty():
        yield Paragraph("Sorts within size groups need market caps, and fifteen stocks a month.")
        return
    yield Table(
        "Quintiles within size groups",
        [
            names("Weights", sizes["weighting"]),
            names("Size", sizes["size"]),
            *(numbers(number, 100 * sizes[number]) for number in "12345"),
            _with_t("High less low", sizes["spread"], sizes["t"]),
        ],
        "Each month the stocks are split into thirds by market cap, and then sorted within each. Percent a month.",
    )


def _trading(record: SignalRecord, tables: Tables) -> Iterator[Block]:
    if (summary := tables["portfolio_summary"]).is_empty():
        return
    yield Table(
        "High less low, before and after costs",
        [
            names("Weights", summary["weighting"]),
            names("Sort", summary["sort"].replace_strict(_SORTS)),
            names("Stocks", summary["universe"].str.replace("_", " ")),
            _with_t("Gross", summary["mean"], summary["t"]),
            numbers("Sharpe", summary["sharpe"]),
            numbers("Turnover, %", 100 * summary["turnover"], 0),
            _with_t("Net", summary["net_mean"], summary["net_t"]),
            numbers("Net Sharpe", summary["net_sharpe"]),
            numbers("Break-even, bp", summary["break_even_bps"], 0),
        ],
        f"Percent a month, with t in brackets. Net figures buy the {'high' if record.direction > 0 else 'low'} end, "
        f"which hindsight chose, and pay {record.cost_bps:g} basis points of all that is traded.",
    )
    if len(halves := tables["subperiods"]):
        columns = [names("Weights", halves["weighting"]), names("Months", halves["period"])]
        columns.append(_with_t("High less low", halves["mean"], halves["t"]))
        yield Table("Deciles in each half of the sample", columns, "Percent a month, before costs.")
    if len(alphas := tables["alphas"]):
        caption = "The own market is all the panel's stocks, weighted by market cap if it has them."
        yield _alphas("Factor alphas of high less low", "Factors", alphas, caption)


def _alphas(title: str, regressors: str, alphas: pl.DataFrame, caption: str) -> Table:
    columns = [
        names("Weights", alphas["weighting"]),
        names(regressors, alphas["factors"]),
        _with_t("Alpha", alphas["alpha"], alphas["t"]),
        numbers("R², %", alphas["r2"], 1),
        numbers("Months", alphas["months"], 0),
    ]
    return Table(title, columns, f"Deciles before costs, in percent a month, with t in brackets. {caption}")


def _slope_columns(slopes: pl.DataFrame) -> list[Column]:
    slope = numbers("Slope, %", 100 * slopes["slope"], 3)
    return [slope, numbers("t", slopes["t"]), p_values("p", slopes["p"]), numbers("Months", slopes["months"], 0)]


def _regressions(record: SignalRecord, tables: Tables) -> Iterator[Block]:
    slopes = tables["slopes"] if record.other_features else tables["slopes"].head(1)
    yield Table(
        f"The slope of returns on {record.name}",
        [names("Controls", slopes["controls"].replace_strict(_CONTROLS)), *_slope_columns(slopes)],
        "Features are scaled from −1 to 1, and a missing value is 0. A curve is the signal's own mean along one of the "
        "closest features, so that a copy gets no credit for a bend in the original's returns.",
    )
    if record.other_features:
        alone, together = (tables["fama_macbeth"].filter(controls=controls) for controls in ("none", "all"))
        yield Table(
            "Every feature's slope",
            [
                Column("Feature", alone["feature"].to_list(), bold=(alone["feature"] == record.name).to_list()),
                _with_t("Alone", alone["slope"], alone["t"]),
                _with_t("All together", together["slope"], together["t"]),
            ],
            "In percent, with Newey-West t in brackets.",
        )


def _spanning(tables: Tables) -> Iterator[Block]:
    if (closest := tables["closest"]).is_empty():
        return
    yield Table(
        "The closest features",
        [
            names("Feature", closest["feature"]),
            numbers("Correlation", closest["correlation"]),
            *_slope_columns(closest),
        ],
        "Correlations are within the month. The slope is the signal's, with that one feature held fixed.",
    )
    if len(spanning := tables["spanning"]):
        caption = "The regressors are those features' own decile spreads."
        yield _alphas("Alphas over the closest features' portfolios", "Over", spanning, caption)


def _gain(record: SignalRecord, tables: Tables) -> Iterator[Block]:
    if (gain := tables["gain"]).is_empty():
        return
    yield Paragraph(
        "Each forecast is walked forward without the signal, with it, and with placebos in its place. In a placebo "
        "each stock takes another stock's history of the signal. That keeps its values and its persistence, and "
        "breaks its link with returns."
    )
    yield Table(
        "Out-of-sample R² within the month",
        [
            names("Forecast", gain["model"]),
            numbers("Without, %", gain["r2_without"], 3),
            numbers("With, %", gain["r2_with"], 3),
            numbers("With a placebo, %", gain["r2_placebos"], 3),
            numbers("Placebos", gain["placebos"], 0),
            numbers("t", gain["t"]),
            p_values("p", gain["p"]),
        ],
        "For least squares, t is Clark and West's and p is its rank among the placebos'. For a refitted model, t is "
        "that of the monthly rank correlation less the placebos' mean, and p is one-sided.",
    )
    is_linear = pl.col("model") == LINEAR_FORECAST
    linear = tables["forecasts"].filter(is_linear).drop_nulls("t")
    if "with" in linear["version"] and len(linear) > 1:
        chart = among_placebos(linear["t"][1:], linear["t"][0], record.name, "Clark-West t")
        yield Figure(f"The gain to least squares, among {counted(len(linear) - 1, 'placebo')}", [Subplot(chart)])
    if len(refits := tables["forecasts"].remove(is_linear)):
        yield Table(
            f"Each refit of {refits['model'][0]}",
            [
                names("Version", refits["version"]),
                numbers("R² within the month, %", refits["r2"], 3),
                numbers("Rank correlation", refits["rank_correlation"], 4),
                numbers("Sharpe ratio", refits["sharpe"]),
            ],
            "The Sharpe ratio is that of equal-weighted deciles. The placebos differ only by chance, and so show how "
            "much any change moves these figures.",
        )
