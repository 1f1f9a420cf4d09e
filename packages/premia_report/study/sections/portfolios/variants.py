"""The lead model's long-short portfolio under other sorts, period by period, and leg by leg."""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Column, Heading, Table
from premia_report.columns import names, numbers
from premia_report.formatting import percent_with_t, year_span
from premia_report.study.content import ReportContent
from premia_report.study.sections.portfolios.tables import FACTOR_TITLES, by_weighting

_GROUP_TITLES = {10: "Deciles", 5: "Quintiles"}
_BREAKPOINT_TITLES = {"all": "all stocks", "nyse": "NYSE"}
_LEG_TITLES = {"long": "Top tenth", "short": "Bottom tenth", "net": "Long-short, after costs"}


def other_sorts(study: ReportContent) -> Iterator[Block]:
    if "other_sorts" not in study.tables or (rows := study.tables["other_sorts"].filter(model=study.lead)).is_empty():
        return
    yield Heading("Other sorts and periods", "other breakpoints and weights, and each part of the sample")
    columns = [
        names("Sort", rows["groups"].replace_strict(_GROUP_TITLES)),
        names("Breakpoints", rows["breakpoints"].replace_strict(_BREAKPOINT_TITLES)),
        names("Weights", rows["weighting"]),
        *_gross_and_net(rows),
        numbers("Largest position (%)", 100 * rows["largest_position"], 1),
    ]
    caption = "Capped weights are market caps up to their 80th percentile. " if "capped" in rows["weighting"] else ""
    if "nyse" not in rows["breakpoints"]:
        caption += "NYSE breakpoints could not be tried: too few stocks are known to be on the NYSE."
    yield Table(f"The long-short portfolio of {study.lead} under other sorts", columns, caption.strip())
    for weighting, part in by_weighting(study, "subperiods", universe="all", model=study.lead).items():
        spans = [year_span(first.year, last.year) for first, last in part["first_month", "last_month"].rows()]
        columns = [names("Period", part["period"]), names("Years", spans), *_gross_and_net(part)]
        yield Table(f"{weighting} long-short portfolio of {study.lead}, by period", columns)


def _gross_and_net(rows: pl.DataFrame) -> list[Column]:
    return [
        numbers("Mean (%)", 100 * rows["mean"]),
        numbers("t", rows["t"]),
        numbers("Sharpe", rows["sharpe"]),
        numbers("Net mean (%)", 100 * rows["net_mean"]),
        numbers("Net t", rows["net_t"]),
    ]


def alphas_by_leg(study: ReportContent) -> Iterator[Block]:
    for weighting, part in by_weighting(study, "alphas_by_leg", universe="all", model=study.lead).items():
        columns = [names("Portfolio", _LEG_TITLES.values())]
        for (name,), rows in part.group_by("factors", maintain_order=True):
            cells = list(map(percent_with_t, rows["alpha"], rows["t"]))
            columns.append(Column(FACTOR_TITLES.get(name, name), cells, "number"))
        caption = "Each tenth is shown as if held long, so a short sale gains from a negative alpha."
        yield Table(f"{weighting} alphas of {study.lead} by leg (% a month)", columns, caption)
