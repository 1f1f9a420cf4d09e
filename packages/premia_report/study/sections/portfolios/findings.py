"""Whether the lead model's forecasts would have made money, in sentences."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from premia_report.formatting import counted, decimal
from premia_report.study.content import ReportContent
from premia_report.study.sections.portfolios.tables import by_weighting, cost_text, is_gain, microcaps_text

_CONCENTRATED = 0.25


def _summary(study: ReportContent) -> pl.DataFrame | None:
    """On value weights where there are any: they are the harder test."""
    return next(iter(by_weighting(study, "portfolio_summary", scenario="base").values()), None)


def lead_portfolio(study: ReportContent, universe: str = "all") -> dict[str, Any] | None:
    """The line of portfolio_summary that the findings rest on, if it has a Sharpe ratio."""
    if (summary := _summary(study)) is None:
        return None
    return next(summary.filter(model=study.lead, universe=universe).drop_nulls("sharpe").iter_rows(named=True), None)


def lead_months(study: ReportContent) -> pl.DataFrame | None:
    """That portfolio's rows of long_short."""
    if not (whole := lead_portfolio(study)):
        return None
    return study.tables["long_short"].filter(
        model=study.lead, weighting=whole["weighting"], universe="all", scenario="base"
    )


def portfolio_findings(study: ReportContent) -> Iterator[str]:
    if not (whole := lead_portfolio(study)):
        if _summary(study) is not None:
            yield f"{study.lead} has no Sharpe ratio: that needs two months, and forecasts that differ."
        return
    months, t = counted(whole["months"], "month"), whole["t"]
    how = "significantly" if is_gain(abs(t or 0)) else "not significantly"
    judged = f"Over {months}, that is {how} different from zero."
    yield (
        f"The {whole['weighting']}-weighted portfolio {_earned(whole['mean'], t)} before costs. "
        + (f"Over only {months}, that may be luck." if study.is_short else judged)
    )
    after = f"At {cost_text(study)} a trade it {_earned(whole['net_mean'], whole['net_t'])}"
    if whole["break_even_bps"]:
        after += f", and a cost of {decimal(whole['break_even_bps'], 0)} basis points would take it all"
    if is_gain(t) and not study.is_short:
        survives = "The gain survives costs." if is_gain(whole["net_t"]) else "No significant gain is left after costs."
        after = f"{survives} {after}"
    yield f"{after}."
    if whole.get("largest_position", 0) > _CONCENTRATED:
        yield f"One stock was as much as {whole['largest_position']:.0%} of a side, so a few stocks may decide that."
    yield _without_microcaps(study, is_gain(t))


def _without_microcaps(study: ReportContent, gained: bool) -> str:
    if not (large := lead_portfolio(study, "no_microcaps")):
        return "Whether it holds outside microcaps is unknown: that needs market caps, and ten larger stocks a month."
    earned = (
        f"Without {microcaps_text(study)} it {_earned(large['mean'], large['t'])} before costs, and "
        f"{_earned(large['net_mean'], large['net_t'])} after"
    )
    if study.is_short:
        return f"{earned}."
    if is_gain(large["t"]):
        return f"{earned}: a significant gain, {'even' if is_gain(large['net_t']) else 'but not'} after costs."
    return f"{earned}: {'no significant gain is left' if gained else 'no gain is clear'}."


def _earned(mean: float, t: float | None) -> str:
    return f"{'lost' if mean < 0 else 'earned'} {decimal(100 * abs(mean))}% a month (t {decimal(t)})"


def highest_sharpe(study: ReportContent) -> Iterator[str]:
    if (summary := _summary(study)) is None:
        return
    sharpe: dict[str, float] = dict(summary.filter(universe="all").select("model", "net_sharpe").drop_nulls().rows())
    own = sharpe.pop(study.lead, None)
    if own is not None and sharpe:
        rival = max(sharpe, key=sharpe.__getitem__)
        yield (
            f"After costs, the best of the others' Sharpe ratios is that of {rival}: {decimal(sharpe[rival])}, against "
            f"{decimal(own)} for {study.lead}."
        )
