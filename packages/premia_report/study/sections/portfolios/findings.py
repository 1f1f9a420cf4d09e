"""Whether the most accurate model's forecasts would have made money, in sentences."""

from collections.abc import Iterator

import polars as pl

from premia_report.formatting import counted, decimal
from premia_report.study.content import ReportContent
from premia_report.study.sections.portfolios.tables import SIGNIFICANT_T, by_weighting, cost_text, microcaps_text

_CONCENTRATED = 0.25


def portfolio_findings(study: ReportContent, best: str) -> Iterator[str]:
    """On value weights where there are any: they are the harder test."""
    summaries = by_weighting(study, "portfolio_summary", scenario="base")
    if not summaries:
        return
    weighting, summary = next(iter(summaries.items()))
    by_universe = {row["universe"]: row for row in summary.filter(model=best).to_dicts()}
    if "all" not in by_universe or by_universe["all"]["sharpe"] is None:
        yield f"The portfolio of {best} has no Sharpe ratio: that needs two months, and forecasts that differ."
        return
    whole, large = by_universe["all"], by_universe.get("no_microcaps")
    yield (
        f"Buying the top tenth of stocks by {best} and selling the bottom tenth, {weighting.lower()}, "
        f"{_earned(whole['mean'], whole['t'])} before costs, with a Sharpe ratio of {decimal(whole['sharpe'])}. "
        f"Over {counted(whole['months'], 'month')}, that is {'' if _is_clear(whole['t']) else 'not '}significantly "
        "different from zero."
    )
    is_gain = _is_gain(whole["t"])
    verdict = ""
    if is_gain:
        verdict = (
            "The gain survives costs. " if _is_gain(whole["net_t"]) else "No significant gain is left after costs. "
        )
    break_even = (
        f", and a cost of {decimal(whole['break_even_bps'], 0)} basis points would take it all"
        if whole["break_even_bps"]
        else ""
    )
    yield f"{verdict}At {cost_text(study)} a trade it {_earned(whole['net_mean'], whole['net_t'])}{break_even}."
    if whole.get("largest_position", 0) > _CONCENTRATED:
        yield f"One stock was as much as {whole['largest_position']:.0%} of a side, so a few stocks may decide that."
    if large is None:
        yield "Whether it holds outside microcaps is unknown: that needs market caps, and ten larger stocks a month."
    else:
        small = microcaps_text(study)
        verdict = f"Without {small}, no significant gain is left." if is_gain else f"Without {small}, no gain is clear."
        if _is_gain(large["t"]):
            costs = "even after costs" if _is_gain(large["net_t"]) else "but not after costs"
            verdict = f"Without {small} there is a significant gain, {costs}."
        yield (
            f"{verdict} The portfolio then {_earned(large['mean'], large['t'])} before costs, and "
            f"{_earned(large['net_mean'], large['net_t'])} after."
        )
    yield from _highest_sharpe(summary.filter(universe="all"), best)


def _earned(mean: float, t: float | None) -> str:
    return f"{'lost' if mean < 0 else 'earned'} {decimal(100 * abs(mean))}% a month (t {decimal(t)})"


def _is_clear(t: float | None) -> bool:
    return t is not None and abs(t) > SIGNIFICANT_T


def _is_gain(t: float | None) -> bool:
    return t is not None and t > SIGNIFICANT_T


def _highest_sharpe(summary: pl.DataFrame, best: str) -> Iterator[str]:
    sharpe: dict[str, float] = dict(summary.select("model", "sharpe").drop_nulls().rows())
    highest = max(sharpe, key=sharpe.__getitem__)
    if decimal(sharpe[highest]) != decimal(sharpe[best]):
        yield f"Before costs, {highest} has the highest Sharpe ratio: {decimal(sharpe[highest])}."
    if len(summary) > 1:
        yield f"{best} was picked from {len(summary)} models on these same months, which flatters its figures."
