"""Gu, Kelly and Xiu's published results beside this study's, when its data is like theirs."""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Column, Paragraph, Sentences, Table
from premia_report.columns import names, numbers
from premia_report.formatting import year_span
from premia_report.study.content import ReportContent

TEST_YEARS = range(1987, 2017)
FEWEST_ROWS_A_YEAR = 36_000
"""3,000 stocks a month, where they have about 6,000. With fewer, the top and bottom groups are not their 1,000."""
GROUPS = {"all": "All", "top": "Largest", "bottom": "Smallest"}
WEIGHTINGS = {"value": "Value", "equal": "Equal"}
# Monthly R² in percent by group, then the long-short portfolio's Sharpe ratio by weighting.
PUBLISHED = pl.DataFrame(
    [
        ("ols_h", -3.46, -11.28, -1.30, None, None),
        ("ols3_h", 0.16, 0.31, 0.17, 0.61, 0.83),
        ("pls", 0.27, -0.14, 0.42, 0.72, 1.47),
        ("pcr", 0.26, 0.06, 0.34, 0.88, 1.89),
        ("enet_h", 0.11, 0.25, 0.20, 0.39, 1.33),
        ("glm_h", 0.19, 0.14, 0.30, 0.76, 1.82),
        ("rf", 0.33, 0.63, 0.35, 0.98, 1.48),
        ("gbrt_h", 0.34, 0.52, 0.32, 0.81, 1.73),
        ("nn1", 0.33, 0.49, 0.38, 1.17, 2.13),
        ("nn2", 0.39, 0.62, 0.46, 1.16, 2.33),
        ("nn3", 0.40, 0.70, 0.45, 1.20, 2.36),
        ("nn4", 0.39, 0.67, 0.47, 1.35, 2.45),
        ("nn5", 0.36, 0.64, 0.42, 1.15, 2.15),
    ],
    ["model", *GROUPS, *WEIGHTINGS],
    orient="row",
)


def published(study: ReportContent) -> Iterator[Block]:
    theirs = PUBLISHED.filter(pl.col("model").is_in(study.models))
    if theirs.is_empty() or not _is_like_theirs(study):
        return
    yield Paragraph(
        "Gu, Kelly and Xiu (2020), here GKX, tested these models on US stocks from 1987 to 2016. Their data has "
        "several releases, and forests and networks depend on the seed, so do not expect a match."
    )
    yield Sentences("caveats", [*_differences(study), *study.panel.caveats])
    r2 = {group: study.r2.filter(group=group).select("model", ours="r2") for group in GROUPS}
    yield Table("Monthly R² (%), ours and published", _side_by_side(theirs, r2, GROUPS))
    if "portfolio_summary" in study.tables:
        summary = study.tables["portfolio_summary"].filter(universe="all", scenario="base")
        sharpe = {name: summary.filter(weighting=name).select("model", ours="sharpe") for name in WEIGHTINGS}
        yield Table(
            "Long-short Sharpe ratio by weighting, ours and published", _side_by_side(theirs, sharpe, WEIGHTINGS)
        )


def _is_like_theirs(study: ReportContent) -> bool:
    shared = study.tables["split"].filter(pl.col("test_year").is_in(list(TEST_YEARS)))
    return (
        not study.simulated
        and "datashare" in study.tables["inputs"]["layout"]
        and study.horizon_name == "monthly"
        and shared["test_rows"].sum() >= FEWEST_ROWS_A_YEAR * max(len(shared), 1)
    )


def _differences(study: ReportContent) -> Iterator[str]:
    years = study.tables["r2_by_year"]["test_year"].unique().sort().to_list()
    if years != list(TEST_YEARS):
        yield f"This study's test years, {year_span(years[0], years[-1])}, are not theirs, and results vary by year."
    if study.preset != "gkx":
        yield f"This study uses the {study.preset} preset. Their predictors and searches are those of gkx."


def _side_by_side(theirs: pl.DataFrame, ours: dict[str, pl.DataFrame], titles: dict[str, str]) -> list[Column]:
    columns = [names("Model", theirs["model"])]
    for name, title in titles.items():
        both = theirs.join(ours[name], "model", "left", maintain_order="left")
        columns += [numbers(f"{title}: ours", both["ours"]), numbers(f"{title}: GKX", both[name])]
    return columns
