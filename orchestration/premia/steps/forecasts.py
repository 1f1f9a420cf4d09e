"""For each model and test year, a fit and then its forecasts. A fit rests on earlier years alone."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

import numpy as np
import xxhash

from premia.folder.own_models import OWN_FOLDER, OwnModel
from premia.folder.workspace import Lineup, Workspace
from premia.steps.features import FEATURES
from premia.steps.keys import changes, sections_key, settings_key
from premia.steps.step import Step, Year
from premia_models.contract import Model
from premia_models.ensembles.distil import DISTIL, DistilOptions
from premia_models.fitting import fit_version
from premia_models.registry import COMBINERS, ENSEMBLES, MODELS
from premia_models.targets import reads_market_caps
from premia_schemas.records import FitRecord, ForecastRecord
from premia_schemas.result_tables import CONSTANT_MODEL
from premia_schemas.settings import OwnOptions
from premia_store.artefact import Artefact, Key
from premia_store.fingerprints import fingerprint
from premia_study.fits import Members, SavedFit, TestYear, YearFit, fit, fit_label, relative_effort, restored
from premia_study.given import EstimatorFit, FileFit
from premia_study.settings import ModelSpec, members_of

_BYTES_OF_LIBRARIES = 1.3e9


class FitStep(Step):
    """Fits one of premia's models or ensembles."""

    by_year = was_in_first_release = True

    def __init__(self, model: str, members: Sequence["FitStep"] = ()) -> None:
        method = MODELS.get(model) or ENSEMBLES.get(model)
        self.name, self.asset, self.relative_effort = f"fit_{model}", model, relative_effort(method)
        self.description = method.description if method else ""
        self.members, self.needs = members, tuple(members) or (FEATURES,)
        self.reads_past: bool = (
            method.reads_past if isinstance(method, Model) else any(step.reads_past for step in members)
        )

    def label(self, year: Year) -> str:
        return fit_label(self.asset, year)

    def effort(self, workspace: Workspace, year: Year) -> float:
        return self.relative_effort * FEATURES.test_year(workspace, year).fitted_rows

    def memory(self, workspace: Workspace, year: Year) -> float:
        """A generous estimate of the fit's peak, in bytes."""
        panel, rows = FEATURES.panel(workspace), FEATURES.test_year(workspace, year).fitted_rows
        predictors = len(panel.features) * (1 + len(panel.macro_variables))
        return _BYTES_OF_LIBRARIES + rows * (
            100 + 4 * len(panel.features) + MODELS[self.asset].bytes_a_value * predictors
        )

    def key(self, workspace: Workspace, year: Year) -> Key:
        spec, test_year = workspace.specs[self.asset], FEATURES.test_year(workspace, year)
        assert spec.method
        key = {f"model:{self.asset}": settings_key(spec.options)}
        if isinstance(spec.method, Model):
            version = fit_version(spec.method, workspace.settings.fitting, test_year.panel.record.ranked)
            past = _past_key(test_year, before=test_year.year) if self.reads_past else {}
            return {"version": version} | key | _fitting_key(test_year) | past
        members = members_of(spec, workspace.specs)
        fits = {
            f"fit:{step.asset}": step.address(workspace, year).fingerprint
            for step in self.members
            if step.asset in members
        }
        if isinstance(spec.options, DistilOptions):
            teacher = spec.options.teacher
            key["teacher"] = f"{COMBINERS[teacher].version} {settings_key(workspace.specs[teacher].options)}"
            key["given_members"] = " ".join(name for name in members if f"fit:{name}" not in fits)
        return {"version": str(spec.method.version)} | key | fits

    def build(self, workspace: Workspace, year: Year) -> None:
        test_year = FEATURES.test_year(workspace, year)
        saved = fit(workspace.specs[self.asset], test_year, workspace.specs, _fits_of(workspace, test_year))
        self.save(workspace, year, saved.files, saved.record)


class OwnStep(FitStep):
    """premia cannot refit a user's model. When its forecasts no longer suit the study, the step records why."""

    def __init__(self, model: str) -> None:
        super().__init__(model)
        self._constant, self.description = FitStep(CONSTANT_MODEL), "A model of your own."
        self.needs = (FEATURES, self._constant)

    def key(self, workspace: Workspace, year: Year) -> Key:
        path, options = OwnModel.of(workspace, self.asset).path, workspace.specs[self.asset].options
        assert isinstance(options, OwnOptions) and year
        return {
            "version": "1",
            "file": workspace.digests.of(path) if path.is_file() else "",
            "fill_missing": str(options.fill_missing),
            "constant": self._constant.address(workspace, year).fingerprint,
            **_data_key(FEATURES.test_year(workspace, year), [year]),
        }

    def build(self, workspace: Workspace, year: Year) -> None:
        self.save(workspace, year, {}, self._examine(workspace, FEATURES.test_year(workspace, year)))

    def _examine(self, workspace: Workspace, year: TestYear) -> FitRecord:
        model, again = OwnModel.of(workspace, self.asset), "premia keeps only its forecasts, so call add_model again."
        if (record := model.record) is None:
            return year.record(left_out=f"{OWN_FOLDER}/{model.path.name} is missing or damaged. Add the model again.")
        if record.horizon != year.panel.horizon:
            return year.record(left_out="it was added when the study had another horizon. Add the model again.")
        if record.given_as == "file":
            spec, members = workspace.specs[self.asset], _fits_of(workspace, year)
            return FileFit(spec, year, SavedFit(FitRecord()), members, model.rows).examined()
        if (made := record.years.get(year.year)) is None:
            return year.record(left_out=f"it has not been fitted for {year.year}. {again}")
        if changed := changes(made.key, estimator_key(year), year.settings):
            return year.record(left_out=f"{changed[0]} changed since it was fitted. {again}")
        fitted = made.fit.model_dump(include={"seconds", "validation_mse", "settings"})
        return year.record(given_as="estimator", **fitted)


