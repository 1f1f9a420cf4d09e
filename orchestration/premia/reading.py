"""Reads a study's results: the fresh ones, or else the last good ones with a warning. Never a mixture."""

import warnings
from contextlib import suppress

import polars as pl

from premia.folder.workspace import Workspace
from premia.steps.designs import last_sweep
from premia.steps.features import FEATURES
from premia.steps.plan import plan
from premia.steps.results import ANALYSES, EVALUATION, REPORT, StoredResults, analysed_results, fresh_results
from premia_schemas.errors import OutOfDateWarning, PartialResultsWarning, PremiaError, StoreError
from premia_schemas.records import EvaluationRecord
from premia_schemas.result_tables import table_schema
from premia_study.panel import Panel


def read_table(workspace: Workspace, name: str) -> pl.DataFrame:
    source = table_schema(name).source
    if source == "features":
        return readable_panel(workspace).table(name)
    if source == "sweep":
        return last_sweep(workspace)
    if source == "models" and not workspace.store.versions(REPORT.name, REPORT.partition(None)):
        # Forecasts from a first run that has not got as far as the evaluation will do.
        with suppress(PremiaError):
            if (
                FEATURES.fresh(workspace)
                and not EVALUATION.fresh(workspace)
                and (made := fresh_results(workspace)).fits
            ):
                return made.table(name)
    return readable_results(workspace, *ANALYSES.keys() & {source}).table(name)


def readable_panel(workspace: Workspace) -> Panel:
    with suppress(PremiaError):  # `_last_good` reports it.
        if FEATURES.fresh(workspace):
            return FEATURES.panel(workspace)
    return _last_good(workspace).panel


def readable_results(workspace: Workspace, *analyses: str) -> StoredResults:
    """With the evaluation, and these other analyses."""
    with suppress(PremiaError):  # `_last_good` reports it.
        found = [artefact for name in (EVALUATION.name, *analyses) if (artefact := ANALYSES[name].fresh(workspace))]
        if len(found) > len(analyses):
            if left_out := EvaluationRecord.model_validate(found[0].record).left_out:
                warnings.warn(" ".join(left_out), PartialResultsWarning, stacklevel=4)
            return analysed_results(workspace, found)
    return _last_good(workspace)


def results_with(workspace: Workspace, model: str, year: int) -> StoredResults:
    """Results that hold this fit if any do, even one that no run has scored yet."""
    with suppress(PremiaError):  # `_last_good` reports it.
        if FEATURES.fresh(workspace):
            fresh, name = fresh_results(workspace), model.strip().lower()
            has_been_fitted = workspace.store.versions(f"fit_{name}", str(year)) and REPORT.last_good(workspace)
            if year in fresh.fits.get(name, ()) or fresh.left_out.get(name) or not has_been_fitted:
                return fresh
    return _last_good(workspace)


def _last_good(workspace: Workspace) -> StoredResults:
    results = REPORT.last_good(workspace)
    try:
        unfinished = (task for task in plan(workspace) if task.state != "fresh")
        reasons = (f"{task.step.asset} {task.year or ''}".strip() + f": {task.reason}" for task in unfinished)
        reason = next(reasons, "a run was finishing just then")
    except PremiaError as error:
        if results is None:
            raise
        reason = str(error).rstrip(".")
    if results is None:
        raise StoreError(f"The study has no results to read ({reason}). `premia run` makes them.")
    message = f"Out of date: these are the last good results ({reason}). `premia run` brings them up to date."
    warnings.warn(message, OutOfDateWarning, stacklevel=5)
    return results
