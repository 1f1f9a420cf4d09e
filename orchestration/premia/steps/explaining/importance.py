"""Zero-out and permutation importance, and marginal effects, for a test year."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from premia.folder.workspace import Workspace
from premia.steps.explaining.yearly import ExplainYear, Tables
from premia.steps.features import FEATURES
from premia.steps.forecasts.yearly import split_of, windows_of
from premia_explain.effects import marginal_effects
from premia_explain.importance.alterations import neutralised, shuffled
from premia_explain.importance.errors import added_errors
from premia_features.design import Design, Panel
from premia_features.macro_scaling import MacroScaler
from premia_models.fitted import WeightedSum
from premia_schemas.explain_settings import ExplainSettings

_TRAINING_MONTHS = 24


class Importance(ExplainYear):
    name = asset = "importance"
    description = "How far R² falls when one variable is neutralised or shuffled, and marginal effects, by model."
    version = "1"

    def own_settings(self, settings: ExplainSettings) -> str:
        return settings.importance_on

    def explain(
        self, workspace: Workspace, year: int, models: Mapping[str, WeightedSum]
    ) -> Iterator[tuple[str, Tables]]:
        from premia_evaluation.size_groups import size_groups

        settings, features, split = workspace.settings, FEATURES.store(workspace), split_of(workspace, year)
        variables, test = features.macro_variables, features.to_forecast(year)
        months = features.table("macro", split.fitted_years if settings.fitting.refit else split.training_years)
        fitted_macro = months.select(variables).drop_nulls().to_numpy() if variables else np.empty((1, 0))
        if settings.explain.importance_on == "training":
            scored = _training_months(workspace, year)
            groups = pl.DataFrame({"all": np.ones(len(scored.returns), bool)})
        else:
            rows = features.table("panel", [year], ["month", "market_cap", "excess_return"])
            scored, groups = replace(test, returns=rows["excess_return"].to_numpy()), size_groups(rows)
        random = np.random.default_rng([settings.seed, year])
        others = {"zero": neutralised(scored, fitted_macro), "permute": shuffled(scored, fitted_macro, random)}
        errors = added_errors(models, scored, groups, others, variables)
        for model, effects in marginal_effects(models, test, fitted_macro, variables):
            yield model, {"errors": errors[model], "effects": effects}


def _training_months(workspace: Workspace, year: int) -> Panel:
    windows = windows_of(workspace, year)
    window = windows.history if workspace.settings.fitting.refit else windows.training
    months = np.arange(len(window.macro))
    chosen = np.isin(months, np.linspace(0, months[-1], _TRAINING_MONTHS).round())
    return replace(Design(window, MacroScaler()).narrowed(np.arange(window.width), chosen).panel, names=window.names)


IMPORTANCE = Importance()
