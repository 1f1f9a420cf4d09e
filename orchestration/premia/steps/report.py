"""Writes report.html. Its newest artefact also marks the last results that were good."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING

from premia.folder.settings_file import described
from premia.folder.workspace import Workspace
from premia.steps.analyses import ANALYSES
from premia.steps.evaluation import EVALUATION, evaluated_results
from premia.steps.results import Results
from premia.steps.step import Step, Year
from premia_schemas.registry import THESIS_CHARACTERISTICS
from premia_schemas.settings import Settings
from premia_store.artefact import Artefact, Basis
from premia_store.atomic import write_atomically
from premia_store.fingerprints import fingerprint

if TYPE_CHECKING:
    from premia_report import ReportContent

_LIBRARIES = ("premia", "numpy", "polars", "numba", "xgboost", "tensorflow", "optuna", "dagster")


class WriteReport(Step):
    name = asset = "report"
    description = "The study's findings, tables and charts, as one HTML page that opens offline."
    needs = (EVALUATION, *ANALYSES)

    def basis(self, workspace: Workspace, year: Year) -> Basis:
        return {
            "premia's version": version("premia"),
            **{f"the {step.asset}": step.address(workspace, year).fingerprint for step in self.needs},
            "study.toml": fingerprint(workspace.settings_text),
        }

    def fresh(self, workspace: Workspace, year: Year = None) -> Artefact | None:
        artefact, page = super().fresh(workspace, year), workspace.report_path
        return (
            artefact if artefact and page.is_file() and workspace.digests.of(page) == artefact.facts["hash"] else None
        )

    def build(self, workspace: Workspace, year: Year) -> None:
        from premia_report import render_report

        parts = [step.ensure(workspace) for step in self.needs]
        write_atomically(workspace.report_path, render_report(report_content(workspace, parts)).encode())
        facts = {"hash": workspace.digests.of(workspace.report_path)}
        self.save(workspace, year, {}, facts, [part.address for part in parts])


def report_content(workspace: Workspace, parts: Sequence[Artefact]) -> "ReportContent":
    """`parts` are the evaluation, then the analyses."""
    from premia_report import ReportContent

    results, settings = evaluated_results(workspace, parts[0]), workspace.settings
    index = results.features.index
    tables = {name: part.table(name) for part in (index, *parts) for name in part.table_names}
    return ReportContent(
        name=workspace.folder.name,
        preset=settings.preset,
        simulated=index.facts["simulated"],
        tables=tables | {"fits": results.fits()},
        facts={part.address.name: part.facts for part in (index, *parts)},
        leak_threshold=settings.features.leak_threshold,
        notes=index.facts["notes"],
        accuracy_notes=accuracy_notes(results, settings),
        descriptions={model: described(model)[1] for model in results.models},
        settings_text=workspace.settings_text,
        versions={library: version(library) for library in _LIBRARIES},
    )


def accuracy_notes(results: Results, settings: Settings) -> list[str]:
    facts = results.features.index.facts
    scored = results.evaluation.facts if results.evaluation else {}
    notes = [*scored.get("left_out", ()), *scored.get("caveats", ()), *facts["caveats"]]
    if results.evaluation and results.evaluation.table("r2").is_empty():
        notes.append("No test row has a return yet, so there is nothing to score.")
    from_thesis = set(results.features.features) & set(THESIS_CHARACTERISTICS)
    chosen = settings.features.characteristics
    if from_thesis and chosen != "all" and (settings.preset == "thesis" or set(chosen) == set(THESIS_CHARACTERISTICS)):
        notes.append(
            "The thesis picked its characteristics from those that did best in Gu, Kelly and Xiu's test years, so "
            "on US stocks up to 2016 the choice has hindsight in it."
        )
    if settings.features.scaling == "minmax":
        notes.append(
            "Characteristics are scaled by each month's minimum and maximum, as in the thesis. One extreme stock "
            'then shifts a whole column, which can ruin a model that does well with scaling = "rank".'
        )
    if results.features.macro_variables and settings.features.takes_interpolated_macro:
        notes.append(
            "Goyal's earnings and dividends are interpolated from reports that came out later. This study, like the "
            "papers, uses them sooner than they were known."
        )
    if settings.features.leak_threshold == 1:
        notes.append("The leak check is switched off.")
    return notes


REPORT = WriteReport()
