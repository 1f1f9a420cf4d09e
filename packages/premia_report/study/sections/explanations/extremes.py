"""The best and worst forecasts of each pictured model's best year."""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Figure, Heading, Paragraph, Subplot
from premia_report.charts.contributions import decision_plot, waterfall
from premia_report.formatting import percent
from premia_report.study.sections.explanations.explained import Explained


def extremes(explained: Explained) -> Iterator[Block]:
    if "shap_extremes" not in explained.study.tables:
        return
    yield Heading("The best and worst forecasts")
    yield Paragraph(
        "By absolute error, in each model's best year by R² of those in which it tells stocks apart. "
        "The error is nearly all in the return, so the best are lucky and the worst are stocks that moved most. "
        "The command premia explain shows any other stock and month."
    )
    for (end,), rows in explained.study.tables["shap_extremes"].group_by("extreme", maintain_order=True):
        decisions, waterfalls = [], []
        for (model,), own in rows.group_by("model", maintain_order=True):
            paths = {_label(one): one for one in own.filter(picture="decision").partition_by("stock", "month")}
            decisions.append(Subplot(decision_plot(paths), f"{model}, {own['month'][0].year}"))
            steps = own.filter(picture="waterfall")
            waterfalls.append(Subplot(waterfall(steps), f"{model}: {_label(steps)}"))
        caption = "Each line is one stock-month, from its base value to its forecast; blue if it ends higher."
        yield Figure(f"Decision plots of the {end} forecasts", decisions, caption)
        yield Figure(f"Waterfall of the {end} forecast", waterfalls)


def _label(forecast: pl.DataFrame) -> str:
    stock, month, earned = forecast.select("stock", "month", "excess_return").row(0)
    return f"{stock} in {month:%Y-%m}, earned {percent(earned)}"
