"""The steps after the models: the evaluation, each year's explanations, the other analyses and the report."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from typing import Any

from premia.folder.workspace import Lineup, Workspace, settings_of
from premia.steps.designs import keep_trials, trial_name, trials_of, tried
from premia.steps.features import FEATURES
from premia.steps.forecasts import forecast_steps, stored_fit
from premia.steps.keys import sections_key, settings_key
from premia.steps.step import Step, Year
from premia_schemas.errors import PremiaError
from premia_schemas.records import EvaluationRecord, FitRecord, Record, ReportRecord
from premia_schemas.result_tables import tables_of
from premia_schemas.settings import Settings
from premia_store.artefact import Address, Artefact, Key
from premia_store.atomic import write_atomically
from premia_store.fingerprints import fingerprint
from premia_study import results, scoring
from premia_study.fits import TestYear, YearFit
from premia_study.panel import Tables
from premia_study.periods import describe_years
from premia_study.scoring import Analysis, Kind, Outcome, YearlyExplanation, explain_fits
from premia_study.settings import model_spec, new_settings


@dataclass(repr=False)
class StoredResults(results.Results):
    """One consistent set of results, whose analyses are read from the store."""

    workspace: Workspace | None = None
    stored: dict[str, Artefact] = field(default_factory=dict)
    """Each analysis's artefact, as far as they have been made."""

    def analyse(self, analysis: Analysis[Kind]) -> Outcome[Kind]:
        if (artefact := self.stored.get(analysis.name)) is None:
            return Outcome(analysis.record.model_validate({"why_no_tables": results.NEWER_THAN_STORED}))
        return Outcome(analysis.record.model_validate(artefact.record), artefact.tables)

    def other_trials(self) -> dict[str, list[float]]:
        assert self.workspace
        return tried(self.workspace, but=(trial_name(self.settings, self.panel, model) for model in self.models))

    def explained(self, explanation: YearlyExplanation, year: int) -> dict[str, Tables]:
        assert self.workspace
        listing = YEARLY_ANALYSES[explanation.name].ensure(self.workspace, year)
        parts = map(self.workspace.store.part, listing.parts)
        return {model: part.tables for model, part in zip(_Explained(**listing.record).models, parts, strict=True)}


def _results_of(
    workspace: Workspace,
    index: Artefact,
    forecasts: Iterable[tuple[str, Artefact]],
    settings_text: str,
    settings: Settings,
) -> StoredResults:
    """`forecasts` are each model's, a year at a time."""
    panel, fits, left_out = workspace.panel(index), dict[str, dict[int, YearFit]](), dict[str, str]()
    years: dict[int, TestYear] = {}
    for model, stored in forecasts:
        fit, number = workspace.store.part(stored.parts[0]), int(stored.address.partition)
        record, year = FitRecord.model_validate(fit.record), years.setdefault(number, TestYear(panel, settings, number))
        if record.left_out:
            left_out.setdefault(model, record.left_out)
            continue
        # Results that are out of date may hold a model that the settings no longer list.
        spec = model_spec(model, settings.model.get(model, {"own": record.given_as} if record.given_as else {}))
        members = partial(lambda number, name: fits[name][number], number)
        fits.setdefault(model, {})[number] = stored_fit(workspace, spec, year, fit, stored, members)
    # A model that is left out goes for all years: keeping its good ones would cut the others' down to match.
    scored = {model: by_year for model, by_year in fits.items() if model not in left_out}
    left_out |= {model: "" for model in settings.models if model not in (*fits, *left_out)}
    return StoredResults(
        panel, settings, scored, left_out, workspace.observer, workspace.folder.name, settings_text, workspace=workspace
    )


def _fresh_forecasts(workspace: Workspace, years: Iterable[int]) -> list[tuple[str, Artefact]]:
    steps = forecast_steps(workspace.lineup)
    return [(model, found) for model, step in steps.items() for year in years if (found := step.fresh(workspace, year))]


def fresh_results(workspace: Workspace, years: Iterable[int] | None = None) -> StoredResults:
    """Whatever forecasts are up to date, in these test years or all, with no analysis."""
    forecasts = _fresh_forecasts(workspace, years or FEATURES.splits(workspace))
    return _results_of(workspace, FEATURES.ensure(workspace), forecasts, workspace.settings_text, workspace.settings)


