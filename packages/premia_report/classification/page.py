"""The page that `premia classify` writes."""

from collections.abc import Mapping, Sequence

import polars as pl

from premia_report.blocks import Block, Sentences
from premia_report.classification.accuracy import accuracy, findings
from premia_report.classification.folds import by_fold, mean_weights
from premia_report.page import render_page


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
        "Accuracy": [*findings(auc, members), Sentences("caveats", notes), *accuracy(auc, roc, members)],
        "Folds": [by_fold(folds)],
        "Ensembles": list(mean_weights(weights)),
    }
    return render_page(name, summary, sections, subject="classification, on held-out rows")
