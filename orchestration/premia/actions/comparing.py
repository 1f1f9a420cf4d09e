"""Sets two studies side by side."""

import polars as pl

from premia.actions.reading import readable_results
from premia.folder.workspace import Workspace
from premia.steps.analyses.portfolios import portfolio_rows
from premia_evaluation import compare
from premia_evaluation.portfolios import compare_portfolios


def compare_studies(here: Workspace, there: Workspace) -> pl.DataFrame:
    a, b = readable_results(here), readable_results(there)
    shared = [model for model in a.models if model in b.models]
    rows_a, rows_b = a.side_by_side(), b.side_by_side()
    accuracy = compare(rows_a, rows_b, shared, a.features.horizon)
    portfolios = compare_portfolios(portfolio_rows(a.features, rows_a), portfolio_rows(b.features, rows_b), shared)
    return accuracy.join(portfolios, "model", maintain_order="left")
