"""What buying the top tenth and selling the bottom tenth earned."""

from collections.abc import Iterator

import altair as alt
import polars as pl

from premia_report.blocks import Block, Figure, Subplot, Table
from premia_report.charts.bars import axis_limits, bars, cut_note
from premia_report.charts.growth import running_totals
from premia_report.charts.style import GROSS_AND_NET
from premia_report.columns import names, numbers, scores
from premia_report.formatting import counted
from premia_report.study.content import ReportContent
from premia_report.study.sections.portfolios.findings import lead_months
from premia_report.study.sections.portfolios.tables import by_weighting, cost_text


def long_short(summaries: dict[str, pl.DataFrame]) -> Iterator[Block]:
    every = pl.concat(summaries.values())["sharpe"]
    panels = [
        Subplot(bars(part.select(name="model", value="sharpe"), "Sharpe ratio", axis_limits(every)), weighting)
        for weighting, part in summaries.items()
    ]
    caption = "Value weights are market caps at the end of the month before." if len(panels) > 1 else ""
    yield Figure("Sharpe ratio of the long-short portfolio, before costs", panels, caption + cut_note(every))
    for weighting, part in summaries.items():
        yield Table(
            f"{weighting} long-short portfolios, before costs",
            [
                names("Model", part["model"]),
                scores("Mean (%)", 100 * part["mean"]),
                numbers("t", part["t"]),
                numbers("Volatility (%)", 100 * part["volatility"]),
                scores("Sharpe", part["sharpe"]),
                numbers("Worst month (%)", 100 * part["worst_month"], 1),
                numbers("Max drawdown (%)", 100 * part["max_drawdown"], 1),
                # Results stored by 0.1.0 lack it.
                *(numbers("Largest position (%)", 100 * sizes, 1) for sizes in part.select("^largest_position$")),
            ],
            f"Over {counted(max(part['months']), 'month')}. Each t is Newey-West's, with no allowance for how many "
            "models were tried.",
        )


def lead_growth(study: ReportContent) -> Iterator[Figure]:
    if (months := lead_months(study)) is not None:
        title = f"Cumulative long-short return of {study.lead}"
        yield Figure(title, [Subplot(_growth(months, study.lead))], "Monthly returns added up, not compounded.")


def growth(study: ReportContent) -> Figure:
    parts = by_weighting(study, "long_short", universe="all", scenario="base")
    panels = [Subplot(_growth(part, study.lead), weighting) for weighting, part in parts.items()]
    caption = (
        f"Monthly returns added up, not compounded. Costs are {cost_text(study)} of every amount traded. "
        f"{study.lead} is blue, and any other model is grey, before costs."
    )
    return Figure("Cumulative long-short return (%)", panels, caption)


def _growth(months: pl.DataFrame, lead: str) -> alt.LayerChart:
    others = months.remove(model=lead).select("month", name="model", value=100 * pl.col("spread"))
    lines = (
        months.filter(model=lead).select("month", name=pl.lit(name), value=100 * pl.col(column))
        for name, column in zip(GROSS_AND_NET, ("spread", "net_spread"), strict=True)
    )
    return running_totals(pl.concat([others, *lines]), GROSS_AND_NET, "Sum (%)")