def analysed_results(
    workspace: Workspace, analyses: Sequence[Artefact], settings_text: str | None = None
) -> StoredResults:
    """The results that `analyses` describe, the evaluation first, whether or not they are still fresh."""
    text, settings = "", new_settings({}, None, None)
    # Only tables are asked of results whose settings cannot be read.
    with suppress(PremiaError):
        text = settings_text or workspace.settings_text
        settings = settings_of(text) if settings_text else workspace.settings
    index, *forecasts = map(workspace.store.part, analyses[0].parts)
    models = EvaluationRecord.model_validate(analyses[0].record).models
    found = _results_of(workspace, index, zip(models, forecasts, strict=True), text, settings)
    found.stored = {artefact.address.name: artefact for artefact in analyses}
    return found


class AnalysisStep(Step):
    def __init__(self, analysis: Analysis[Any], needs: Step) -> None:
        self.analysis, self.needs = analysis, (needs,)
        self.name, self.asset, self.description = analysis.name, analysis.name, analysis.description

    def draws_on(self, models: Lineup) -> tuple[Step, ...]:
        return tuple(YEARLY_ANALYSES[explanation.name] for explanation in self.analysis.yearly)

    def key(self, workspace: Workspace, year: Year) -> Key:
        analysis, (need,) = self.analysis, self.needs
        return {
            "version": " ".join(map(str, [analysis.version, *(part.version for part in analysis.yearly)])),
            "result:tables": " ".join(tables_of(analysis.name)),
            f"result:{need.name}": need.address(workspace, year).fingerprint,
            **sections_key(workspace.settings, *analysis.settings),
        }

    def build(self, workspace: Workspace, year: Year) -> None:
        evaluation = EVALUATION.ensure(workspace)
        self._save(workspace, analysed_results(workspace, [evaluation]), [evaluation.address])

    def _save(self, workspace: Workspace, study: StoredResults, parts: Sequence[Address]) -> None:
        outcome = self.analysis.made_of(study)
        self.save(workspace, None, outcome.tables, outcome.record, parts)


class EvaluationStep(AnalysisStep):
    """It pools whatever forecasts are fresh, and says what it went without."""

    def draws_on(self, models: Lineup) -> tuple[Step, ...]:
        return tuple(forecast_steps(models).values())

    def key(self, workspace: Workspace, year: Year) -> Key:
        years = FEATURES.splits(workspace)
        forecasts = {
            f"forecasts:{model} in {found.address.partition}": found.address.fingerprint
            for model, found in _fresh_forecasts(workspace, years)
        }
        study = {"result:models": " ".join(workspace.settings.models), "result:test years": describe_years(years)}
        return super().key(workspace, year) | study | forecasts

    def build(self, workspace: Workspace, year: Year) -> None:
        study, steps = fresh_results(workspace), forecast_steps(workspace.lineup)
        parts = [steps[model].address(workspace, number) for model, years in study.fits.items() for number in years]
        self._save(workspace, study, [FEATURES.address(workspace, None), *parts])


class _Explained(Record):
    models: list[str]


