"""Fits a small network to an ensemble, for a test year."""

import time
import timeit
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from premia.folder.workspace import Workspace
from premia.steps.features import FEATURES
from premia.steps.forecasts.combining import by_name, ensemble_basis, learn_rule
from premia.steps.forecasts.models import FitModel
from premia.steps.forecasts.yearly import FitStep, split_of, windows_of
from premia.steps.step import Year
from premia_features.design import Panel
from premia_models.ensembles.distil import DISTIL, distil
from premia_models.fitted import Encoding, Fitted, WeightedSum
from premia_models.fitting import naming_failures
from premia_models.networks.forecaster import Networks
from premia_models.registry import COMBINERS
from premia_store.artefact import Artefact, Basis
from premia_store.fingerprints import fingerprint

_FILE_NAME = "model.safetensors"


class FitStudent(FitStep):
    """It learns its teacher's rule again, which is cheap, so that the graph does not depend on any option."""

    def __init__(self, members: Sequence[FitModel]) -> None:
        self._members = by_name(members)
        super().__init__(DISTIL.name, DISTIL.description, 20, needs=tuple(members))

    def basis(self, workspace: Workspace, year: Year) -> Basis:
        teacher = COMBINERS[workspace.settings.model[self.asset]["teacher"]]
        return {
            "the teacher": fingerprint([teacher.version, workspace.settings.model[teacher.name]]),
            "the members of your own": " ".join(_own_members(workspace)),
            **ensemble_basis(workspace, year, DISTIL, self._members),
        }

    def build(self, workspace: Workspace, year: Year) -> None:
        settings, test_year, started = workspace.settings, split_of(workspace, year).test_year, time.perf_counter()
        options, windows = DISTIL.options(**settings.model[self.asset]), windows_of(workspace, year)
        rule, _ = learn_rule(workspace, year, options.teacher, self._members)
        weights = {name: weight for name, weight in rule["weights"].items() if weight}
        used = {
            name: self._members[name].final(workspace, self._members[name].ensure(workspace, year)) for name in weights
        }

        def teacher(rows: Panel) -> NDArray[np.float64]:
            forecasts = {name: model.predict(rows) for name, model in used.items()}
            return COMBINERS[options.teacher].apply(rule | {"weights": weights}, forecasts, rows)

        with naming_failures(self.asset, test_year):
            student, epochs = distil(teacher, windows, options, settings.fitting, [settings.seed, test_year])
        months, stored = len(windows.validation.macro), student.forecaster.to_bytes()
        latest = windows.validation.window(max(0, months - 12), months)
        left_out = {"left_out": unheard} if (unheard := _own_members(workspace)) else {}
        self.save_fit(
            workspace,
            year,
            {_FILE_NAME: stored},
            seconds=time.perf_counter() - started,
            # A refitted teacher has seen the validation years, so its student's error there is no honest one.
            validation_mse=None if settings.fitting.refit else _error(student, windows.validation),
            settings={"teacher": options.teacher, "members": list(used), "epochs": epochs, **left_out},
            encoding=student.encoding.to_json(),
            sizes={
                "student_bytes": len(stored),
                "teacher_bytes": sum(len(model.forecaster.to_bytes()) for model in used.values()),
                "student_seconds": _seconds(student.predict, latest),
                "teacher_seconds": _seconds(teacher, latest),
            },
        )

    def forecast(self, workspace: Workspace, fit: Artefact, year: int) -> NDArray[np.float64]:
        return _load(fit).predict(FEATURES.store(workspace).to_forecast(year))

    def weighted_sum(self, workspace: Workspace, fit: Artefact, year: int) -> WeightedSum:
        return WeightedSum(0.0, {self.asset: (1.0, _load(fit))})


def _own_members(workspace: Workspace) -> list[str]:
    return sorted(name for name, options in workspace.settings.model.items() if options.get("ensembles"))


def _load(fit: Artefact) -> Fitted:
    return Fitted(Networks.from_bytes(fit.read_bytes(_FILE_NAME)), Encoding.from_json(fit.facts["encoding"]))


def _error(student: Fitted, rows: Panel) -> float:
    return float(np.mean(np.square(rows.returns - student.predict(rows))))


def _seconds(predict: Callable[[Panel], object], rows: Panel) -> float:
    return min(timeit.repeat(lambda: predict(rows), number=1, repeat=2))
