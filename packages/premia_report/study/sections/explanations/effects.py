"""Marginal effects, and how they change with size and the macro state."""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Figure, Heading, Paragraph, Subplot
from premia_report.charts.effects import effect_curves
from premia_report.formatting import listed
from premia_report.study.sections.explanations.explained import Explained
from premia_report.study.sections.explanations.meanings import MACRO_MEANINGS

_CURVES, _INTERACTIONS = 6, 3
# A return. Smaller differences between two curves are rounding.
_LEAST_INTERACTION = 1e-6


def effects(explained: Explained) -> Iterator[Block]:
    if not (models := explained.drawn):
        return
    yield Heading("Marginal effects")
    yield Paragraph(
        "The forecast as one characteristic moves through its percentiles, less the forecast at its median. The others "
        "stay at their medians, and the macro state at its mean. Curves are averaged over the test years."
    )
    table, leading = explained.table("effects"), explained.by_shap(models[0])[:_CURVES]
    plain = table.filter(pl.col("model").is_in(models), pl.col("characteristic").is_in(leading), given="nothing")
    plain, limits = plain.rename({"model": "line"}), _limits(plain)
    yield Figure(
        "The forecast along the leading characteristics",
        [
            Subplot(effect_curves(plain.filter(characteristic=name), models, explained.meanings[name], limits), name)
            for name in leading
        ],
    )
    pictured = table.filter(pl.col("model").is_in(models), pl.col("given") != "nothing")
    by_size, by_macro = pictured.filter(given="size"), pictured.filter(pl.col("given") != "size")
    yield from _interactions(by_size, "size", "the characteristic mvel1", explained)
    yield from _interactions(by_macro, "the macro state", "macro variables", explained)


def _interactions(curves: pl.DataFrame, subject: str, needed: str, explained: Explained) -> Iterator[Block]:
    if curves.is_empty():
        yield Paragraph(f"Interactions with {subject} need {needed}.")
        return
    keys = ["characteristic", "given"]
    wide = curves.pivot("level", index=["model", *keys, "percentile"], values="effect")
    gaps = wide.group_by("model", *keys, maintain_order=True).agg(gap=(pl.col("high") - pl.col("low")).abs().mean())
    gaps = gaps.filter(pl.col("gap") > _LEAST_INTERACTION).sort("gap", descending=True, maintain_order=True)
    # Linear models have none with size.
    model = next((model for model in explained.drawn if model in gaps["model"]), None)
    if model is None:
        yield Paragraph(f"No effect in {listed(explained.drawn)} changes with {subject}.")
        return
    strongest = gaps.filter(model=model).head(_INTERACTIONS)
    drawn, panels = curves.join(strongest, ["model", *keys], maintain_order="left"), []
    for name, given in strongest.select(keys).rows():
        lines = {"high": "large", "low": "small"} if given == "size" else {"high": "high", "low": "low"}
        rows = drawn.filter(characteristic=name, given=given).with_columns(line=pl.col("level").replace(lines))
        meaning = f"{explained.meanings[name]}, by {MACRO_MEANINGS.get(given, given)}"
        chart = effect_curves(rows, list(lines.values()), meaning, _limits(drawn))
        panels.append(Subplot(chart, f"{name}, by {given if given == 'size' else f'macro {given}'}"))
    caption = f"The effects that change most between the 10th and 90th percentiles of {subject}."
    yield Figure(f"{model}: interactions with {subject}", panels, caption)


def _limits(curves: pl.DataFrame) -> tuple[float, float]:
    return min(curves["effect"]), max(curves["effect"])
