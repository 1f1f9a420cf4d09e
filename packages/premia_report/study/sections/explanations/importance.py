"""Zero-out and permutation importance: by model, by theme and through time."""

from collections.abc import Iterator, Mapping, Sequence

import altair as alt
import polars as pl

from premia_report.blocks import Block, Figure, Heading, Paragraph, Subplot, Table
from premia_report.charts.heat_map import HeatMap
from premia_report.charts.rankings import ranking
from premia_report.columns import names, numbers
from premia_report.study.sections.explanations.explained import MACRO_MEANINGS, Explained, telling, with_meanings

_BARS, _MAPPED, _FOLLOWED = 10, 20, 10
_METHODS = {"zero": "zero-out", "permute": "permutation"}


def _share_map(cells: pl.DataFrame, rows: Sequence[str], title: str, meanings: Mapping[str, str]) -> Subplot:
    """`cells` has row, column and share."""
    cells = cells.filter(pl.col("row").is_in(rows)).drop_nulls("share").with_columns(value=100 * pl.col("share"))
    return Subplot(HeatMap(cells, rows, title, max([1, *cells["value"].abs()]), places=0, meanings=telling(meanings)))


def _lead_first(explained: Explained) -> pl.DataFrame:
    shares = explained.table("importance").drop_nulls("share")
    return shares.sort(pl.col("model") != explained.study.lead, maintain_order=True)


def _by_model(explained: Explained, kind: str) -> pl.DataFrame:
    """row, column and share, by zero-out importance."""
    shares = _lead_first(explained).filter(method="zero", kind=kind)
    return shares.select("share", row="variable", column="model")


def across_models(explained: Explained) -> Iterator[Block]:
    if (cells := _by_model(explained, "characteristic")).is_empty():
        return
    first = cells["column"][0]
    largest = cells.group_by("row", maintain_order=True).agg(pl.max("share")).top_k(_MAPPED, by=["share", "row"])
    own = cells.filter(column=first).join(largest, "row", "right", maintain_order="right")
    rows = own.sort("share", descending=True, nulls_last=True, maintain_order=True)["row"].to_list()
    caption = (
        "Zero-out importance is the fall in R² without a characteristic. These are shares of it, in percent and in the "
        f"order of {first}. A negative share means that the model does better without the characteristic, and a "
        "blank that the model does not have it."
    )
    if cells["row"].n_unique() > _MAPPED:
        caption += f" These are the {_MAPPED} with the highest share in any model."
    yield Figure(
        "Characteristics across models", [_share_map(cells, rows, "Characteristic", explained.meanings)], caption
    )


def importance(explained: Explained) -> Iterator[Block]:
    yield Heading("Importance", "by model, by theme and through time")
    table, by_model = explained.table("importance"), _by_model(explained, "characteristic")
    if by_model.is_empty():
        yield Paragraph("Importance is a fall in R², and there is none to show: it needs test rows that have returns.")
        return
    rows = "test R²" if explained.settings.importance_on == "test" else "R² on 24 months of each fit's own years"
    yield Paragraph(
        f"Zero-out importance is the fall in {rows} when one variable is neutralised in all its interactions, with "
        "the model held fixed. Permutation importance shuffles the variable instead. A share is of the sum of a "
        "model's absolute falls, and a negative one means that the model does better without the variable."
    )
    characteristics = _lead_first(explained).filter(kind="characteristic")
    yield Figure(
        "The most important characteristics of each model",
        [
            Subplot(_bars(falls, explained), str(model))
            for (model,), falls in characteristics.group_by("model", maintain_order=True)
        ],
    )
    if macro := explained.mean_shares("macro")["variable"].to_list():
        yield Figure(
            "Macro variables across models",
            [_share_map(_by_model(explained, "macro"), macro, "Variable", MACRO_MEANINGS)],
            "Zero-out share, in percent. They act only through their products with the characteristics.",
        )
    yield from _by_theme(by_model, explained)
    yield from _through_time(by_model["column"][0], by_model, explained)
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
    cells = cells.with_columns(pl.col("row").replace_strict(explained.theme_of))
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
            [_share_map(sums, order, "Theme", {})],
            "The sum of its characteristics' zero-out shares, in percent. The themes are model-labelled: a language "
            "model grouped the characteristics.",
        )


def _through_time(model: str, by_model: pl.DataFrame, explained: Explained) -> Iterator[Block]:
    followed = by_model.filter(column=model).sort("share", descending=True, maintain_order=True)["row"][:_FOLLOWED]
    yearly = explained.table("importance_by_year").filter(
        model=model, group="all", method="zero", kind="characteristic"
    )
    cells = yearly.sort("test_year", maintain_order=True).select("share", row="variable", column="test_year")
    if cells["column"].n_unique() > 1:
        yield Figure(
            "Importance through time",
            [_share_map(cells, followed.to_list(), "Characteristic", explained.meanings)],
            f"Zero-out share in {model} within each test year, in percent. One year is noisy.",
        )
