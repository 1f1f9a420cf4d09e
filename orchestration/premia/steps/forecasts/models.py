"""Fits a model for a test year."""

import time

import numpy as np
from numpy.typing import NDArray

from premia.folder.workspace import Workspace
from premia.steps.features import FEATURES
from premia.steps.forecasts.yearly import FitStep, data_basis, fitted_rows, split_of, validation_rows, windows_of
from premia.steps.step import Year
from premia_models.device import fitting_on
from premia_models.fitted import Encoding, Fitted, WeightedSum
from premia_models.fitting import fit_year
from premia_models.registry import MODELS
from premia_store.artefact import Artefact, Basis
from premia_store.fingerprints import fingerprint

_BYTES_OF_LIBRARIES = 1e9


class FitModel(FitStep):
    """It stores the model from the training years, and with `refit` a second one from all the fitted years."""

    def __init__(self, name: str) -> None:
        self._model = MODELS[name]
        super().__init__(name, self._model.description, self._model.effort, needs=(FEATURES,))

    def basis(self, workspace: Workspace, year: Year) -> Basis:
        settings, split = workspace.settings, split_of(workspace, year)
        return {
            "the algorithm": str(self._model.version),
            f"[model.{self.asset}]": fingerprint(settings.model[self.asset]),
            "[fitting]": fingerprint(settings.fitting.model_dump()),
            "the seed": str(settings.seed),
            "the validation years": f"{split.validation_years[0]} until {year}",
            **data_basis(workspace, split.fitted_years, split.test_year),
        }

    def memory(self, workspace: Workspace, year: Year) -> float:
        """A generous estimate of the fit's peak, in bytes."""
        features, rows = FEATURES.store(workspace), fitted_rows(workspace, year)
        predictors = len(features.features) * (1 + len(features.macro_variables))
        return _BYTES_OF_LIBRARIES + rows * (100 + 4 * len(features.features) + self._model.bytes_a_value * predictors)

    def build(self, workspace: Workspace, year: Year) -> None:
        settings, split, windows = workspace.settings, split_of(workspace, year), windows_of(workspace, year)
        options = self._model.options(**settings.model[self.asset])
        started = time.perf_counter()
        with fitting_on(workspace.compute.device):
            fit = fit_year(self._model, options, windows, settings.fitting, settings.seed, split.test_year)
        stages = {stage: fitted for stage, fitted in (("", fit.tuned), ("refitted_", fit.refitted)) if fitted}
        self.save_fit(
            workspace,
            year,
            {stage + self._model.file_name: fitted.forecaster.to_bytes() for stage, fitted in stages.items()},
            seconds=time.perf_counter() - started,
            validation_mse=fit.validation_mse,
            settings=fit.settings,
            device=workspace.compute.device,
            **{f"{stage}encoding": fitted.encoding.to_json() for stage, fitted in stages.items()},
        )

    def forecast(self, workspace: Workspace, fit: Artefact, year: int) -> NDArray[np.float64]:
        # From the stored file, not the object just fitted: what is kept is then known to work.
        return self.final(workspace, fit).predict(FEATURES.store(workspace).to_forecast(year))

    def weighted_sum(self, workspace: Workspace, fit: Artefact, year: int) -> WeightedSum:
        return WeightedSum(0.0, {self.asset: (1.0, self.final(workspace, fit))})

    def final(self, workspace: Workspace, fit: Artefact) -> Fitted:
        """The one that forecasts the test year."""
        return self._load(fit, "refitted_" if workspace.settings.fitting.refit else "")

    def validation_forecasts(self, workspace: Workspace, year: Year) -> NDArray[np.float64]:
        """Always from the model that never saw those years."""
        return self._load(self.ensure(workspace, year), "").predict(validation_rows(workspace, year))

    def _load(self, fit: Artefact, stage: str) -> Fitted:
        forecaster = self._model.load(fit.read_bytes(stage + self._model.file_name))
        return Fitted(forecaster, Encoding.from_json(fit.facts[f"{stage}encoding"]))
