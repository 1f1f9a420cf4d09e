"""How accurate the forecasts are, out of sample."""

from collections.abc import Iterator

from premia_report.blocks import Block, Paragraph, Sentences
from premia_report.study.content import ReportContent
from premia_report.study.sections.accuracy.over_time import over_time
from premia_report.study.sections.accuracy.pooled import (
    by_group,
    compounded,
    extreme_returns,
    over_the_constant,
    within_the_month,
)
from premia_schemas.result_tables import CONSTANT_MODEL

__all__ = ["accuracy"]


def accuracy(study: ReportContent) -> Iterator[Block]:
    yield Paragraph(
        "R² is the share of squared excess returns that the forecasts account for, pooled over every test "
        f"row. A forecast of zero scores 0. The constant forecast, {CONSTANT_MODEL}, often scores more just "
        "because stocks rise on average, so it is the one to beat."
    )
    yield Sentences("caveats", study.accuracy_notes)
    if not study.models:
        yield Paragraph("Accuracy needs test rows with a return, and this study has none yet.")
        return
    yield from by_group(study.r2)
    if len(study.models) > 1:
        yield from over_the_constant(study.tables["r2_over_mean"])
    if "r2_within" in study.tables:
        yield from within_the_month(study.tables["r2_within"])
    yield from over_time(study)
    yield from extreme_returns(study)
    yield from compounded(study.tables.get("r2_compounded", study.tables["r2"].filter(horizon="compounded")))
