"""What the tables say, in sentences."""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Paragraph, Sentences
from premia_report.formatting import counted, decimal, listed, p_value, percent, span
from premia_report.study.content import ReportContent
from premia_report.study.sections.diebold_mariano import SIGNIFICANCE, both_ways
from premia_report.study.sections.portfolios.findings import portfolio_findings
from premia_report.study.sections.strategies import strategy_findings
from premia_schemas.result_tables import CONSTANT_MODEL, LARGEST_ROWS, SUSPICIOUS_LEAD

SMALLEST_LEAD = 1e-4
"""A model that fell back on the constant can be ahead of it by rounding alone."""
FEW_MONTHS = 36
NOTABLE_SHARE = 0.1


def findings(study: ReportContent) -> Iterator[Block]:
    r2: dict[str, float] = dict(study.r2.filter(group="all").select("model", "r2").drop_nulls().rows())
    if not r2:
        yield Paragraph("No test row has a return to score against yet, so there are no findings.")
        return
    constant = r2.pop(CONSTANT_MODEL)
    if not study.simulated and study.horizon_name == "monthly":
        yield Sentences("warning", list(_leak_warning(r2, constant)))
    if (best := study.best_model) is None:
        only = f"Only the constant forecast, {CONSTANT_MODEL}, was scored. Its R² is {decimal(constant)}%."
        yield Sentences("findings", [only])
        return
    is_ahead = r2[best] - constant > SMALLEST_LEAD
    pairs = both_ways(study.tables["dm"])
    tests = pairs.filter(model_a=CONSTANT_MODEL)
    yield Sentences(
        "findings",
        [
            _best_model(best, r2[best], constant, is_ahead),
            _significance(best, tests.filter(model_b=best), is_ahead),
            *_other_models(tests.filter(pl.col("model_b") != best)),
            *(_level_with(best, pairs) if is_ahead else ()),
            *_interval(study, best),
            *_groups(study, best),
            *_largest_rows(study, best),
            *portfolio_findings(study, best),
            *strategy_findings(study),
        ],
    )
    yield Sentences("caveats", study.panel.caveats)
    if set(study.accuracy_notes) - set(study.panel.caveats):
        yield Paragraph("Before you quote these figures, read what the Accuracy section says of their limits.")


def _leak_warning(r2: dict[str, float], constant: float) -> Iterator[str]:
    if suspects := [model for model, value in r2.items() if value - constant > SUSPICIOUS_LEAD]:
        yield (
            f"Suspect a leak: the R² of {listed(suspects)} is more than {SUSPICIOUS_LEAD:g} points above the "
            "constant forecast's. Published results on real stocks stay far below that. Before you rely on "
            "anything here, check that every input was known before the month that it forecasts."
        )


def _best_model(best: str, r2: float, constant: float, is_ahead: bool) -> str:
    ours, theirs = f"{decimal(r2)}%", f"{decimal(constant)}%"
    if not is_ahead:
        return (
            f"No model beats the constant forecast, {CONSTANT_MODEL}, whose out-of-sample R² is {theirs}. "
            f"The closest is {best}, with {ours}."
        )
    return (
        f"The most accurate model is {best}, with an out-of-sample R² of {ours} against {theirs} for the "
        f"constant forecast, {CONSTANT_MODEL}."
    )


def _significance(best: str, test: pl.DataFrame, is_ahead: bool) -> str:
    statistic, p_holm, months, alone, significant = test.select(
        "statistic", "p_holm", "months", "significant_alone", "significant"
    ).row(0)
    if statistic is None:
        return f"Whether {best} really differs from the constant cannot be tested on {counted(months, 'month')}."
    evidence = f"(Diebold-Mariano {decimal(statistic)}; Holm-adjusted p-value {p_value(p_holm)})"
    if significant:
        # Pooled R² weighs rows equally and the test weighs months equally, so their signs can differ.
        opening = "Month by month," if is_ahead == (statistic > 0) else "Yet with months weighed equally,"
        direction = "more" if statistic > 0 else "less"
        verdict = f"{opening} {best} is significantly {direction} accurate than the constant {evidence}."
    else:
        verdict = f"The gap between {best} and the constant is not significant at {SIGNIFICANCE:.0%} {evidence}."
        if alone:
            verdict += " It would be, had no other pair of models been compared."
    if months < FEW_MONTHS:
        verdict += f" The test rests on only {counted(months, 'month')}, too few to trust its p-value."
    return verdict


def _other_models(tests: pl.DataFrame) -> Iterator[str]:
    clauses = []
    for direction, sign in (("more", 1), ("less", -1)):
        if models := tests.filter("significant", sign * pl.col("statistic") > 0)["model_b"].to_list():
            verb = "is" if len(models) == 1 else "are"
            clauses.append(f"{listed(models)} {verb} significantly {direction} accurate than the constant")
    if clauses:
        yield f"Of the others, {'; '.join(clauses)}."


def _level_with(best: str, pairs: pl.DataFrame) -> Iterator[str]:
    rivals = pairs.filter(pl.col("model_a") != CONSTANT_MODEL, pl.col("p").is_not_null(), model_b=best)
    if level := rivals.filter(~pl.col("significant"))["model_a"].to_list():
        yield f"The lead of {best} over {listed(level)} is not significant."


def _interval(study: ReportContent, best: str) -> Iterator[str]:
    r2, low, high = study.tables["r2_over_mean"].filter(model=best).select("r2", "low", "high").row(0)
    if low is not None:
        yield (
            f"Measured against the constant instead of zero, the R² of {best} is {decimal(r2)}% "
            f"(95% interval {span(low, high)})."
        )


def _groups(study: ReportContent, best: str) -> Iterator[str]:
    r2 = dict(study.r2.filter(model=best).select("group", "r2").drop_nulls().rows())
    if {"top", "bottom"} <= r2.keys():
        yield (
            f"By size, {best} has an R² of {decimal(r2['top'])}% among the largest stocks and "
            f"{decimal(r2['bottom'])}% among the smallest."
        )


def _largest_rows(study: ReportContent, best: str) -> Iterator[str]:
    r2, share = study.tables["r2_without_largest"].filter(model=best).select("r2", "largest_share").row(0)
    if r2 is not None and share >= NOTABLE_SHARE:
        yield (
            f"Just {LARGEST_ROWS} rows hold {percent(share)} of all squared returns. Without them the R² of "
            f"{best} is {decimal(r2)}%."
        )
