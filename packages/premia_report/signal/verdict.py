"""A signal's verdict and its grounds, in sentences."""

from collections.abc import Iterator, Mapping

import polars as pl

from premia_report.formatting import counted, decimal, percent
from premia_schemas.result_tables.signal import LINEAR_FORECAST, SignalRecord

_OPENINGS = {
    "useful": "{} is useful: it tells something about returns that the other features do not, out of sample too.",
    "unproven": "{} is unproven: it passes some of the tests below and fails others.",
    "spanned": "{} is spanned: it overlaps with the other features, and adds nothing clear to them.",
    "no evidence": "There is no clear evidence that {} predicts returns.",
    "too short": "The history of {} is too short for a verdict.",
}
STRICTER_T = 3
THIN_COVERAGE = 0.5


def verdict_sentences(record: SignalRecord, tables: Mapping[str, pl.DataFrame]) -> Iterator[str]:
    if record.verdict == "useful" and not record.other_features:
        yield f"{record.name} is useful: it predicts returns, out of sample too. The study has no other feature."
    else:
        yield _OPENINGS[record.verdict].format(record.name)
    yield from _regressions(record, tables["slopes"], tables["closest"])
    yield from _gains(tables["gain"])
    yield from _portfolios(
        record, tables["portfolio_summary"].filter(sort="deciles", universe="all").remove(weighting="capped")
    )
    t = tables["slopes"].filter(controls=record.controls)["t"].item()
    if record.verdict == "useful" and abs(t or 0) < STRICTER_T:
        yield f"The tests take it for the only signal tried. Of the best of many, ask for a t of {STRICTER_T}."
    if (share := tables["coverage"]["share"].to_numpy().mean()) < THIN_COVERAGE:
        yield f"In the average year only {percent(share)} of the stocks have a value."


def _p(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {decimal(p, 3)}"


def _regressions(record: SignalRecord, slopes: pl.DataFrame, closest: pl.DataFrame) -> Iterator[str]:
    alone, beside = (slopes.filter(controls=name).row(0, named=True) for name in ("none", record.controls))
    if alone["t"] is None:
        return
    span = "a month" if record.horizon == 1 else f"over {record.horizon} months"
    yield (
        f"Alone, its highest values go with returns {decimal(abs(200 * alone['slope']))}% {span} "
        f"{'above' if record.direction > 0 else 'below'} those of its lowest (Fama-MacBeth t = {decimal(alone['t'])}, "
        f"{_p(alone['p'])}, {counted(alone['months'], 'month')})."
    )
    if closest.is_empty():
        return
    feature, correlation = closest.select("feature", "correlation").row(0)
    yield (
        f"The other features give {percent(record.explained)} of its variance. The closest is {feature}, with a "
        f"correlation of {decimal(correlation)}."
    )
    if beside["t"] is None:
        yield "They leave nothing of it to test."
    elif record.controls == "all":
        yield f"With all of them held fixed, its t is {decimal(beside['t'])} ({_p(beside['p'])})."
    elif record.controls == "all_and_curves":
        yield (
            f"With all of them held fixed, its t is {decimal(slopes.filter(controls='all')['t'].item())}. Allowing for "
            f"curves along the closest, it is {decimal(beside['t'])} ({_p(beside['p'])})."
        )
    else:
        yield (
            f"Most months have too few stocks for all {record.other_features} at once. With the closest "
            f"{len(closest)} held fixed, its t is {decimal(beside['t'])} ({_p(beside['p'])})."
        )


def _gains(gain: pl.DataFrame) -> Iterator[str]:
    if gain.is_empty():
        yield "No test year has values of it with earlier ones to learn from, so nothing was tested out of sample."
    for line in gain.iter_rows(named=True):
        change = (
            f"it moves the R² within the month of {line['model']} from {decimal(line['r2_without'], 3)}% to "
            f"{decimal(line['r2_with'], 3)}%"
        )
        if line["t"] is None:
            yield f"Out of sample, it changes nothing in the forecasts of {line['model']}."
        elif line["model"] == LINEAR_FORECAST:
            beaten = round((1 - line["p"]) * (line["placebos"] + 1))
            yield f"Out of sample, {change}, and does better than {beaten} of {counted(line['placebos'], 'placebo')}."
        else:
            yield (
                f"With refits, {change}; a placebo gives {decimal(line['r2_placebos'], 3)}% on average. Its lead over "
                f"the placebos in rank correlation has a t of {decimal(line['t'])} (one-sided {_p(line['p'])})."
            )


def _portfolios(record: SignalRecord, summary: pl.DataFrame) -> Iterator[str]:
    bought, sold = ("highest", "lowest") if record.direction > 0 else ("lowest", "highest")
    for place, line in enumerate(summary.drop_nulls(["t", "net_t"]).iter_rows(named=True)):
        gross, net = (
            f"{decimal(100 * mean)}% (t = {decimal(t)})"
            for mean, t in (
                (record.direction * line["mean"], record.direction * line["t"]),
                (line["net_mean"], line["net_t"]),
            )
        )
        if place:
            yield f"With {line['weighting']} weights it earned {gross}, and {net} after costs."
        else:
            yield (
                f"With {line['weighting']} weights, buying its {bought} tenth and selling its {sold} earned {gross} a "
                f"month, and {net} after costs of {record.cost_bps:g} basis points."
            )
