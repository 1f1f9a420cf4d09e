"""The newest month's ranking of the stocks, and what drives each forecast."""

from collections import defaultdict
from collections.abc import Iterator

from premia_report.blocks import Block, Column, Heading, Paragraph, Ranking, Sentences, Table
from premia_report.columns import names
from premia_report.formatting import decimal, listed, signed
from premia_report.study.content import ReportContent
from premia_report.study.sections.explanations.explained import telling
from premia_schemas.records import RankingRecord

_NAMED = 3


def ranking(study: ReportContent) -> Iterator[Block]:
    if "ranking" not in study.tables:
        return
    record, table, drivers = study.record(RankingRecord), study.tables["ranking"], study.tables["ranking_drivers"]
    if _is_ranked(study):
        yield Paragraph(
            f"The stocks in order of {record.model}'s forecast of their {study.horizon_name} excess return, from what "
            f"was known when {record.month} began. One stock's return is mostly luck, so a ranking shows its worth "
            "only over many stocks and months. It is not investment advice."
        )
        by_stock = defaultdict(list)
        for stock, name, size, percentile, _ in drivers.rows():
            by_stock[stock].append((signed(100 * size), name, _standing(percentile)))
        stocks = [
            (f"{rank:,}", stock, decimal(100 * forecast), decimal(decile, 0), by_stock[stock])
            for rank, stock, forecast, decile in table.select("rank", "stock", "forecast", "decile").rows()
        ]
        caption = "For every stock as a spreadsheet, use premia forecast with --out."
        if len(drivers):
            caption = (
                "A driver's figure is the points of return that it adds to the forecast: its SHAP value. Percentiles "
                f"are among the month's stocks, and are left out where the stock has no value or all have the same. "
                f"{caption}"
            )
        meanings = telling(dict(drivers.select("driver", "meaning").drop_nulls().unique(maintain_order=True).rows()))
        yield Ranking(f"Forecasts for {record.month}", stocks, meanings, caption)
    yield Sentences("caveats", record.notes)
    yield Heading("Where it comes from", "the fit, and how new its data is")
    sources = [names("Part", record.sources), Column("Source", list(record.sources.values()), "text")]
    yield Table("What the forecasts rest on", sources)


def ranking_findings(study: ReportContent) -> Iterator[str]:
    if "ranking" in study.tables and _is_ranked(study):
        record, stocks = study.record(RankingRecord), study.tables["ranking"]["stock"].to_list()
        named = min(_NAMED, len(stocks) // 2)
        yield (
            f"Of {len(stocks):,} stocks in {record.month}, {record.model} ranks "
            f"{listed(stocks[:named])} highest, and {listed(stocks[::-1][:named])} lowest."
        )


def _is_ranked(study: ReportContent) -> bool:
    return study.tables["ranking"]["rank"].n_unique() > 1


def _standing(percentile: float | None) -> str:
    if percentile is None:
        return ""
    level = "low" if percentile < 100 / 3 else "high" if percentile > 200 / 3 else "middling"
    return f"{level}, percentile {int(percentile)}"
