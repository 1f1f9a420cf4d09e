"""Gathers one test month of a study, and clusters its stocks."""

from datetime import date
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from premia_features.scaling import scaled_ranks
from premia_features.threads import in_threads
from premia_schemas.errors import InputError
from premia_schemas.records import StockClusterRecord
from premia_schemas.result_tables import CLUSTER_COLUMNS, CLUSTER_TABLES, CONSTANT_MODEL
from premia_study.explanations import explain_month
from premia_study.fits import YearFit
from premia_study.scoring import Analysis, Fits, Outcome

if TYPE_CHECKING:
    from premia_clusters import Clustered


def _cluster(study: Fits) -> Outcome[StockClusterRecord]:
    settings, seed = study.settings.clusters, study.settings.seed
    if not settings.enabled:
        return Outcome(StockClusterRecord(why_no_tables="Set enabled = true under [clusters], and run again."))
    from premia_clusters import Rows, find_clusters, sample_rows
    from premia_clusters.kmeans import one_thread

    months = study.panel.rows("macro", study.test_years)["month"]
    chosen = months.filter(months.dt.strftime("%Y-%m") == settings.month) if settings.month else months
    if chosen.is_empty():
        return _nothing([f"clusters.month is {settings.month}, which is not among the test months that were run."])
    month, notes = chosen[-1], list[str]()
    stocks, ranks = _month_ranks(study, month, notes)
    spaces = {"characteristics": (stocks, ranks)}
    candidates = [settings.model] if settings.model and settings.model in study.models else study.ranking
    if settings.model and settings.model not in study.models:
        notes.append(f"clusters.model is {settings.model}, which is not among the models that were run.")
    model, sample = [*candidates, CONSTANT_MODEL][0], stocks[sample_rows(len(stocks), settings.sample, seed)]
    for candidate in candidates:
        if (vectors := _shap_vectors(study.fits[candidate][month.year], month, sample["stock"])) is not None:
            model, spaces["shap"] = candidate, (sample, vectors)
            break
    else:
        tried = f"{settings.model} has none" if candidates == [settings.model] else "no model has any"
        notes.append(f"There are no clusters of SHAP vectors: {tried} that differ between this month's stocks.")

    def attempt(space: str) -> "Clustered | str":
        named, values = spaces[space]
        rows = Rows(values.to_numpy(order="c").astype(np.float64), values.columns, named["stock"], named["industry"])
        try:
            return find_clusters(rows, settings, seed, study.observer.task)
        except InputError as error:
            return f"There are no clusters by {space.replace('shap', 'SHAP vectors')} for {month:%Y-%m}. {error}"

    # UMAP's compiled code may not be entered from two threads. The limit holds until both spaces are done.
    with one_thread():
        attempts = list(map(attempt, spaces)) if "umap" in settings.maps else in_threads(attempt, spaces)
    found = {space: made for space, made in zip(spaces, attempts, strict=True) if not isinstance(made, str)}
    notes += [made for made in attempts if isinstance(made, str)]
    if not found:
        return _nothing(notes)
    if not stocks["industry"].count():
        notes.append("No stock has an industry code, so the clusters are not compared with industries.")
    fit = study.fits[model][month.year]
    forecasts = (
        fit.year.rows("month", "stock").select("month", forecast=fit.forecasts, name="stock").filter(month=month)
    )
    parts = [_study_tables(space, clustered, forecasts) for space, clustered in found.items()]
    records = {space: clustered.record for space, clustered in found.items()}
    record = StockClusterRecord(month=f"{month:%Y-%m}", model=model, stocks=len(stocks), notes=notes, spaces=records)
    return Outcome(record, {name: pl.concat(part[name] for part in parts) for name in parts[0]})


def _nothing(notes: list[str]) -> Outcome[StockClusterRecord]:
    return Outcome(StockClusterRecord(why_no_tables=" ".join(notes), notes=notes))


def _month_ranks(study: Fits, month: date, notes: list[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The month's stocks with their given industries, and their features' ranks."""
    from premia_features.industry_fill.filling import uses_industry
    from premia_schemas.panel_tables import INDUSTRY_FILLED

    panel, settings = study.panel, study.settings.features
    rows = panel.rows("panel", [month.year])
    if settings.fill_industries:
        # Filled codes come from neighbours, so they would agree with the clusters by construction.
        rows = rows.with_columns(pl.when(~pl.col(INDUSTRY_FILLED)).then("industry"))
    in_month = rows["month"] == month
    stocks, ranks = rows.select("stock", "industry").filter(in_month), rows.select(panel.features).filter(in_month)
    if settings.scaling != "rank":
        raw = panel.rows("raw", [month.year]).filter(in_month)
        ranks = pl.DataFrame(scaled_ranks(raw.to_numpy(order="fortran").T).T, raw.columns, orient="row")
    circular = [name for name in ranks.columns if uses_industry(name) or name in settings.fill_without]
    if 0 < len(circular) < ranks.width and stocks["industry"].count():
        ranks = ranks.drop(circular)
        notes.append(
            f"Left out of the clusters by characteristics, as made from industry codes: {', '.join(circular)}."
        )
    return stocks, ranks


def _shap_vectors(fit: YearFit, month: date, stocks: pl.Series) -> pl.DataFrame | None:
    """Contributions share a unit, so they are not rescaled: what the model ignores must not shape a cluster."""
    if fit.combination() is None:
        return None
    vectors = explain_month(fit, month, stocks.to_list()).contributions
    return vectors if np.ptp(vectors.to_numpy(), axis=0).any() else None


def _study_tables(space: str, clustered: "Clustered", forecasts: pl.DataFrame) -> dict[str, pl.DataFrame]:
    members = clustered.tables["members"].join(forecasts, "name", maintain_order="left")
    by_cluster = members.group_by("cluster").agg(pl.col("forecast").mean())
    maps = clustered.tables["maps"]
    tables = clustered.tables | {
        "members": members.select("month", pl.exclude("month")),
        "summary": clustered.tables["summary"].join(by_cluster, "cluster", maintain_order="left"),
        "maps": maps.select("map", members["name"].gather(maps["row"]), "x", "y"),
    }
    return {
        name: tables[part].rename(CLUSTER_COLUMNS, strict=False).insert_column(0, pl.lit(space).alias("space"))
        for part, name in CLUSTER_TABLES.items()
    }


CLUSTERS = Analysis(
    "clusters",
    "Which stocks are alike, by characteristics and by SHAP vectors, and whether industries capture that.",
    version=2,
    settings=("clusters", "explain", "seed"),
    record=StockClusterRecord,
    compute=_cluster,
)
