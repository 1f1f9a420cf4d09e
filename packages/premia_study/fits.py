"""Fits any of a study's models for one test year, and makes a usable model of what the fit left."""

import time
import timeit
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from premia_explain.parts import Combination, Recorded, Term
from premia_features.design import PanelArrays
from premia_features.macro_scaling import MacroScaler
from premia_models.contract import Forecaster, Model
from premia_models.device import fitting_on
from premia_models.ensembles.contract import Combiner, Rule, Scores
from premia_models.ensembles.distil import DistilOptions, distil
from premia_models.fitted import Encoding, Fitted
from premia_models.fitting import Windows, fit_year, naming_failures
from premia_models.linear.forecaster import Linear
from premia_models.networks.forecaster import Networks
from premia_models.splits import Split, yearly_splits
from premia_schemas.arrays import Doubles
from premia_schemas.errors import FitError, SettingsError
from premia_schemas.records import FitRecord
from premia_schemas.settings import Settings
from premia_study.panel import Panel, feature_versions
from premia_study.settings import ModelSpec, members_of

_REFITTED, _STUDENT_FILE = "refitted_", "model.safetensors"
# Of distil, and of a model whose forecasts the user gave.
_STUDENT_EFFORT, _GIVEN_EFFORT = 20, 0.1


@dataclass(frozen=True)
class TestYear:
    """The rows that one test year's models are trained, tuned and tested on."""

    __test__ = False  # So that pytest does not take it for a class of tests.

    panel: Panel
    settings: Settings
    year: int
    known_split: Split | None = None
    """Saves working it out."""

    @cached_property
    def split(self) -> Split:
        return self.known_split or yearly_splits(self.panel.rows_by_year, self.settings.split)[self.year]

    @property
    def validation(self) -> PanelArrays:
        return self.panel.scored(self.split.validation_years, self.year)

    @property
    def windows(self) -> Windows:
        # Rows whose targets reach into the next window are left out.
        training = self.panel.scored(self.split.training_years, before=self.split.validation_years[0])
        return Windows(training, self.validation, self.panel.scored(self.split.fitted_years, self.year))

    @property
    def test(self) -> PanelArrays:
        return self.panel.to_forecast(self.year)

    @property
    def fitted_rows(self) -> int:
        return sum(self.panel.years[past].scored_rows for past in self.split.fitted_years)

    def rows(self, *columns: str) -> pl.DataFrame:
        """These columns of the year's `panel`."""
        return self.panel.rows("panel", [self.year], list(columns))

    def record(self, **fields: Any) -> FitRecord:
        return FitRecord(features=feature_versions(self.panel.known(self.split.fitted_years, self.year)), **fields)


@dataclass(frozen=True)
class SavedFit:
    """What a fit leaves. A stored study keeps exactly this, so it forecasts as a study in memory does."""

    record: FitRecord
    files: Mapping[str, bytes] = field(default_factory=dict)
    regressors: Mapping[str, Forecaster] = field(default_factory=dict)
    """A user's fitted regressors, which have no file."""
    fingerprint: str | None = None
    fitted_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    read_forecasts: Callable[[], Doubles] | None = None
    """Gives the test year's forecasts, if they are stored."""


Members = Callable[[str], "YearFit"]
"""Gives the same test year's fit of another model."""


@dataclass
class YearFit(ABC):
    """One model, fitted for one test year."""

    spec: ModelSpec
    year: TestYear
    saved: SavedFit
    member: Members

    @property
    def record(self) -> FitRecord:
        return self.saved.record

    @property
    def forecasts(self) -> Doubles:
        """For every row of the test year. Stored ones are not kept, or each analysis would leave a copy of them all."""
        return self.saved.read_forecasts() if self.saved.read_forecasts else self._computed_forecasts

    @cached_property
    def _computed_forecasts(self) -> Doubles:
        with naming_failures(self.spec.name, self.year.year):
            if not np.isfinite(forecasts := self.forecast_test_year()).all():
                raise FitError("its forecasts are not finite")
        return forecasts

    def forecast_test_year(self) -> Doubles:
        return self.predict(self.year.test)

    def predict(self, rows: PanelArrays) -> Doubles:
        raise SettingsError(f"premia keeps only the forecasts of {self.spec.name}, so it cannot forecast other rows.")

    def validation_forecasts(self) -> Doubles | None:
        """From a model that never saw those years, if there is one."""
        return None

    def term(self) -> Term:
        """How it enters an explanation."""
        return Recorded(self.forecasts)

    @abstractmethod
    def combination(self) -> Combination | None:
        """None if nothing is known of it but its forecasts."""


