"""Why the models forecast what they do."""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Column, Heading, Paragraph, Sentences, Table
from premia_report.columns import names
from premia_report.formatting import counted, listed, percent
from premia_report.study.content import ReportContent
from premia_report.study.sections.explanations.explained import MACRO_MEANINGS, Explained, telling
from premia_report.study.sections.explanations.importance import across_models, importance
from premia_report.study.sections.explanations.shap import effects, extremes, shap
from premia_report.study.sections.explanations.size import large_against_small, size_answer
from premia_schemas.records import ExplanationRecord
from premia_schemas.settings import WHY_UNEXPLAINED

__all__ = ["driver_findings", "explanations"]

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
    for part in (across_models, importance, large_against_small, shap, extremes, effects, _glossary):
        yield from part(explained)


def driver_findings(study: ReportContent) -> Iterator[str]:
    if "shap" in study.tables:
        yield from _leaders(Explained(study))


def _leaders(explained: Explained) -> Iterator[str]:
    lead, meanings = explained.study.lead, telling(explained.meanings)
    shares = explained.table("importance").filter(pl.col("share") > 0, model=lead, method="zero", kind="characteristic")
    leaders = shares.sort("share", descending=True, maintain_order=True).head(_LEADERS)
    if named := [f"{name} ({meanings[name]})" if name in meanings else name for name in leaders["variable"]]:
        share = percent(float(leaders["share"].sum()), 0)
        yield f"{lead} gains most from {listed(named)}. That is {share} of all its zero-out importance."


def _glossary(explained: Explained) -> Iterator[Block]:
    used = set(explained.table("shap")["name"])
    meanings = {name: meaning for name, meaning in explained.meanings.items() if name in used}
    meanings |= {f"macro {name}": MACRO_MEANINGS.get(name, name) for name in explained.study.panel.macro_variables}
    themes = [explained.theme_of.get(name, "") for name in meanings]
    yield Heading("What the names mean", "each characteristic in words, and its theme")
    columns = [names("Name", meanings), Column("Meaning", list(meanings.values()), "text"), names("Theme", themes)]
    yield Table(
        "Characteristics and macro variables", columns, "A name such as a*b is a characteristic times a macro variable."
    )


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
        models = [
            f"{model} in {counted(len(years), 'test year')}" if model in partly else model
            for model, years in unexplained.items()
        ]
        yield f"Not explained: {listed(models)}, since {WHY_UNEXPLAINED}."
    drawn = {model.lower() for model in explained.drawn}
    if absent := [name for name in explained.settings.pictured if name.lower() not in drawn]:
        yield f"The setting pictured names {listed(absent)}, but no explained model of that name uses any predictor."
