"""What each model's portfolios earned, and how far that can be trusted."""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Heading, Paragraph, Sentences
from premia_report.formatting import counted, listed
from premia_report.study.content import ReportContent
from premia_report.study.sections.portfolios.checks import alphas, costs, robustness
from premia_report.study.sections.portfolios.deciles import deciles
from premia_report.study.sections.portfolios.long_short import growth, long_short
from premia_report.study.sections.portfolios.tables import by_weighting
from premia_report.study.sections.portfolios.variants import alphas_by_leg, other_sorts
from premia_report.study.sections.portfolios.years import by_year
from premia_schemas.records import PortfolioRecord
from premia_schemas.result_tables import CONSTANT_MODEL

__all__ = ["portfolios"]

ROUNDING = 1e-9


def portfolios(study: ReportContent) -> Iterator[Block]:
    if "portfolio_summary" not in study.tables:
        return
    summaries = by_weighting(study, "portfolio_summary", universe="all", scenario="base")
    if not summaries:
        yield Paragraph(
            f"Portfolios need a model other than {CONSTANT_MODEL}, and a test month with returns and at least "
            "ten stocks. This study has none."
        )
        return
    yield Paragraph(
        "Each month the stocks are sorted into ten groups by a model's forecasts. The long-short portfolio buys "
        "the top tenth and sells the bottom tenth short. Tied stocks are shared among the groups, so a constant "
        "forecast holds nothing and has no Sharpe ratio. Returns are monthly, and Sharpe ratios are annualised."
    )
    yield Sentences("caveats", [*study.panel.caveats, *_caveats(study), *_idle_months(study)])
    yield from by_year(study)
    yield Heading("Every model", "Sharpe ratios, risk and cumulative returns")
    yield from long_short(summaries)
    yield growth(study)
    yield from deciles(study)
    yield from costs(study, summaries)
    yield from robustness(study)
    yield from other_sorts(study)
    yield from alphas(study)
    yield from alphas_by_leg(study)


def _caveats(study: ReportContent) -> Iterator[str]:
    counts = study.record(PortfolioRecord).counts
    if (horizon := study.panel.horizon) > 1:
        yield (
            f"The forecasts are of {horizon}-month returns, but these portfolios are sorted afresh on them every month "
            "and held for one. Holding for longer would trade less, and is not shown."
        )
    if counts.rows_without_cap == counts.rows:
        yield (
            "The data gives no market caps, so there are no value weights and microcaps cannot be left out. "
            "Equal weights lean on small stocks, which cost the most to trade."
        )
    elif counts.rows_without_cap:
        yield (
            f"Stock-months with no market cap: {counts.rows_without_cap:,} of {counts.rows:,}. They have no "
            "value weight, and are left out along with the microcaps."
        )
    if months := counts.months_too_small:
        yield f"Left out, having fewer than ten stocks: {counted(months, 'month')}."
    if months := counts.months_without_returns:
        yield f"Left out, having no returns: {counted(months, 'month')}."


def _idle_months(study: ReportContent) -> Iterator[str]:
    # Deciles with the same mean forecast hold the same stocks.
    is_idle = (pl.col("forecast").max() - pl.col("forecast").min()) <= ROUNDING * pl.col("forecast").abs().max()
    rows = study.tables["portfolios"].filter(pl.col("model") != CONSTANT_MODEL, weighting="equal", universe="all")
    idle = rows.group_by("model", "month", maintain_order=True).agg(idle=is_idle).filter("idle")
    if counts := idle.group_by("model", maintain_order=True).len().rows():
        models = listed([f"{model} ({counted(months, 'month')})" for model, months in counts])
        yield f"A model that gave every stock the same forecast held nothing, and earned zero: {models}."
