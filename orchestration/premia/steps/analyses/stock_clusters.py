"""Gathers one test month of a study, and clusters its stocks."""

from datetime import date

import numpy as np
import polars as pl

from premia.folder.workspace import Workspace
from premia.steps.analyses.analysis import Analysed
from premia.steps.explaining.rows import month_contributions
from premia.steps.results import Results
from premia_clusters import Clustered, Rows, find_clusters, sample_rows
from premia_explain.names import BASE
from premia_features.industry_fill.filling import uses_industry
from premia_features.scaling import scaled_ranks
from premia_schemas.cluster_settings import ClusterSettings
from premia_schemas.cluster_tables import STUDY_COLUMNS, STUDY_TABLES
from premia_schemas.errors import InputError
from premia_schemas.panel_tables import INDUSTRY_FILLED
from premia_schemas.result_tables import CONSTANT_MODEL


def cluster_stocks(workspace: Workspace, results: Results) -> Analysed:
    settings, seed = workspace.settings.clusters, workspace.settings.seed
    months = results.features.table("macro", results.shared_years)["month"]
    chosen = months.filter(months.dt.strftime("%Y-%m") == settings.month) if settings.month else months
    if chosen.is_empty():
        return _nothing([f"clusters.month is {settings.month}, which is not among the test months that were run."])
    month, notes = chosen[-1], list[str]()
    stocks, raw = _month_rows(workspace, results, month)
    spaces = {"characteristics": _characteristic_rows(workspace, stocks, raw, notes)}
    candidates = _models_to_try(results, settings, notes)
    model, sample = candidates[0], stocks[sample_rows(len(stocks), settings.sample, seed)]
    for candidate in (name for name in candidates if name != CONSTANT_MODEL):
        if rows := _shap_rows(workspace, candidate, month, sample):
            model, spaces["shap"] = candidate, rows
            break
    else:
        tried = f"{settings.model} has none" if candidates == [settings.model] else "no model has any"
        notes.append(f"There are no clusters of SHAP vectors: {tried} that differ between this month's stocks.")
    found = {}
    for space, rows in spaces.items():
        try:
            found[space] = find_clusters(rows, settings, seed, workspace.observer.task)
        except InputError as error:
            notes.append(f"There are no clusters by {space.replace('shap', 'SHAP vectors')} for {month:%Y-%m}. {error}")
    if not found:
        return _nothing(notes)
    if not stocks["industry"].count():
        notes.append("No stock has an industry code, so the clusters are not compared with industries.")
    own = next(made for made in results.made if (made.model, made.year) == (model, month.year))
    forecasts = own.forecasts.table("forecasts").filter(month=month).select("month", "forecast", name="stock")
    parts = [_study_tables(space, clustered, forecasts) for space, clustered in found.items()]
    facts = {"month": f"{month:%Y-%m}", "model": model, "stocks": len(stocks), "notes": notes}
    return Analysed(
        {name: pl.concat(part[name] for part in parts) for name in parts[0]},
        facts | {"spaces": {space: clustered.facts for space, clustered in found.items()}},
    )


def _nothing(notes: list[str]) -> Analysed:
    return Analysed(facts={"absent": " ".join(notes), "notes": notes})


def _month_rows(workspace: Workspace, results: Results, month: date) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The month's stocks with their given industries, and their raw features."""
    panel = results.features.table("panel", [month.year])
    if workspace.settings.features.fill_industries:
        # Filled codes come from neighbours, so they would agree with the clusters by construction.
        panel = panel.with_columns(pl.when(~pl.col(INDUSTRY_FILLED)).then("industry"))
    in_month = panel["month"] == month
    raw = results.features.table("raw", [month.year])
    return panel.select("stock", "industry").filter(in_month), raw.filter(in_month)


def _characteristic_rows(workspace: Workspace, stocks: pl.DataFrame, raw: pl.DataFrame, notes: list[str]) -> Rows:
    own = workspace.settings.features.fill_without
    circular = [name for name in raw.columns if uses_industry(name) or name in own]
    if 0 < len(circular) < raw.width and stocks["industry"].count():
        raw = raw.drop(circular)
        notes.append(
            f"Left out of the clusters by characteristics, as made from industry codes: {', '.join(circular)}."
        )
    ranks = scaled_ranks(raw.to_numpy(order="fortran").T).T
    return Rows(np.ascontiguousarray(ranks, np.float64), raw.columns, stocks["stock"], stocks["industry"])


def _models_to_try(results: Results, settings: ClusterSettings, notes: list[str]) -> list[str]:
    """The one asked for; or else all, the most accurate first and the constant last."""
    if settings.model in results.models:
        return [settings.model]
    if settings.model:
        notes.append(f"clusters.model is {settings.model}, which is not among the models that were run.")
    assert results.evaluation is not None
    scores = results.evaluation.table("r2").filter(pl.col("horizon") != "compounded", group="all").drop_nulls("r2")
    r2 = dict(scores.select("model", "r2").rows())
    return sorted(results.models, key=lambda model: (model == CONSTANT_MODEL, -r2.get(model, 0)))


def _shap_rows(workspace: Workspace, model: str, month: date, stocks: pl.DataFrame) -> Rows | None:
    """Contributions share a unit, so they are not rescaled: what the model ignores must not shape a cluster."""
    contributions = month_contributions(workspace, model, month, stocks["stock"].to_list())
    if contributions is None:
        return None
    vectors = contributions.drop("stock", BASE)
    points = vectors.to_numpy(order="c").astype(np.float64)
    return Rows(points, vectors.columns, stocks["stock"], stocks["industry"]) if np.ptp(points, axis=0).any() else None


def _study_tables(space: str, clustered: Clustered, forecasts: pl.DataFrame) -> dict[str, pl.DataFrame]:
    members = clustered.tables["members"].join(forecasts, "name", maintain_order="left")
    by_cluster = members.group_by("cluster").agg(pl.col("forecast").mean())
    maps = clustered.tables["maps"]
    tables = clustered.tables | {
        "members": members.select("month", pl.exclude("month")),
        "summary": clustered.tables["summary"].join(by_cluster, "cluster", maintain_order="left"),
        "maps": maps.select("map", members["name"].gather(maps["row"]), "x", "y"),
    }
    return {
        name: tables[part].rename(STUDY_COLUMNS, strict=False).insert_column(0, pl.lit(space).alias("space"))
        for part, name in STUDY_TABLES.items()
    }
