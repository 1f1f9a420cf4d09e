"""Which differences in accuracy are more than chance."""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Column, Figure, Paragraph, Subplot, Table
from premia_report.charts.heat_map import HeatMap
from premia_report.columns import names, numbers, p_values
from premia_report.formatting import counted, decimal
from premia_report.study.content import ReportContent

STRONGEST_COLOUR = 4
TITLE = "Diebold-Mariano statistics"
SIGNIFICANCE = 0.05


def diebold_mariano(study: ReportContent) -> Iterator[Block]:
    dm = study.tables["dm"]
    if not dm["statistic"].count():
        yield Paragraph("This test needs two models and at least two scored months; the study has fewer.")
        return
    yield Paragraph(
        f"Each pair of models is compared on its mean squared errors in {counted(dm['months'][0], 'month')}. "
        "A positive value means that the model of the column is more accurate than the model of the row."
    )
    pairs = both_ways(dm)
    labels = [decimal(value) + ("*" if star else "") for value, star in pairs.select("statistic", "significant").rows()]
    pairs = pairs.with_columns(label=pl.Series(labels))
    star = (
        f"A star means significant at {SIGNIFICANCE:.0%}, two-sided, after Holm's adjustment for "
        f"{counted(dm['p'].count(), 'comparison')}."
    )
    cells = pairs.select("label", row="model_a", column="model_b", value="statistic")
    chart = HeatMap(cells, study.models, "Model", STRONGEST_COLOUR, column_order=study.models)
    yield Figure(TITLE, [Subplot(chart)], f"Blue favours the column, and orange the row. {star}")
    caption = f"Bold means significant before any adjustment. {star}"
    yield Table(TITLE, _upper_triangle(pairs, study.models), caption, for_reference=True)
    yield Table(
        "p-values of every pair",
        [
            names("Row", dm["model_a"]),
            names("Column", dm["model_b"]),
            numbers("Statistic", dm["statistic"]),
            p_values("p", dm["p"]),
            p_values("Holm", dm["p_holm"]),
        ],
        for_reference=True,
    )


def _upper_triangle(pairs: pl.DataFrame, models: list[str]) -> list[Column]:
    tests = {(test["model_a"], test["model_b"]): test for test in pairs.iter_rows(named=True)}
    columns = [names("Model", models[:-1])]
    for place, model in enumerate(models[1:], start=1):
        above = [tests[rival, model] for rival in models[:place]]
        cells = [test["label"] for test in above] + [""] * (len(models) - 1 - place)
        columns.append(Column(model, cells, "number", [test["significant_alone"] for test in above]))
    return columns


def both_ways(dm: pl.DataFrame) -> pl.DataFrame:
    """Each pair in both orders, with whether it is significant by itself and after Holm's adjustment."""
    swapped = dm.with_columns(model_a="model_b", model_b="model_a", statistic=-pl.col("statistic"))
    return pl.concat([dm, swapped]).with_columns(
        significant_alone=(pl.col("p") < SIGNIFICANCE).fill_null(False),
        significant=(pl.col("p_holm") < SIGNIFICANCE).fill_null(False),
    )
