"""Takes a test year's forecasts from a user's own model.

premia cannot refit such a model. When its forecasts no longer suit the study, the step records why in place of
them, and everything else goes on without it.
"""

from typing import Any

import numpy as np
import polars as pl
import xxhash
from numpy.typing import NDArray

from premia.folder.own_forecasts import OwnForecasts, describe_gaps, matched, own_path
from premia.folder.workspace import Workspace
from premia.steps.features import FEATURES
from premia.steps.forecasts.models import FitModel
from premia.steps.forecasts.yearly import FitStep, data_basis, split_of, validation_rows
from premia.steps.step import Year, changes
from premia_schemas.result_tables import CONSTANT_MODEL
from premia_store.artefact import Artefact, Basis

_VERSION = "1"
_CONSTANT = FitModel(CONSTANT_MODEL)
MATCHED_COLUMNS = ["stock", "month", "excess_return"]


class _UnusableError(Exception):
    """Its text completes a sentence about the model, and says what to do."""


class FitOwn(FitStep):
    def __init__(self, name: str) -> None:
        super().__init__(name, "A model of your own, of which only the forecasts are kept.", 0.1, (FEATURES, _CONSTANT))

    def basis(self, workspace: Workspace, year: Year) -> Basis:
        path, options = own_path(workspace, self.asset), workspace.settings.model[self.asset]
        test_year = split_of(workspace, year).test_year
        return {
            "the algorithm": _VERSION,
            "its forecasts": workspace.digests.of(path) if path.is_file() else "",
            "fill_missing": str(options["fill_missing"]),
            "the constant's fit": _CONSTANT.address(workspace, year).fingerprint,
            **data_basis(workspace, [test_year], test_year),
        }

    def build(self, workspace: Workspace, year: Year) -> None:
        facts: dict[str, Any] = {"seconds": 0.0, "validation_mse": None, "settings": {}}
        try:
            facts |= self._examine(workspace, split_of(workspace, year).test_year)
        except _UnusableError as reason:
            facts["absent"] = str(reason)
        self.save_fit(workspace, year, {}, **facts)

    def forecast(self, workspace: Workspace, fit: Artefact, year: int) -> NDArray[np.float64]:
        own = self._read(workspace)
        if own.facts["own"] == "estimator":
            return _window(own, year, "test")
        constant = _CONSTANT.forecast(workspace, _CONSTANT.ensure(workspace, year), year)
        return _test_rows(workspace, own, year)["forecast"].fill_null(float(constant[0])).to_numpy()

    def validation_forecasts(self, workspace: Workspace, year: Year) -> NDArray[np.float64] | None:
        """None if its file does not cover the validation years."""
        own, split, panel = self._read(workspace), split_of(workspace, year), validation_rows(workspace, year)
        if own.facts["own"] == "estimator":
            return _window(own, split.test_year, "validation")
        rows = FEATURES.store(workspace).table("panel", split.validation_years, MATCHED_COLUMNS)
        rows = rows.drop_nulls("excess_return").head(len(panel.returns))
        rows = matched(rows, own.where(pl.col("month").dt.year().is_in(split.validation_years)))
        # Stray gaps may be filled. Whole months of the constant would misstate what the model is worth.
        covers_every_month = rows.drop_nulls("forecast")["month"].n_unique() == len(panel.macro)
        may_fill = covers_every_month and workspace.settings.model[self.asset]["fill_missing"]
        if rows["forecast"].has_nulls() and not may_fill:
            return None
        return rows["forecast"].fill_null(float(_CONSTANT.validation_forecasts(workspace, year)[0])).to_numpy()

    def _examine(self, workspace: Workspace, year: int) -> dict[str, Any]:
        own = self._read(workspace)
        if own.facts["own"] == "estimator":
            return _estimators_facts(workspace, own, year)
        rows = _test_rows(workspace, own, year)
        if (gaps := describe_gaps(rows)) and not workspace.settings.model[self.asset]["fill_missing"]:
            raise _UnusableError(
                f"its file {gaps}. Add it again with those rows, or set fill_missing under [model.{self.asset}]."
            )
        facts: dict[str, Any] = {"own": "file", "filled": rows["forecast"].null_count()}
        if (held_out := self.validation_forecasts(workspace, year)) is not None:
            facts["validation_mse"] = float(np.mean(np.square(validation_rows(workspace, year).returns - held_out)))
        return facts

    def _read(self, workspace: Workspace) -> OwnForecasts:
        path = own_path(workspace, self.asset)
        try:
            own = OwnForecasts.read(path)
        except (FileNotFoundError, KeyError, ValueError, pl.exceptions.PolarsError) as error:
            raise _UnusableError(f"own_models/{path.name} is missing or damaged. Add the model again.") from error
        if own.facts["horizon"] != workspace.settings.features.horizon:
            raise _UnusableError("it was added when the study had another horizon. Add the model again.")
        return own


def estimator_basis(workspace: Workspace, year: int) -> Basis:
    """All that an estimator's forecasts for a year rest on. That year's returns are no part of it."""
    rows, digest = FEATURES.store(workspace).to_forecast(year), xxhash.xxh3_128()
    industries = [rows.industry] * workspace.settings.fitting.industry_dummies
    for values in (rows.characteristics, rows.starts, rows.macro, *industries):
        digest.update(np.asarray(values).tobytes())
    fitting = _CONSTANT.basis(workspace, year)
    del fitting["the algorithm"], fitting[f"[model.{CONSTANT_MODEL}]"]
    return fitting | {f"the predictors of {year}": digest.hexdigest()}


def _estimators_facts(workspace: Workspace, own: OwnForecasts, year: int) -> dict[str, Any]:
    remedy = "premia keeps only its forecasts, so call add_model again."
    if not (made := own.facts["years"].get(str(year))):
        raise _UnusableError(f"it has not been fitted for {year}. {remedy}")
    if changed := changes(made["basis"], estimator_basis(workspace, year)):
        raise _UnusableError(f"{changed[0]} changed since it was fitted. {remedy}")
    return {"own": "estimator", **made["facts"]}


def _window(own: OwnForecasts, year: int, window: str) -> NDArray[np.float64]:
    return own.where((pl.col("test_year") == year) & (pl.col("window") == window))["forecast"].to_numpy()


def _test_rows(workspace: Workspace, own: OwnForecasts, year: int) -> pl.DataFrame:
    rows = FEATURES.store(workspace).table("panel", [year], MATCHED_COLUMNS)
    return matched(rows, own.where(pl.col("month").dt.year() == year))
