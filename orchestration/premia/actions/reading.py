"""Reads a study's tables: the fresh ones, or else the last good ones with a warning. Never a mixture."""

import warnings
from dataclasses import replace

import polars as pl

from premia.folder.workspace import Workspace
from premia.steps.analyses import ANALYSES
from premia.steps.analyses.analysis import Analysis
from premia.steps.evaluation import EVALUATION, evaluated_results, fresh_results
from premia.steps.features import FEATURES
from premia.steps.plan import plan
from premia.steps.report import REPORT
from premia.steps.results import Results
from premia_schemas.errors import OutOfDateWarning, PartialResultsWarning, PremiaError, SettingsError, StoreError
from premia_store.artefact import Artefact
from premia_store.features import FeatureStore

_BY_YEAR = ("panel", "macro")
_OF_FEATURES = ("accounting", "features", "leak_check", "inputs", "industry_fill")
_OF_MODELS = ("fits", "forecasts")
_OF_EVALUATION = (
    "r2", "r2_by_year", "r2_by_decade", "r2_over_mean", "r2_without_largest", "rank_correlation", "dm", "split",
)  # fmt: skip
_OF_ANALYSES = {table: analysis for analysis in ANALYSES for table in analysis.tables}
TABLES = _BY_YEAR + _OF_FEATURES + _OF_MODELS + _OF_EVALUATION + tuple(_OF_ANALYSES)


def read_table(workspace: Workspace, name: str) -> pl.DataFrame:
    if name not in TABLES:
        raise SettingsError(f"There is no table {name!r}. Choose from {', '.join(TABLES)}.")
    if name in _BY_YEAR:
        return readable_features(workspace).table(name)
    if name in _OF_FEATURES:
        return readable_features(workspace).index.table(name)
    if name in _OF_ANALYSES:
        analysed = readable_analysis(workspace, _OF_ANALYSES[name])
        if name not in analysed.table_names:
            raise StoreError(f"The study has no table {name!r}. {analysed.facts['absent']}")
        return analysed.table(name)
    results = readable_results(workspace, scored=name in _OF_EVALUATION)
    if results.evaluation and name in _OF_EVALUATION:
        return results.evaluation.table(name)
    return results.fits() if name == "fits" else results.forecasts()


def status_table(workspace: Workspace) -> pl.DataFrame:
    lines = [(task.step.asset, task.year, task.state, task.reason) for task in plan(workspace)]
    schema = {"asset": pl.String, "test_year": pl.Int64, "state": pl.String, "reason": pl.String}
    return pl.DataFrame(lines, schema, orient="row")


def is_simulated(workspace: Workspace) -> bool:
    with warnings.catch_warnings(action="ignore", category=OutOfDateWarning):
        return bool(readable_features(workspace).index.facts["simulated"])


def readable_features(workspace: Workspace) -> FeatureStore:
    try:
        if FEATURES.fresh(workspace):
            return FEATURES.store(workspace)
    except PremiaError:
        pass  # `_last_good` reports it.
    return _last_good(workspace).features


def readable_results(workspace: Workspace, scored: bool = True) -> Results:
    """With `scored` false, forecasts from a run that has not got as far as the evaluation will do."""
    try:
        if FEATURES.fresh(workspace):
            results = replace(fresh_results(workspace), evaluation=EVALUATION.fresh(workspace))
            never_finished = not workspace.store.versions(REPORT.name, REPORT.partition(None))
            if results.evaluation:
                _warn_if_partial(results.evaluation)
            if results.evaluation or (results.made and not scored and never_finished):
                return results
    except PremiaError:
        pass  # `_last_good` reports it.
    return _last_good(workspace)


def readable_analysis(workspace: Workspace, analysis: Analysis) -> Artefact:
    try:
        if analysed := analysis.fresh(workspace):
            _warn_if_partial(EVALUATION.ensure(workspace))
            return analysed
    except PremiaError:
        pass  # `last_good_parts` reports it.
    return next(part for part in last_good_parts(workspace) if part.address.name == analysis.name)


def _warn_if_partial(evaluation: Artefact) -> None:
    if left_out := evaluation.facts["left_out"]:
        warnings.warn(" ".join(left_out), PartialResultsWarning, stacklevel=5)


def _why_out_of_date(workspace: Workspace) -> str:
    for task in plan(workspace):
        if task.state != "fresh":
            return f"{task.step.asset} {task.year or ''}".strip() + f": {task.reason}"
    return "a run was finishing just then"


def _last_good(workspace: Workspace) -> Results:
    return evaluated_results(workspace, last_good_parts(workspace)[0])


def last_good_parts(workspace: Workspace) -> list[Artefact]:
    """The evaluation and the analyses behind the newest report, with a warning that they are out of date."""
    report = workspace.store.latest(REPORT.name, REPORT.partition(None))
    try:
        reason = _why_out_of_date(workspace)
    except PremiaError as error:
        if report is None:
            raise
        reason = str(error).rstrip(".")
    if report is None:
        raise StoreError(f"The study has no results to read ({reason}). `premia run` makes them.")
    message = f"Out of date: these are the last good results ({reason}). `premia run` brings them up to date."
    warnings.warn(message, OutOfDateWarning, stacklevel=6)
    return [part for address in report.parts if (part := workspace.store.find(address))]
