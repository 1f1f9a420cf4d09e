"""Sets two studies side by side."""

import polars as pl

from premia.tables import readable_results
from premia.workspace import Workspace
from premia_evaluation import compare


def compare_studies(here: Workspace, there: Workspace) -> pl.DataFrame:
    a, b = readable_results(here), readable_results(there)
    shared = [model for model in a.models if model in b.models]
    return compare(a.side_by_side(), b.side_by_side(), shared, a.features.horizon)
