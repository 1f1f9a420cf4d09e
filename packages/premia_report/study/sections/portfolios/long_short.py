"""What buying the top tenth and selling the bottom tenth earned."""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Figure, Subplot, Table
from premia_report.charts.bars import axis_limits, bars, cut_note
from premia_report.charts.growth import running_totals
from premia_report.columns import names, numbers, scores
from premia_report.formatting import counted
from premia_report.study.content import ReportContent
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


def growth(study: ReportContent) -> Figure:
    best, panels = study.best_model or "", []
    picked = [f"{best}, before costs", f"{best}, after costs"]
    for weighting, part in by_weighting(study, "long_short", universe="all", scenario="base").items():
        leading = part.filter(model=best)
        lines = [
            part.filter(pl.col("model") != best).select("month", name="model", value=100 * pl.col("spread")),
            leading.select("month", name=pl.lit(picked[0]), value=100 * pl.col("spread")),
            leading.select("month", name=pl.lit(picked[1]), value=100 * pl.col("net_spread")),
        ]
        panels.append(Subplot(running_totals(pl.concat(lines), picked if best else [], "Sum (%)"), weighting))
    caption = f"Monthly returns added up, not compounded. Costs are {cost_text(study)} of every amount traded."
    if best and len(study.models) > 2:
        caption += f" {best} has the highest R²; the other models are grey, before costs."
    return Figure("Cumulative long-short return (%)", panels, caption)
