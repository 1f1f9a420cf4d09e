"""The lead model's portfolio year by year, and at its worst."""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Figure, Subplot, Table
from premia_report.charts.years import returns_by_year
from premia_report.columns import names, numbers
from premia_report.formatting import counted, percent, signed
from premia_report.study.content import ReportContent
from premia_report.study.sections.portfolios.findings import lead_months

_YEARS_UNFOLDED = 12


def _years(months: pl.DataFrame) -> pl.DataFrame:
    gross, net = ((pl.col(name) + 1).clip(0).product() - 1 for name in ("spread", "net_spread"))
    years = months.group_by(year=pl.col("month").dt.year(), maintain_order=True)
    return years.agg(months=pl.len(), gross=gross, net=net, worst=pl.min("net_spread"))


def worst_year(study: ReportContent) -> tuple[str, float] | None:
    """Its name and its return after costs, if there are several years."""
    if (months := lead_months(study)) is None or len(years := _years(months)) < 2:
        return None
    year, count, net = years.sort("net", maintain_order=True).select("year", "months", "net").row(0)
    return f"{year}" if count == 12 else f"{year} ({counted(count, 'month')})", net


def by_year(study: ReportContent) -> Iterator[Block]:
    if (months := lead_months(study)) is None:
        return
    years, title = _years(months), f"Long-short returns of {study.lead} by year (%)"
    caption = f"{months['weighting'][0].capitalize()}-weighted, and compounded within each year."
    is_long = len(years) > _YEARS_UNFOLDED
    yield Figure(title, [Subplot(returns_by_year(years))], caption, half_width=not is_long)
    titles = {"gross": "Before costs", "net": "After costs", "worst": "Worst month"}
    columns = [names("Year", years["year"]), numbers("Months", years["months"], 0)]
    columns += [numbers(heading, 100 * years[name], 1) for name, heading in titles.items()]
    yield Table(title, columns, f"{caption} The worst month is after costs.", not is_long, for_reference=is_long)


def loss_findings(study: ReportContent) -> Iterator[str]:
    if (months := lead_months(study)) is None:
        return
    if worst := worst_year(study):
        years = _years(months)["net"]
        losing = (years < 0).sum()
        record = f"lost money in {losing} of its {len(years)} years" if losing else "had no losing year"
        yield f"After costs it {record}. The worst was {worst[0]}, at {signed(100 * worst[1], 1)}%."
    month, lowest = months.sort("net_spread", maintain_order=True).select("month", "net_spread").row(0)
    sentence = f"Its worst month after costs was {month:%B %Y}, at {signed(100 * lowest, 1)}%."
    wealth = (1 + pl.col("net_spread")).clip(0).cum_prod()
    falls = months.select("month", fall=1 - wealth / wealth.cum_max().clip(1))
    trough, fall = falls.row(falls["fall"].arg_max() or 0)
    yield f"{sentence} Its deepest fall from a peak was {percent(fall)}, by {trough:%B %Y}." if fall else sentence