class SingleFit(YearFit):
    """The model from the training years, and with `refit` a second one from all the fitted years."""

    @cached_property
    def final(self) -> Fitted:
        """The one that forecasts the test year."""
        refitted = self.record.refitted_encoding
        return self._load(_REFITTED, refitted) if refitted else self._load("", self.record.encoding)

    def predict(self, rows: PanelArrays) -> Doubles:
        return self.final.predict(rows)

    def validation_forecasts(self) -> Doubles:
        return self._load("", self.record.encoding).predict(self.year.validation)

    def term(self) -> Term:
        return self.final

    def combination(self) -> Combination:
        return Combination({self.spec.name: (1.0, self.final)})

    def _load(self, stage: str, encoding: dict[str, Any] | None) -> Fitted:
        assert encoding is not None
        method, files = self.spec.method, self.saved.files
        if not isinstance(method, Model):
            return Fitted(Networks.from_bytes(files[_STUDENT_FILE]), Encoding.from_json(encoding))
        # Under any suffix, since an earlier version may have kept this model in another format.
        stored = (data for name, data in files.items() if name.startswith(f"{stage}model."))
        forecaster = self.saved.regressors.get(stage) or method.load(next(stored))
        return Fitted(forecaster, Encoding.from_json(encoding))


class CombinedFit(YearFit):
    """An ensemble's rule, learnt on its members' forecasts for the validation years."""

    @property
    def weights(self) -> dict[str, float]:
        return dict(self.record.settings["weights"])

    def forecast_test_year(self) -> Doubles:
        return self._apply({name: self.member(name).forecasts for name in self.weights}, self.year.test)

    def predict(self, rows: PanelArrays) -> Doubles:
        return self._apply({name: self.member(name).predict(rows) for name in self.weights}, rows)

    def combination(self) -> Combination:
        terms = {name: (weight, self.member(name).term()) for name, weight in self.weights.items() if weight}
        if slopes := self.record.settings.get("slopes"):
            # The stack's own terms: the characteristics alone, which come first among the predictors.
            linear = Linear(0.0, np.pad(slopes, (0, len(slopes) * len(self.year.panel.macro_variables))))
            terms[self.spec.name] = (1.0, Fitted(linear, Encoding(MacroScaler(), (), 0.0)))
        return Combination(terms, None if _combiner(self.spec).is_weighted_sum else self._apply)

    def _apply(self, forecasts: Scores, rows: PanelArrays) -> Doubles:
        return _combiner(self.spec).apply(self.record.settings, forecasts, rows)


def restored(spec: ModelSpec, year: TestYear, saved: SavedFit, member: Members) -> YearFit:
    return (CombinedFit if isinstance(spec.method, Combiner) else SingleFit)(spec, year, saved, member)


def fit(spec: ModelSpec, year: TestYear, specs: Mapping[str, ModelSpec], member: Members) -> SavedFit:
    """Fits one of `specs` on the years before the test year. An ensemble's members must be fitted already."""
    if isinstance(spec.method, Model):
        return _fit_model(spec.method, spec, year)
    if isinstance(spec.options, DistilOptions):
        return _fit_student(spec, spec.options, year, specs, member)
    started = time.perf_counter()
    rule, held_out = learn_rule(spec, year, {name: member(name) for name in members_of(spec, specs)})
    error = None
    if rule["weights"].keys() <= held_out.keys():
        error = mean_squared_error(year.validation, _combiner(spec).apply(rule, held_out, year.validation))
    return SavedFit(year.record(seconds=time.perf_counter() - started, validation_mse=error, settings=rule))


def fit_in_memory(year: TestYear, specs: Mapping[str, ModelSpec], task: Callable[[str], Any]) -> Members:
    """Gives each model's fit, making it and its members' on first use. `task` wraps each fit."""
    fits: dict[str, YearFit] = {}

    def fit_of(name: str) -> YearFit:
        if name not in fits:
            for member in members_of(specs[name], specs):
                fit_of(member)
            with task(fit_label(name, year.year)):
                fits[name] = restored(specs[name], year, fit(specs[name], year, specs, fit_of), fit_of)
        return fits[name]

    return fit_of


def fit_label(model: str, year: int | None) -> str:
    return f"Fitting {model} for {year}"


def relative_effort(method: object) -> float:
    """Rough time for a fit, with PLS as 1."""
    if isinstance(method, Model):
        return method.effort
    if isinstance(method, Combiner):
        return 1
    return _STUDENT_EFFORT if method else _GIVEN_EFFORT