class ForecastStep(Step):
    by_year = was_in_first_release = True

    def __init__(self, fit: FitStep) -> None:
        self.fit = fit
        self.needs = (fit, *(map(ForecastStep, fit.members) if fit.asset != DISTIL.name else ()))
        self.name, self.asset = f"forecasts_{fit.asset}", fit.asset
        self.description = f"{fit.description} Fitted on earlier years; forecasts every stock-month of its test year."

    def label(self, year: Year) -> str:
        return f"Forecasting with {self.asset} for {year}"

    def key(self, workspace: Workspace, year: Year) -> Key:
        assert year
        test_year = FEATURES.test_year(workspace, year)
        past = _past_key(test_year, before=year + 2) if self.fit.reads_past else {}
        return {"result:fit": self.fit.address(workspace, year).fingerprint} | _data_key(test_year, [year]) | past

    def build(self, workspace: Workspace, year: Year) -> None:
        from premia_evaluation import pooled_r2

        test_year = FEATURES.test_year(workspace, year)
        fitted, rows = _fits_of(workspace, test_year)(self.asset), test_year.rows("stock", "month", "excess_return")
        # Only a user's own model can be left out. It then has no rows.
        rows, values = (rows.clear(), np.empty(0)) if fitted.record.left_out else (rows, fitted.forecasts)
        record = ForecastRecord(rows=len(rows), r2=pooled_r2(rows["excess_return"].to_numpy(), values))
        files = {"forecasts": rows.select("stock", "month", forecast=values)}
        self.save(workspace, year, files, record, [self.fit.address(workspace, year)])


def forecast_steps(lineup: Lineup) -> dict[str, ForecastStep]:
    built_in = {name: FitStep(name) for name in lineup.models if name in MODELS and name not in lineup.added}
    members = built_in | {name: OwnStep(name) for name in lineup.added}
    # A teacher must forecast made-up rows, which stored forecasts cannot.
    fits = (
        members.get(name) or FitStep(name, [*(built_in if name == DISTIL.name else members).values()])
        for name in lineup.models
    )
    return {fit.asset: ForecastStep(fit) for fit in fits}


def stored_fit(
    workspace: Workspace, spec: ModelSpec, year: TestYear, fit: Artefact, forecasts: Artefact | None, members: Members
) -> YearFit:
    saved = SavedFit(
        FitRecord.model_validate(fit.record),
        fit.contents,
        fingerprint=fit.address.fingerprint,
        fitted_at=datetime.fromisoformat(fit.created_at),
        read_forecasts=None
        if forecasts is None
        else lambda: forecasts.table("forecasts", ["forecast"])["forecast"].to_numpy(),
    )
    if spec.method:
        return restored(spec, year, saved, members)
    model = OwnModel.of(workspace, spec.name)
    if saved.record.given_as == "estimator":
        return EstimatorFit(spec, year, saved, members, model.rows, partial(model.recorded, year.year))
    return FileFit(spec, year, saved, members, model.rows)


def _fits_of(workspace: Workspace, year: TestYear) -> Members:
    """Gives the year's fit of any model, from the store."""
    steps, fits = forecast_steps(workspace.lineup), dict[str, YearFit]()

    def fit_of(name: str) -> YearFit:
        if name not in fits:
            fit, forecasts = steps[name].fit.ensure(workspace, year.year), steps[name].fresh(workspace, year.year)
            fits[name] = stored_fit(workspace, workspace.specs[name], year, fit, forecasts, fit_of)
        return fits[name]

    return fit_of


def estimator_key(year: TestYear) -> Key:
    """All that an estimator's forecasts for a year rest on. That year's returns are no part of it."""
    rows, digest = year.test, xxhash.xxh3_128()
    industries = [rows.industry] if year.settings.fitting.industry_dummies else []
    for values in (rows.characteristics, rows.starts, rows.macro, *industries):
        digest.update(np.asarray(values).tobytes())
    return _fitting_key(year) | {f"predictors:{year.year}": digest.hexdigest()}


def rows_key(year: TestYear) -> Key:
    """The rows on which every model's forecasts for a test year rest."""
    return _fitting_key(year) | _data_key(year, [year.year])


def _fitting_key(year: TestYear) -> Key:
    split, with_caps = year.split, reads_market_caps(year.settings.fitting)
    validation = {"validation": f"{split.validation_years[0]} until {year.year}"}
    return sections_key(year.settings, "fitting", "seed") | validation | _data_key(year, split.fitted_years, with_caps)


def _past_key(year: TestYear, before: int) -> Key:
    """What the past's signals are made from, up to the test year, in rows whose targets are known `before` then."""
    years = [earlier for earlier in year.panel.years if earlier < before and earlier <= year.year]
    return {"past": fingerprint([seen.past for seen in year.panel.known(years, before)])}


def _data_key(year: TestYear, years: Sequence[int], with_caps: bool = False) -> Key:
    """All of these years that is used for a test year."""
    with_industries = year.settings.fitting.industry_dummies
    return {
        f"data:{past}": seen.values
        + (seen.industries if with_industries else "")
        + (seen.market_caps if with_caps else "")
        for past, seen in zip(years, year.panel.known(years, year.year), strict=True)
    }
