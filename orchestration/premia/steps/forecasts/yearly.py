"""What models and ensembles share: for each test year, a fit and then its forecasts.

The fit rests on earlier years alone, so new months leave it be.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from premia.folder.workspace import Workspace
from premia.steps.features import FEATURES
from premia.steps.step import Step, Year
from premia_features.design import Panel
from premia_models.fitted import WeightedSum
from premia_models.fitting import Windows
from premia_models.splits import Split
from premia_store.artefact import Artefact, Basis
from premia_store.panel_years import feature_versions


class FitStep(Step):
    by_year = True

    def __init__(self, model: str, description: str, relative_effort: float, needs: tuple[Step, ...]) -> None:
        self.name, self.asset, self.description = f"fit_{model}", model, description
        self.relative_effort, self.needs = relative_effort, needs

    @abstractmethod
    def forecast(self, workspace: Workspace, fit: Artefact, year: int) -> NDArray[np.float64]:
        """For every row of the test year."""

    def weighted_sum(self, workspace: Workspace, fit: Artefact, year: int) -> WeightedSum | None:
        """None if the forecast is no such sum, and so cannot be explained."""
        return None

    def forecast_needs(self) -> tuple[Step, ...]:
        """What its forecasts need besides the fit."""
        return ()

    def label(self, year: Year) -> str:
        return f"Fitting {self.asset} for {year}"

    def effort(self, workspace: Workspace, year: Year) -> float:
        return self.relative_effort * fitted_rows(workspace, year)

    def save_fit(self, workspace: Workspace, year: Year, files: Mapping[str, bytes], **facts: Any) -> None:
        split = split_of(workspace, year)
        versions = feature_versions(FEATURES.store(workspace).known(split.fitted_years, split.test_year))
        self.save(workspace, year, files, facts | {"features": versions})


class Forecast(Step):
    by_year = True

    def __init__(self, fit: FitStep) -> None:
        self.fit, self.needs = fit, (fit, *fit.forecast_needs())
        self.name, self.asset = f"forecasts_{fit.asset}", fit.asset
        self.description = f"{fit.description} Fitted on earlier years; forecasts every stock-month of its test year."

    def label(self, year: Year) -> str:
        return f"Forecasting with {self.asset} for {year}"

    def basis(self, workspace: Workspace, year: Year) -> Basis:
        test_year = split_of(workspace, year).test_year
        return {
            "the fit": self.fit.address(workspace, year).fingerprint,
            **data_basis(workspace, [test_year], test_year),
        }

    def build(self, workspace: Workspace, year: Year) -> None:
        from premia_evaluation import pooled_r2
        from premia_schemas.panel_tables import FORECASTS
        from premia_schemas.validation import validate

        fit, test_year = self.fit.ensure(workspace, year), split_of(workspace, year).test_year
        rows = FEATURES.store(workspace).table("panel", [test_year], ["stock", "month", "excess_return"])
        # Only a user's own model can be absent. It then has no rows, and `fresh_results` leaves it out.
        absent = {"absent": fit.facts["absent"]} if "absent" in fit.facts else {}
        rows, values = (rows.clear(), np.empty(0)) if absent else (rows, self.fit.forecast(workspace, fit, test_year))
        forecasts = rows.select("stock", "month", forecast=values)
        validate(forecasts, FORECASTS, f"The output of {self.asset} for {year}")
        facts = {"rows": len(rows), "r2": pooled_r2(rows["excess_return"].to_numpy(), values), **absent}
        self.save(workspace, year, {"forecasts": forecasts}, facts, [fit.address])


def split_of(workspace: Workspace, year: Year) -> Split:
    assert year is not None
    return FEATURES.splits(workspace)[year]


def fitted_rows(workspace: Workspace, year: Year) -> int:
    years = FEATURES.store(workspace).years
    return sum(years[past].scored_rows for past in split_of(workspace, year).fitted_years)


def validation_rows(workspace: Workspace, year: Year) -> Panel:
    split = split_of(workspace, year)
    return FEATURES.store(workspace).scored(split.validation_years, split.test_year)


def windows_of(workspace: Workspace, year: Year) -> Windows:
    split, features = split_of(workspace, year), FEATURES.store(workspace)
    # Rows whose targets reach into the next window are left out.
    training = features.scored(split.training_years, before=split.validation_years[0])
    return Windows(training, validation_rows(workspace, year), features.scored(split.fitted_years, split.test_year))


def data_basis(workspace: Workspace, years: Sequence[int], test_year: int) -> Basis:
    """All of these years that is used for a test year."""
    dummies, parts = workspace.settings.fitting.industry_dummies, FEATURES.store(workspace).known(years, test_year)
    return {
        f"the data of {year}": seen.values + seen.industries * dummies for year, seen in zip(years, parts, strict=True)
    }
