"""The portfolio tables as the findings and the portfolio sections read them."""

import polars as pl

from premia_report.formatting import SIGNIFICANT_T
from premia_report.study.content import ReportContent
from premia_schemas.records import PortfolioRecord
from premia_schemas.result_tables import CONSTANT_MODEL

WEIGHTING_TITLES = {"value": "Value-weighted", "equal": "Equal-weighted"}
FACTOR_TITLES = {
    "capm": "Market",
    "ff3": "3 factors",
    "ff3_mom": "3 + momentum",
    "ff5": "5 factors",
    "ff5_mom": "5 + momentum",
}


def by_weighting(study: ReportContent, table: str, **keys: str) -> dict[str, pl.DataFrame]:
    """A table's rows under each weighting's title, without the constant, which holds no position."""
    rows = study.tables.get(table)
    if rows is None:
        return {}
    rows = rows.filter(pl.col("model") != CONSTANT_MODEL, **keys)
    return {title: part for name, title in WEIGHTING_TITLES.items() if len(part := rows.filter(weighting=name))}


def is_gain(t: float | None) -> bool:
    return t is not None and t > SIGNIFICANT_T


def cost_text(study: ReportContent) -> str:
    return f"{study.record(PortfolioRecord).cost_bps:g} basis points"


def microcaps_text(study: ReportContent) -> str:
    """What the portfolios without microcaps leave out, in a few words."""
    return "microcaps" if study.record(PortfolioRecord).counts.months_with_nyse_cut else "the smaller half"
