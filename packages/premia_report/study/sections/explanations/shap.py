"""The pictured models' SHAP values, on average and row by row."""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Figure, Heading, Paragraph, Subplot
from premia_report.charts.contributions import beeswarm
from premia_report.charts.rankings import ranking
from premia_report.formatting import counted, listed
from premia_report.study.sections.explanations.explained import GROUP_NAMES, Explained
from premia_report.study.sections.explanations.meanings import with_meanings

_BARS, _SWARMS = 20, 10
_MEASURE = "Mean |SHAP|, %"


def shap(explained: Explained) -> Iterator[Block]:
    if not (models := explained.drawn):
        return
    yield Heading("SHAP values")
    by_default = "the best by R²" + ", ensembles aside" * bool(explained.study.ensembles)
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
    for model in models:
        own = sizes.filter(model=model, level="predictor")
        panels = [
            Subplot(ranking(_top(rows, "size", explained), _MEASURE, "size", reach=max(own["size"])), f"{group} stocks")
            for (group,), rows in own.group_by("group", maintain_order=True)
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