class ExplanationStep(Step):
    """Explains a test year's models. Each one's result is stored apart, so a new model leaves the others be."""

    by_year = True
    needs = (FEATURES,)

    def __init__(self, explanation: YearlyExplanation) -> None:
        self.explanation, self.description = explanation, explanation.description
        self.name = self.asset = explanation.name

    def draws_on(self, models: Lineup) -> tuple[Step, ...]:
        return tuple(forecast_steps(models).values())

    def label(self, year: Year) -> str:
        return f"Computing {self.asset} for {year}"

    def key(self, workspace: Workspace, year: Year) -> Key:
        keys = self._keys_by_model(workspace, year)
        return {name: value for key in keys.values() for name, value in key.items()}

    def build(self, workspace: Workspace, year: Year) -> None:
        assert year
        keys, store = self._keys_by_model(workspace, year), workspace.store
        addresses = {model: Address(f"{self.name}_{model}", str(year), fingerprint(key)) for model, key in keys.items()}
        if stale := [model for model, address in addresses.items() if not store.find(address)]:
            fits = fresh_results(workspace, [year]).fits
            with store.transaction() as transaction:
                for model, tables in explain_fits(
                    self.explanation, [fits[name][year] for name in stale if name in fits]
                ):
                    transaction.put(addresses[model].name, str(year), keys[model], tables, {})
        explained = {model: address for model, address in addresses.items() if store.find(address)}
        self.save(workspace, year, {}, _Explained(models=list(explained)), list(explained.values()))

    def _keys_by_model(self, workspace: Workspace, year: Year) -> dict[str, Key]:
        settings, test_year = workspace.settings, FEATURES.test_year(workspace, year)
        if not settings.explain.enabled:
            return {}
        years, last_fitted = test_year.panel.years, test_year.split.fitted_years[-1]
        shared = {
            "version": str(self.explanation.version),
            "section:explain": settings_key(settings.explain, only=self.explanation.settings),
            **sections_key(settings, "seed"),
            # The forecasts do not depend on market caps, and the groups do.
            f"panel:{year}": fingerprint(years[test_year.year].address),
            # At a 12-month horizon a fit sees only that year's January, and the usual macro state takes in all of it.
            f"data:{last_fitted}": years[last_fitted].whole.values,
        }
        forecasts = _fresh_forecasts(workspace, [test_year.year])
        return {model: shared | {f"forecasts:{model}": found.address.fingerprint} for model, found in forecasts}


class ReportStep(Step):
    """Its newest artefact also marks the last results that were good."""

    name = asset = "report"
    description = "The study's findings, tables and charts, as one HTML page that opens offline."

    def __init__(self, needs: Iterable[Step]) -> None:
        self.needs = tuple(needs)

    def key(self, workspace: Workspace, year: Year) -> Key:
        analyses = {f"result:{step.asset}": step.address(workspace, year).fingerprint for step in self.needs}
        return {"premia": version("premia"), **analyses, "study.toml": fingerprint(workspace.settings_text)}

    def fresh(self, workspace: Workspace, year: Year = None) -> Artefact | None:
        artefact, page = super().fresh(workspace, year), workspace.report_path
        is_its_page = artefact and page.is_file() and workspace.digests.of(page) == ReportRecord(**artefact.record).hash
        return artefact if is_its_page else None

    def build(self, workspace: Workspace, year: Year) -> None:
        analyses = [step.ensure(workspace) for step in self.needs]
        self._write(workspace, study := analysed_results(workspace, analyses))
        keep_trials(workspace.store, trials_of(study))
        record = ReportRecord(hash=workspace.digests.of(workspace.report_path), settings_text=workspace.settings_text)
        self.save(workspace, year, {}, record, [analysis.address for analysis in analyses])

    def last_good(self, workspace: Workspace) -> StoredResults | None:
        if report := workspace.store.latest(self.name, self.partition(None)):
            analyses = list(map(workspace.store.part, report.parts))
            return analysed_results(workspace, analyses, ReportRecord(**report.record).settings_text)
        return None

    def mark_out_of_date(self, workspace: Workspace, error: PremiaError) -> None:
        """So that nobody takes the old page for the new data's. The next good run writes it afresh."""
        # The error that the user must see is the first one.
        with suppress(PremiaError, OSError):
            if workspace.report_path.exists() and (last := self.last_good(workspace)):
                self._write(workspace, last, str(error))

    def _write(self, workspace: Workspace, study: StoredResults, out_of_date: str = "") -> None:
        from premia_report.study.page import render_report

        write_atomically(workspace.report_path, render_report(study.report_content(out_of_date)).encode())


EVALUATION = EvaluationStep(scoring.EVALUATION, FEATURES)
ANALYSES = {
    name: EVALUATION if name == EVALUATION.name else AnalysisStep(analysis, EVALUATION)
    for name, analysis in results.ANALYSES.items()
}
YEARLY_ANALYSES = {part.name: ExplanationStep(part) for step in ANALYSES.values() for part in step.analysis.yearly}
REPORT = ReportStep(ANALYSES.values())
POOLED: tuple[Step, ...] = (*ANALYSES.values(), REPORT)
