"""The page that `premia classify` writes: accuracy, the folds, and the ensembles' weights."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl
from scipy import stats

from premia_report.blocks import Block, Column, Figure, KeyFigure, Paragraph, Sentences, Subplot, Table, Verdict
from premia_report.charts.curves import roc_curves
from premia_report.columns import names, numbers, scores
from premia_report.formatting import SIGNIFICANT_T, decimal, percent, span
from premia_report.page import render_page

PLACES = 3


def render_classification(
    name: str,
    summary: Mapping[str, str],
    auc: pl.DataFrame,
    roc: pl.DataFrame,
    folds: pl.DataFrame,
    weights: pl.DataFrame,
    notes: Sequence[str],
) -> str:
    members = weights["member"].unique(maintain_order=True).to_list() or auc["model"].to_list()
    sections: dict[str, list[Block]] = {
        "Findings": [verdict(auc), roc_figure(roc, members), Sentences("caveats", notes)],
        "Accuracy": list(accuracy(auc)),
        "Folds": [by_fold(folds)],
        "Ensembles": list(mean_weights(weights)),
    }
    return render_page(name, summary, sections, subject="classification, on held-out rows")


def beats_chance(auc: pl.DataFrame) -> pl.DataFrame:
    """The models that clearly beat chance, best first.

    The intervals are widened by Bonferroni's rule, since among several models one would often pass by luck.
    """
    margin = (pl.col("auc") - pl.col("low")) / SIGNIFICANT_T * stats.norm.isf(0.025 / len(auc))
    return auc.filter(pl.col("auc") - margin > 0.5).sort("auc", descending=True, maintain_order=True)


def verdict(auc: pl.DataFrame) -> Verdict:
    events = KeyFigure("Events held out", f"{auc['events'][0]:,}", f"of {auc['rows'][0]:,} rows")
    if (clear := beats_chance(auc)).is_empty():
        lowest, highest = auc["auc"].sort().gather([0, -1])
        return Verdict(
            "No model is clearly better than chance.",
            "Allowing for how many were tried, no AUC is significantly above 0.5. Their order may be luck.",
            [KeyFigure("AUC of the models", span(lowest, highest), "0.5 is chance"), events],
        )
    best = clear.row(0, named=True)
    who = (
        "The model is"
        if len(auc) == 1
        else f"{len(clear)} of the {len(auc)} models {'are' if len(clear) > 1 else 'is'}"
    )
    return Verdict(
        f"{best['model']} tells the events from other rows, with an AUC of {decimal(best['auc'], PLACES)}.",
        f"{who} significantly better than chance. The best of several looks a little better than it is.",
        [
            KeyFigure("AUC", decimal(best["auc"], PLACES), f"95% interval {span(best['low'], best['high'], PLACES)}"),
            KeyFigure("Events in its top tenth", percent(best["caught_in_top_tenth"]), "10% is chance"),
            events,
        ],
    )


def _members_then_ensembles(table: pl.DataFrame, members: list[str]) -> list[pl.DataFrame]:
    is_member = pl.col("model").is_in(members)
    return [rows for rows in (table.filter(is_member), table.remove(is_member)) if len(rows)]


def roc_figure(roc: pl.DataFrame, members: list[str]) -> Figure:
    parts = zip(("Single models", "Ensembles"), _members_then_ensembles(roc, members), strict=False)
    panels = [Subplot(roc_curves(points), title) for title, points in parts]
    votes = " A vote is a yes or a no, so its curve has one corner." if "vote" in roc["model"] else ""
    return Figure("ROC curves", panels, f"The dashed line is chance.{votes}")


def accuracy(auc: pl.DataFrame) -> Iterator[Block]:
    yield Paragraph(
        "AUC is the chance that an event gets a higher score than another row: 0.5 is a coin and 1 is perfect. No "
        "row's label had a part in its own score."
    )
    yield Table(
        "AUC on held-out rows",
        [
            names("Model", auc["model"]),
            (scores if len(beats_chance(auc)) else numbers)("AUC", auc["auc"], PLACES),
            Column("95% interval", [span(low, high, PLACES) for low, high in auc["low", "high"].rows()], "number"),
            Column("Events in top tenth", list(map(percent, auc["caught_in_top_tenth"])), "number"),
        ],
        f"Pooled over {auc['rows'][0]:,} rows, of which {auc['events'][0]:,} are events. The intervals are DeLong's, "
        "clustered by firm if a column names one, and otherwise with the rows taken as independent. Each stands alone, "
        "with no allowance for how many models were tried.",
    )


def by_fold(folds: pl.DataFrame) -> Table:
    sizes = folds.unique("fold", maintain_order=True)
    columns = [names("Fold", sizes["fold"])]
    if "first" in sizes.columns:
        spans = sizes.select("first", "last").rows()
        columns.append(names("Held out", (first if first == last else f"{first} to {last}" for first, last in spans)))
    columns += [numbers("Rows", sizes["rows"], 0), numbers("Events", sizes["events"], 0)]
    by_model = folds.group_by("model", maintain_order=True)
    columns += [numbers(str(model), rows["auc"], PLACES) for (model,), rows in by_model]
    return Table("AUC by fold", columns, "A fold that holds only one class has no AUC.")


def mean_weights(weights: pl.DataFrame) -> Iterator[Block]:
    if weights.is_empty():
        return
    means = weights.drop_nulls("fold").pivot("ensemble", index="member", values="weight", aggregate_function="mean")
    yield Table(
        "Weights, averaged over the folds",
        [names("Member", means["member"]), numbers("blend", means["blend"]), numbers("stack", means["stack"])],
        "The blend weighs probabilities, and its weights sum to 1. The stack weighs log odds. Both learn from scores "
        "held out within each fold's training rows.",
    )
