"""How well each model tells the events from the other rows."""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Column, Figure, Paragraph, Sentences, Subplot, Table
from premia_report.charts.roc import roc_curves
from premia_report.columns import names, scores
from premia_report.formatting import decimal, percent, span

PLACES = 3


def findings(auc: pl.DataFrame, members: list[str]) -> Iterator[Block]:
    sentences = []
    for kind, rows in zip(("single model", "ensemble"), _members_then_ensembles(auc, members), strict=False):
        best = rows.sort("auc", descending=True, maintain_order=True).row(0, named=True)
        sentences.append(
            f"The best {kind} is {best['model']}, with an AUC of {decimal(best['auc'], PLACES)}. Its highest-scored "
            f"tenth of the rows holds {percent(best['caught_in_top_tenth'])} of the events."
        )
    if not (auc["low"] > 0.5).any():
        sentences.append("No model is clearly better than chance.")
    yield Sentences("findings", sentences)


def _members_then_ensembles(table: pl.DataFrame, members: list[str]) -> list[pl.DataFrame]:
    is_member = pl.col("model").is_in(members)
    return [rows for rows in (table.filter(is_member), table.remove(is_member)) if len(rows)]


def accuracy(auc: pl.DataFrame, roc: pl.DataFrame, members: list[str]) -> Iterator[Block]:
    yield Paragraph(
        "AUC is the chance that an event gets a higher score than another row: 0.5 is a coin and 1 is perfect. No "
        "row's label had a part in its own score. The best of several models looks a little better than it is."
    )
    parts = zip(("Single models", "Ensembles"), _members_then_ensembles(roc, members), strict=False)
    panels = [Subplot(roc_curves(points), title) for title, points in parts]
    votes = " A vote is a yes or a no, so its curve has one corner." * ("vote" in roc["model"])
    yield Figure("ROC curves", panels, f"The dashed line is chance.{votes}")
    yield Table(
        "AUC on held-out rows",
        [
            names("Model", auc["model"]),
            scores("AUC", auc["auc"], PLACES),
            Column("95% interval", [span(low, high, PLACES) for low, high in auc["low", "high"].rows()], "number"),
            Column("Events in top tenth", list(map(percent, auc["caught_in_top_tenth"])), "number"),
        ],
        f"Pooled over {auc['rows'][0]:,} rows, of which {auc['events'][0]:,} are events. The intervals are DeLong's, "
        "clustered by firm if a column names one, and otherwise with the rows taken as independent.",
    )
