"""Whether the long-short returns survive costs, harder rules and the known factors."""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Column, Heading, Paragraph, Sentences, Table
from premia_report.columns import names, numbers, scores
from premia_report.formatting import UNDEFINED, counted, listed, percent_with_t
from premia_report.study.content import ReportContent
from premia_report.study.sections.portfolios.tables import FACTOR_TITLES, by_weighting, cost_text, microcaps_text
from premia_schemas.records import PortfolioCounts, PortfolioRecord
from premia_schemas.result_tables import TABLES


def costs(study: ReportContent, summaries: dict[str, pl.DataFrame]) -> Iterator[Block]:
    yield Heading("After costs", "turnover, net returns and the break-even cost")
    yield Paragraph(
        "Turnover is what is bought and sold in a month, for a dollar long and a dollar short: replacing both "
        f"sides is 400%. Each trade is charged {cost_text(study)}. The break-even is the charge that would take "
        "the whole mean return."
    )
    yield Sentences(
        "caveats",
        [
            "One charge serves for all stocks and years. Small stocks and early years cost more to trade, and "
            "nothing is charged for borrowing shares to sell short. The strategies allow for more."
        ],
    )
    for weighting, part in summaries.items():
        columns = [
            names("Model", part["model"]),
            numbers("Turnover (%)", 100 * part["turnover"], 0),
            scores("Mean (%)", 100 * part["net_mean"]),
            numbers("t", part["net_t"]),
            scores("Sharpe", part["net_sharpe"]),
            scores("Break-even (bp)", part["break_even_bps"], 0),
        ]
        yield Table(f"{weighting}, after costs", columns)


def robustness(study: ReportContent) -> Iterator[Block]:
    record, small = study.record(PortfolioRecord), microcaps_text(study)
    counts, loss = record.counts, f"{-100 * record.delisting_return:g}%"
    checks = {
        "Before costs": ("all", "base", "sharpe"),
        "After costs": ("all", "base", "net_sharpe"),
        f"Without {small}": ("no_microcaps", "base", "sharpe"),
        "Without them, after costs": ("no_microcaps", "base", "net_sharpe"),
        "A month late": ("all", "late", "sharpe"),
        "Delisting stress": ("all", "delisting", "sharpe"),
    }
    stress = (
        f" In the delisting stress, those that never have a return again ({counted(counts.rows_never_back, 'stock')}) "
        f"lose {loss} instead, which is a gain when they are held short."
    )
    if record.caveats or not counts.rows_never_back:
        stress = ""
        del checks["Delisting stress"]
    yield Heading("Under harder rules", "without small stocks, a month late, and with delistings")
    yield Paragraph(
        f"{_microcap_rule(counts)} Trading a month late sorts on the month before's forecasts. A stock with no "
        f"return stays in its portfolio and earns no excess return: {counts.rows_without_return:,} of "
        f"{counted(counts.rows, 'stock-month')} are like that.{stress}"
    )
    yield Sentences("caveats", record.caveats)
    for weighting, part in by_weighting(study, "portfolio_summary").items():
        models = part.select("model").unique(maintain_order=True)
        columns = [
            scores(title, models.join(rows, "model", "left", maintain_order="left")[figure])
            for title, (universe, scenario, figure) in checks.items()
            if len(rows := part.filter(universe=universe, scenario=scenario))
        ]
        yield Table(f"{weighting} Sharpe ratios under harder rules", [names("Model", models["model"]), *columns])


def _microcap_rule(counts: PortfolioCounts) -> str:
    by_nyse, by_median = counts.months_with_nyse_cut, counts.months_with_median_cut
    if not by_nyse:
        if not by_median:
            return "Without market caps, microcaps cannot be told apart."
        return "No stock is known to be on the NYSE, so the smaller half of each month stands in for microcaps."
    rule = "Microcaps are the stocks below the NYSE's 20th size percentile"
    return (
        f"{rule}, or the smaller half in {counted(by_median, 'month')} with no NYSE stock." if by_median else f"{rule}."
    )


def alphas(study: ReportContent) -> Iterator[Block]:
    yield Heading("Factor alphas", "what the known factors leave unexplained")
    parts = by_weighting(study, "alphas", universe="all")
    if not parts and study.simulated:
        yield Paragraph("Alphas need French's factors, which a simulated market does not have.")
        return
    if not parts:
        too_few = "The factor file must hold the market factor for at least 24 of the test months, and does not."
        yield Paragraph(too_few if "alphas" in study.tables else f"Alphas need {TABLES['alphas'].needs}.")
        return
    yield Paragraph("An alpha is the mean long-short return, before costs, that the factors do not explain.")
    for weighting, part in parts.items():
        models, columns, months = part["model"].unique(maintain_order=True), [], []
        for name in part["factors"].unique(maintain_order=True):
            rows = part.filter(factors=name)
            found = {model: percent_with_t(alpha, t) for model, alpha, t in rows["model", "alpha", "t"].rows()}
            cells = [found.get(model, UNDEFINED) for model in models]
            columns.append(Column(FACTOR_TITLES.get(name, name), cells, "number"))
            months.append(max(rows["months"]))
        caption = f"Newey-West t in brackets. Months with the factors: {listed(sorted({str(n) for n in months}))}."
        if set(part["factors"]) < set(FACTOR_TITLES):
            caption += " French's five-factor and momentum files together give every column."
        yield Table(f"{weighting} alphas (% a month)", [names("Model", models), *columns], caption)