def mean_squared_error(rows: PanelArrays, forecasts: Doubles) -> float:
    return float(np.mean(np.square(rows.returns - forecasts)))


def learn_rule(spec: ModelSpec, year: TestYear, members: Mapping[str, YearFit]) -> tuple[Rule, Scores]:
    """A combiner's rule, and the validation forecasts that it was learnt on."""
    present = [name for name, member in members.items() if not member.record.left_out]
    held_out = {name: values for name in present if (values := members[name].validation_forecasts()) is not None}
    with naming_failures(spec.name, year.year):
        rule = _combiner(spec).learn(present, held_out, year.validation, spec.options)
    left_out = [name for name in members if name not in held_out and name not in rule["weights"]]
    return rule | ({"left_out": left_out} if left_out else {}), held_out


def _combiner(spec: ModelSpec) -> Combiner[Any]:
    assert isinstance(spec.method, Combiner)
    return spec.method


def _fit_model(model: Model[Any], spec: ModelSpec, year: TestYear) -> SavedFit:
    settings, windows, started = year.settings, year.windows, time.perf_counter()
    with fitting_on(settings.compute.device):
        made = fit_year(model, spec.options, windows, settings.fitting, settings.seed, year.year)
    stages = {stage: fitted.forecaster for stage, fitted in (("", made.tuned), (_REFITTED, made.refitted)) if fitted}
    record = year.record(
        seconds=time.perf_counter() - started,
        validation_mse=made.validation_mse,
        settings={"estimator": model.description, **made.settings} if spec.is_regressor else made.settings,
        device=settings.compute.device,
        encoding=made.tuned.encoding.to_json(),
        refitted_encoding=made.refitted.encoding.to_json() if made.refitted else None,
    )
    if spec.is_regressor:
        return SavedFit(record, regressors=stages)
    # Forecasts come from these files, not from the objects just fitted: what is kept is then known to work.
    return SavedFit(record, {stage + model.file_name: forecaster.to_bytes() for stage, forecaster in stages.items()})


def _teacher_among(specs: Mapping[str, ModelSpec], teacher: str) -> ModelSpec:
    """A study in memory may hold the teacher under another name."""
    for spec in specs.values():
        if isinstance(spec.method, Combiner) and spec.method.name == teacher:
            return spec
    raise SettingsError(f"distil's teacher is the ensemble {teacher}, and another model has that name. Rename it.")


def _fit_student(
    spec: ModelSpec, options: DistilOptions, year: TestYear, specs: Mapping[str, ModelSpec], member: Members
) -> SavedFit:
    """It learns its teacher's rule again, which is cheap, since a teacher must forecast made-up rows."""
    settings, windows, started = year.settings, year.windows, time.perf_counter()
    able = {name: member(name) for name in members_of(spec, specs) if specs[name].method}
    teacher_spec = _teacher_among(specs, options.teacher)
    rule, _ = learn_rule(teacher_spec, year, able)
    weights = {name: weight for name, weight in rule["weights"].items() if weight}
    saved_teacher = SavedFit(FitRecord(settings=rule | {"weights": weights}))
    teacher = CombinedFit(teacher_spec, year, saved_teacher, member).predict
    with naming_failures(spec.name, year.year):
        student, epochs = distil(teacher, windows, options, settings.fitting, [settings.seed, year.year])
    months, stored = len(windows.validation.macro), student.forecaster.to_bytes()
    latest = windows.validation.window(max(0, months - 12), months)
    unable = [name for name in members_of(spec, specs) if name not in able]
    # A refitted teacher has seen the validation years, so its student's error there is no honest one.
    error = None if settings.fitting.refit else mean_squared_error(year.validation, student.predict(year.validation))
    final_stage = _REFITTED if settings.fitting.refit else ""
    teachers = (
        data for name in weights for file, data in able[name].saved.files.items() if file.startswith(final_stage)
    )
    record = year.record(
        seconds=time.perf_counter() - started,
        validation_mse=error,
        settings={"teacher": teacher_spec.name, "members": list(weights), "epochs": epochs}
        | ({"left_out": unable} if unable else {}),
        encoding=student.encoding.to_json(),
        sizes={
            "student_bytes": len(stored),
            "teacher_bytes": sum(map(len, teachers)),
            "student_seconds": min(timeit.repeat(partial(student.predict, latest), number=1, repeat=2)),
            "teacher_seconds": min(timeit.repeat(partial(teacher, latest), number=1, repeat=2)),
        },
    )
    return SavedFit(record, {_STUDENT_FILE: stored})
