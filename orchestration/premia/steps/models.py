"""A model's two steps for each test year. The fit rests on earlier years alone, so new months leave it be."""

import time
from dataclasses import asdict
from functools import cache

from premia.steps.features import FEATURES
from premia.steps.step import Step, Year
from premia.workspace import Workspace
from premia_features.design import Design
from premia_features.macro import MacroScaler
from premia_models.fitting import fit_year
from premia_models.registry import MODELS
from premia_models.splits import Split
from premia_store.artefact import Basis
from premia_store.features import feature_versions
from premia_store.fingerprints import fingerprint


class FitModel(Step):
    needs = (FEATURES,)
    by_year = True

    def __init__(self, model: str) -> None:
        self.model = MODELS[model]
        self.name, self.asset, self.description = f"fit_{model}", model, self.model.description

    def label(self, year: Year) -> str:
        return f"Fitting {self.asset} for {year}"

    def effort(self, workspace: Workspace, year: Year) -> float:
        years = FEATURES.store(workspace).years
        return self.model.effort * sum(years[earlier].scored_rows for earlier in _split(workspace, year).fitted_years)

    def basis(self, workspace: Workspace, year: Year) -> Basis:
        settings, split, years = workspace.settings, _split(workspace, year), FEATURES.store(workspace).years
        return {
            "the algorithm": str(self.model.version),
            f"[model.{self.asset}]": fingerprint(settings.model[self.asset]),
            "the seed": str(settings.seed),
            "macro_scaling": settings.features.macro_scaling,
            "the validation years": f"{split.validation_years[0]} until {year}",
            **{f"the data of {earlier}": years[earlier].content for earlier in split.fitted_years},
        }

    def build(self, workspace: Workspace, year: Year) -> None:
        settings, split, features = workspace.settings, _split(workspace, year), FEATURES.store(workspace)
        training, validation = features.scored(split.training_years), features.scored(split.validation_years)
        options = self.model.options(**settings.model[self.asset])
        started = time.perf_counter()
        fit = fit_year(
            self.model,
            options,
            training,
            validation,
            settings.features.macro_scaling,
            settings.seed,
            split.test_year,
        )
        facts = {
            "seconds": time.perf_counter() - started,
            "validation_mse": fit.validation_mse,
            "settings": fit.tuned.settings,
            "scaler": asdict(fit.scaler),
            "features": feature_versions([features.years[earlier] for earlier in split.fitted_years]),
        }
        self.save(workspace, year, {self.model.file_name: fit.tuned.forecaster.to_bytes()}, facts)


class Forecast(Step):
    by_year = True

    def __init__(self, model: str) -> None:
        self.fit = FitModel(model)
        self.name, self.asset, self.needs = f"forecasts_{model}", model, (self.fit,)
        self.description = (
            f"{self.fit.description} Tuned on earlier years; forecasts every stock-month of its test year."
        )

    def label(self, year: Year) -> str:
        return f"Forecasting with {self.asset} for {year}"

    def basis(self, workspace: Workspace, year: Year) -> Basis:
        stored = FEATURES.store(workspace).years[_split(workspace, year).test_year]
        return {
            "the fit": self.fit.address(workspace, year).fingerprint,
            f"the data of {year}": stored.content,
        }

    def build(self, workspace: Workspace, year: Year) -> None:
        from premia_evaluation import pooled_r2
        from premia_schemas.panel_tables import FORECASTS
        from premia_schemas.validation import validate

        features, fit, model = FEATURES.store(workspace), self.fit.ensure(workspace, year), self.fit.model
        test_year = _split(workspace, year).test_year
        # From the stored file, not the object just fitted: what is kept is then known to work.
        forecaster = model.load(fit.read_bytes(model.file_name))
        values = forecaster.predict(Design(features.to_forecast(test_year), MacroScaler(**fit.facts["scaler"])))
        rows = features.table("panel", [test_year], ["stock", "month", "excess_return"]).with_columns(forecast=values)
        validate(rows, FORECASTS, f"The output of {model.name} for {year}")
        facts = {"rows": len(rows), "r2": pooled_r2(rows["excess_return"].to_numpy(), values)}
        self.save(workspace, year, {"forecasts": rows.select("stock", "month", "forecast")}, facts, [fit.address])


@cache
def forecast_step(model: str) -> Forecast:
    return Forecast(model)


def _split(workspace: Workspace, year: Year) -> Split:
    assert year is not None
    return FEATURES.splits(workspace)[year]
