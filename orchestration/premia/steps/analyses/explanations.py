"""Pools the years' explanations."""

from collections.abc import Mapping

import polars as pl

from premia.folder.workspace import Workspace
from premia.steps.analyses.analysis import Analysed, Analysis
from premia.steps.explaining.examples import extreme_forecasts, sampled_values
from premia.steps.explaining.importance import IMPORTANCE
from premia.steps.explaining.shap import SHAP
from premia.steps.explaining.yearly import ExplainYear, Tables
from premia.steps.results import Results
from premia_explain.importance.errors import importance
from premia_explain.shap.summaries import mean_absolute
from premia_models.registry import ENSEMBLES
from premia_store.artefact import Artefact, Basis
from premia_store.fingerprints import fingerprint

_VERSION = "2"
_PICTURED = 3


class Explanations(Analysis):
    name = asset = "explanations"
    description = "Importance, SHAP values and marginal effects, pooled over the test years."
    tables = (
        "importance",
        "importance_by_group",
        "importance_by_year",
        "shap",
        "shap_by_year",
        "shap_by_theme",
        "effects",
    )
    yearly = (IMPORTANCE, SHAP)

    def own_basis(self, workspace: Workspace) -> Basis:
        algorithms = " ".join([_VERSION, IMPORTANCE.version, SHAP.version])
        return {"the algorithm": algorithms, "[explain]": fingerprint(workspace.settings.explain.model_dump())}

    def analyse(self, workspace: Workspace, results: Results) -> Analysed:
        settings = workspace.settings.explain
        if not settings.enabled:
            return Analysed(facts={"absent": "Explanations are switched off under [explain] in study.toml."})
        from premia_schemas.explanation_tables import EXPLANATION_TABLES
        from premia_schemas.validation import validate

        altered, sampled = (_by_model(step, workspace, results) for step in self.yearly)
        by_model = [_pooled(model, altered[model], sampled[model]) for model in sampled]
        tables = {name: pl.concat(own[name] for own in by_model) for name in self.tables}
        for name, table in tables.items():
            validate(table, EXPLANATION_TABLES[name], "The pooled explanation")
        if pictured := _pictured(results, tables["shap"], settings.pictured):
            tables["shap_sample"] = sampled_values(results, {model: sampled[model] for model in pictured})
            extremes = [
                part for model in pictured for part in extreme_forecasts(workspace, results, model, sampled[model])
            ]
            tables |= {"shap_extremes": pl.concat(extremes)} if extremes else {}
        years = set(results.shared_years)
        unexplained = {model: sorted(years - set(sampled.get(model, ()))) for model in results.models}
        facts = {
            "pictured": pictured,
            "unexplained": {model: own for model, own in unexplained.items() if own},
            "settings": settings.model_dump(),
        }
        return Analysed(tables, facts)


def _by_model(step: ExplainYear, workspace: Workspace, results: Results) -> dict[str, dict[int, Artefact]]:
    years = {year: step.results(workspace, year) for year in results.shared_years}
    models = {model: {year: own[model] for year, own in years.items() if model in own} for model in results.models}
    return {model: own for model, own in models.items() if own}


def _pooled(model: str, altered: Mapping[int, Artefact], sampled: Mapping[int, Artefact]) -> Tables:
    def stacked(years: Mapping[int, Artefact], name: str) -> pl.DataFrame:
        frames = (own.table(name).with_columns(test_year=pl.lit(year, pl.Int64)) for year, own in years.items())
        return pl.concat(frames).with_columns(model=pl.lit(model))

    errors, sums, is_theme = stacked(altered, "errors"), stacked(sampled, "sums"), pl.col("level") == "theme"
    curves = stacked(altered, "effects").group_by(
        "model", "characteristic", "given", "level", "percentile", maintain_order=True
    )
    falls, shap = importance(errors, ["model"]), mean_absolute(sums, ["model"])
    return {
        "importance": falls.filter(group="all").drop("group"),
        "importance_by_group": falls,
        "importance_by_year": importance(errors, ["model", "test_year"]),
        "shap": shap.filter(~is_theme),
        "shap_by_year": mean_absolute(sums.filter(pl.col("level") != "predictor"), ["model", "test_year"]),
        "shap_by_theme": shap.filter(is_theme).drop("level").rename({"name": "theme"}),
        "effects": curves.agg(pl.col("effect").mean()),
    }


def _pictured(results: Results, shap: pl.DataFrame, named: tuple[str, ...]) -> list[str]:
    """Of the models that use any predictor."""
    assert results.evaluation
    varying = shap.filter(pl.col("mean_abs") > 0)["model"].unique(maintain_order=True).to_list()
    if named:
        return [model for model in dict.fromkeys(name.lower() for name in named) if model in varying]
    scores = results.evaluation.table("r2").filter(pl.col("horizon") != "compounded", pl.col("r2").is_not_null())
    r2 = dict(scores.filter(group="all").select("model", "r2").rows())
    # The best ensembles would repeat the best model's pictures.
    return sorted((model for model in varying if model not in ENSEMBLES), key=lambda model: -r2.get(model, 0))[
        :_PICTURED
    ]


EXPLANATIONS = Explanations()
