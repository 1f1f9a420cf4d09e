"""Each fold's accuracy, and the ensembles' weights over the folds."""

from collections.abc import Iterator

import polars as pl

from premia_report.blocks import Block, Table
from premia_report.classification.accuracy import PLACES
from premia_report.columns import names, numbers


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
