"""Why the models forecast what they do."""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Paragraph, Sentences
from premia_report.formatting import counted, listed, percent
from premia_report.study.content import ReportContent
from premia_report.study.sections.explanations.explained import Explained
from premia_report.study.sections.explanations.importance import importance
from premia_report.study.sections.explanations.shap import effects, extremes, shap
from premia_report.study.sections.explanations.size import large_against_small, size_answer
from premia_schemas.records import ExplanationRecord
from premia_schemas.settings import WHY_UNEXPLAINED

__all__ = ["explanations"]

_LEADERS = 3


def explanations(study: ReportContent) -> Iterator[Block]:
    if "shap" not in study.tables:
        if study.has(ExplanationRecord):
            yield Paragraph(study.record(ExplanationRecord).why_no_tables)
        return
    explained = Explained(study)
    if not explained.models:
        yield Paragraph("No model that can be explained uses any predictor: each forecasts one number for all stocks.")
        yield Sentences("caveats", list(_left_out(explained)))
        return
    yield Sentences("findings", [*_leaders(explained), *size_answer(explained)])
    yield Sentences("caveats", [*_caveats(explained), *_left_out(explained)])
    for part in (importance, large_against_small, shap, extremes, effects):
        yield from part(explained)


def _leaders(explained: Explained) -> Iterator[str]:
    leaders = explained.mean_shares("characteristic").filter(pl.col("share") > 0).head(_LEADERS)
    if named := [f"{name} ({explained.meanings[name]})" for name in leaders["variable"]]:
        several = len(explained.averaged) > 1
        who = f"{listed(explained.averaged)} gain{'' if several else 's'}"
        share = percent(float(leaders["share"].sum())) + (" on average" if several else "")
        yield f"{who} most from {listed(named)}, with a share of zero-out importance of {share}."


def _caveats(explained: Explained) -> Iterator[str]:
    yield (
        "These describe the models, and show no cause. Correlated characteristics share their credit, and a model "
        "that forecasts badly has explanations all the same."
    )
    sampled = explained.table("shap").group_by("group").agg(pl.col("sampled").max())
    counts = dict(sampled.rows())
    groups = f", {counts['top']:,} of them large stocks and {counts['bottom']:,} small" if explained.has_groups else ""
    yield (
        f"SHAP values come from a seeded sample of {counted(counts['all'], 'stock-month')}{groups}. They are exact for "
        f"trees and linear models. For others they are estimated from up to {explained.settings.orderings} orderings "
        "of the predictors."
    )


def _left_out(explained: Explained) -> Iterator[str]:
    if unexplained := explained.record.unexplained:
        partly = set(explained.study.tables["shap"]["model"])
        names = [
            f"{model} in {counted(len(years), 'test year')}" if model in partly else model
            for model, years in unexplained.items()
        ]
        yield f"Not explained: {listed(names)}, since {WHY_UNEXPLAINED}."
    if absent := [name for name in explained.settings.pictured if name.lower() not in explained.drawn]:
        yield f"The setting pictured names {listed(absent)}, but no explained model of that name uses any predictor."
