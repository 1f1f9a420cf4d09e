"""Reads and validates a study's inputs, and stores nothing."""

from dataclasses import dataclass

import polars as pl

from premia.folder.workspace import Workspace
from premia_features.panel import build_panel
from premia_features.rows.stock_months import stock_months
from premia_models.splits import split_table, walk_forward


@dataclass(frozen=True)
class Check:
    accounting: pl.DataFrame
    split: pl.DataFrame
    features: pl.DataFrame
    leak_check: pl.DataFrame
    notes: list[str]
    simulated: bool


def check_inputs(workspace: Workspace) -> Check:
    settings, inputs = workspace.settings, workspace.read_inputs()
    workspace.observer.note("Checking features")
    source = stock_months(inputs, settings)
    years = source.rows_by_year
    split = split_table(years, walk_forward(years, settings.split).values())
    summary = build_panel(source, settings.features, on_year=lambda year: None)
    notes = [*source.notes, *source.caveats]
    return Check(source.accounting, split, summary.features, summary.leak_check, notes, inputs.simulated)
