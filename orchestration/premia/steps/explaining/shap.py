"""SHAP values for a seeded sample of a test year's rows."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from premia.folder.workspace import Workspace
from premia.steps.explaining.yearly import ExplainYear, Tables
from premia.steps.features import FEATURES
from premia_explain.shap.summaries import absolute_sums
from premia_explain.shap.values import shap_of_sums
from premia_models.fitted import WeightedSum
from premia_schemas.explain_settings import ExplainSettings

KEPT_ROWS = 200
"""How many of the sample keep their own values, for the beeswarm."""


class Shap(ExplainYear):
    name = asset = "shap"
    description = "Absolute SHAP values by predictor, characteristic and theme, for all, large and small stocks."
    version = "1"

    def own_settings(self, settings: ExplainSettings) -> str:
        return f"{settings.shap_rows} rows, {settings.orderings} orderings"

    def explain(
        self, workspace: Workspace, year: int, models: Mapping[str, WeightedSum]
    ) -> Iterator[tuple[str, Tables]]:
        from premia_evaluation.size_groups import size_groups

        settings, features = workspace.settings, FEATURES.store(workspace)
        panel, keys = features.to_forecast(year), features.table("panel", [year], ["month", "market_cap"])
        rows = np.random.default_rng([settings.seed, year]).permutation(len(keys))[: settings.explain.shap_rows]
        groups, themes = size_groups(keys)[rows], dict(features.index.table("features", ["feature", "theme"]).rows())
        for model, sample in shap_of_sums(models, panel, rows, settings.explain.orderings, settings.seed):
            sums = absolute_sums(sample, groups, features.macro_variables, themes)
            kept = pl.DataFrame(sample.by_characteristic())[:KEPT_ROWS].cast(pl.Float32)
            # Capitalised, so as to collide with no feature.
            kept = kept.with_columns(Row=rows[:KEPT_ROWS])
            yield model, {"sums": sums.with_columns(weight=len(keys) / len(rows)), "kept": kept}


SHAP = Shap()
