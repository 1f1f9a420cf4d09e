"""The drawn models' SHAP values on average, row by row and at the extremes, and their marginal effects."""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Figure, Heading, Paragraph, Subplot
from premia_report.charts.contributions import beeswarm, decision_plot, waterfall
from premia_report.charts.curves import effect_curves
from premia_report.charts.rankings import ranking
from premia_report.formatting import counted, listed, percent
from premia_report.study.sections.explanations.explained import (
    GROUP_NAMES,
    MACRO_MEANINGS,
    Explained,
    telling,
    with_meanings,
)

_BARS, _SWARMS = 20, 10
_MEASURE = "Mean |SHAP|, %"
_CURVES, _INTERACTIONS = 6, 3
# A return. Smaller differences between two curves are rounding.
_LEAST_INTERACTION = 1e-6


def shap(explained: Explained) -> Iterator[Block]:
    if not (models := explained.drawn):
        return
    yield Heading("SHAP values", "what moves the forecasts, and which way")
    by_default = "the best by R², ensembles aside" if explained.study.ensembles else "the best by R²"
    if "mix" in models:
        by_default = f"the default model and {by_default}" if models[1:] else "the default model"
    chosen = "as the setting pictured asks" if explained.settings.pictured else by_default
    yield Paragraph(
        "A SHAP value is one predictor's contribution to one forecast, in points of return. From here on the pictures "
        f"are of {listed(models)}, {chosen}. The tables shap and effects have every model."
    )
    sizes = explained.table("shap").with_columns(pl.col("group").replace(GROUP_NAMES), size=100 * pl.col("mean_abs"))
    yield Figure(
        "Mean absolute SHAP value by characteristic",
        [_by_characteristic(sizes.filter(model=model, level="characteristic"), model, explained) for model in models],
        "A characteristic's predictors are summed within each row first.",
    )
    # Without macro variables or size groups, these would repeat the figure above.
    for model in models if explained.study.panel.macro_variables or explained.has_groups else ():
        predictors = sizes.filter(model=model, level="predictor")
        panels = [
            Subplot(
                ranking(_top(rows, "size", explained), _MEASURE, "size", reach=max(predictors["size"])),
                f"{group} stocks",
            )
            for (group,), rows in predictors.group_by("group", maintain_order=True)
        ]
        yield Figure(f"{model}: the leading predictors", panels)
    sample = explained.study.tables["shap_sample"]
    swarms = {model: pl.DataFrame({"name": explained.by_shap(model)[:_SWARMS]}) for model in models}
    dots = len(sample.filter(model=models[0], name=sample["name"][0]))
    yield Figure(
        "SHAP values row by row",
        [
            Subplot(beeswarm(sample.filter(model=model), with_meanings(names, explained.meanings)), model)
            for model, names in swarms.items()
        ],
        f"A dot for each of {counted(dots, 'stock-month')} of the sample, coloured by the characteristic's value.",
    )


def _by_characteristic(sizes: pl.DataFrame, model: str, explained: Explained) -> Subplot:
    wide = sizes.pivot("group", index="name", values="size")
    return Subplot(ranking(_top(wide, "all", explained), _MEASURE, "all", wide.columns[2:]), model)


def _top(rows: pl.DataFrame, column: str, explained: Explained) -> pl.DataFrame:
    return with_meanings(rows.sort(column, descending=True, maintain_order=True).head(_BARS), explained.meanings)


def extremes(explained: Explained) -> Iterator[Block]:
    if "shap_extremes" not in explained.study.tables:
        return
    yield Heading("The best and worst forecasts", "single forecasts, step by step")
    yield Paragraph(
        "By absolute error, in each model's best year by R² of those in which it tells stocks apart. "
        "The error is nearly all in the return, so the best are lucky and the worst are stocks that moved most. "
        "The command premia explain shows any other stock and month."
    )
    for (end,), rows in explained.study.tables["shap_extremes"].group_by("extreme", maintain_order=True):
        decisions, waterfalls = [], []
        for (model,), drawn in rows.group_by("model", maintain_order=True):
            paths = {_label(one): one for one in drawn.filter(picture="decision").partition_by("stock", "month")}
            decisions.append(Subplot(decision_plot(paths), f"{model}, {drawn['month'][0].year}"))
            steps = drawn.filter(picture="waterfall")
            waterfalls.append(Subplot(waterfall(steps), f"{model}: {_label(steps)}"))
        caption = "Each line is one stock-month, from its base value to its forecast; blue if it ends higher."
        yield Figure(f"Decision plots of the {end} forecasts", decisions, caption)
        yield Figure(f"Waterfall of the {end} forecast", waterfalls)


def _label(forecast: pl.DataFrame) -> str:
    stock, month, earned = forecast.select("stock", "month", "excess_return").row(0)
    return f"{stock} in {month:%Y-%m}, earned {percent(earned)}"


def effects(explained: Explained) -> Iterator[Block]:
    if not (models := explained.drawn):
        return
    yield Heading("Marginal effects", "the forecast along one characteristic")
    yield Paragraph(
        "The forecast as one characteristic moves through its percentiles, less the forecast at its median. The others "
        "stay at their medians, and the macro state at its mean. Curves are averaged over the test years."
    )
    table, leading = explained.table("effects"), explained.by_shap(models[0])[:_CURVES]
    plain = table.filter(pl.col("model").is_in(models), pl.col("characteristic").is_in(leading), given="nothing")
    meanings = telling(explained.meanings)
    plain, limits = plain.rename({"model": "line"}), _limits(plain)
    yield Figure(
        "The forecast along the leading characteristics",
        [
            Subplot(
                effect_curves(plain.filter(characteristic=name), models, explained.meanings[name], limits),
                f"{name}: {meanings[name]}" if name in meanings else name,
            )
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
