"""Zero-out and permutation importance: by model, by theme and through time."""

from collections.abc import Iterator

import altair as alt
import polars as pl

from premia_report.blocks import Block, Figure, Heading, Paragraph, Subplot, Table
from premia_report.charts.rankings import ranking, share_map
from premia_report.columns import names, numbers
from premia_report.study.sections.explanations.explained import MACRO_MEANINGS, Explained, with_meanings

_BARS, _MAPPED, _FOLLOWED = 10, 20, 10
_METHODS = {"zero": "zero-out", "permute": "permutation"}


def importance(explained: Explained) -> Iterator[Block]:
    yield Heading("Importance")
    table, ranked = explained.table("importance"), explained.mean_shares("characteristic")["variable"].to_list()
    if not ranked:
        yield Paragraph("Importance is a fall in R², and there is none to show: it needs test rows that have returns.")
        return
    rows = "test R²" if explained.settings.importance_on == "test" else "R² on 24 months of each fit's own years"
    yield Paragraph(
        f"Zero-out importance is the fall in {rows} when one variable is neutralised in all its interactions, with "
        "the model held fixed. Permutation importance shuffles the variable instead. A share is of the sum of a "
        "model's absolute falls, and a negative one means that the model does better without the variable."
    )
    characteristics = table.filter(kind="characteristic").drop_nulls("share")
    yield Figure(
        "The most important characteristics of each model",
        [
            Subplot(_bars(falls, explained), str(model))
            for (model,), falls in characteristics.group_by("model", maintain_order=True)
        ],
    )
    cells = table.filter(method="zero").select("kind", "share", row="variable", column="model")
    by_model = cells.filter(kind="characteristic")
    yield Figure(
        "Characteristics across models",
        [Subplot(share_map(by_model, ranked[:_MAPPED], ("Characteristic", "Model"), explained.meanings))],
        "Zero-out share, in percent." + (f" The {_MAPPED} that have most on average." if len(ranked) > _MAPPED else ""),
    )
    if macro := explained.mean_shares("macro")["variable"].to_list():
        yield Figure(
            "Macro variables across models",
            [Subplot(share_map(cells.filter(kind="macro"), macro, ("Variable", "Model"), MACRO_MEANINGS))],
            "Zero-out share, in percent. They act only through their products with the characteristics.",
        )
    yield from _by_theme(by_model, explained)
    yield from _through_time(ranked[:_FOLLOWED], explained)
    if len(industry := table.filter(kind="industry")):
        falls = [
            numbers(title.capitalize(), industry.filter(method=key)["delta_r2"], 3) for key, title in _METHODS.items()
        ]
        models = names("Model", industry.filter(method="zero")["model"])
        yield Table("Fall in R² without industry, in points", [models, *falls], for_reference=True)


def _bars(falls: pl.DataFrame, explained: Explained) -> alt.LayerChart:
    shares = falls.select(pl.col("method").replace(_METHODS), name="variable", share=100 * pl.col("share"))
    wide = shares.pivot("method", on_columns=list(_METHODS.values()), index="name", values="share")
    top = wide.sort("zero-out", descending=True, nulls_last=True, maintain_order=True).head(_BARS)
    return ranking(with_meanings(top, explained.meanings), "Share, %", "zero-out", ["permutation"])


def _by_theme(cells: pl.DataFrame, explained: Explained) -> Iterator[Block]:
    cells = cells.drop_nulls("share").with_columns(pl.col("row").replace_strict(explained.theme_of))
    sums = cells.group_by("row", "column", maintain_order=True).agg(pl.col("share").sum())
    totals = (
        sums.filter(pl.col("column").is_in(explained.averaged))
        .group_by("row", maintain_order=True)
        .agg(pl.col("share").sum())
    )
    if len(totals) > 1:
        order = totals.sort("share", descending=True, maintain_order=True)["row"].to_list()
        yield Figure(
            "Importance by theme",
            [Subplot(share_map(sums, order, ("Theme", "Model"), explained.themes))],
            "The sum of its characteristics' zero-out shares, in percent. The themes are model-labelled: a language "
            "model grouped the characteristics.",
        )


def _through_time(followed: list[str], explained: Explained) -> Iterator[Block]:
    yearly = explained.to_average("importance_by_year").filter(group="all", method="zero", kind="characteristic")
    cells = yearly.group_by(row="variable", column="test_year", maintain_order=True).agg(pl.col("share").mean())
    if cells["column"].n_unique() > 1:
        cells = cells.sort("column", maintain_order=True)
        yield Figure(
            "Importance through time",
            [Subplot(share_map(cells, followed, ("Characteristic", "Test year"), explained.meanings))],
            f"Zero-out share within each test year, in percent. {explained.averaged_over}. One year is noisy.",
        )
