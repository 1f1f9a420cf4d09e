"""What the UI shows of each result. Users' names go in tables and plain text, never in Markdown."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import dagster as dg
import polars as pl

from premia.folder.workspace import Workspace
from premia.steps.features import FEATURES
from premia.steps.results import ANALYSES, analysed_results
from premia_explain.importance import importance
from premia_models.splits import split_table
from premia_schemas.records import AnalysisRecord, FitRecord, ForecastRecord, RankingRecord, StrategyRecord
from premia_schemas.result_tables import CONSTANT_MODEL, ranked_models
from premia_store.artefact import Artefact
from premia_study.ranking import choose_month
from premia_study.trading import TradeRequest, plan_trades

_ROWS, _DRIVERS = 10, 5


def describe(asset: str, year: int | None, artefact: Artefact, workspace: Workspace) -> dict[str, Any]:
    """For a fresh result."""
    # A model is as old as its fit, though its forecasts are made again for each new month.
    made = workspace.store.part(artefact.parts[0]) if asset in workspace.specs else artefact
    found = dict(_entries(asset, year, artefact, workspace)) | {
        "built_at": dg.MetadataValue.timestamp(datetime.fromisoformat(made.created_at)),
        "fingerprint": made.address.fingerprint,
        "simulated": FEATURES.panel(workspace).record.simulated,
    }
    return {name: _table(value) if isinstance(value, pl.DataFrame) else value for name, value in found.items()}


def _entries(asset: str, year: int | None, artefact: Artefact, workspace: Workspace) -> Iterator[tuple[str, Any]]:
    parts, tables = [workspace.store.part(part) for part in artefact.parts[:1]], artefact.tables
    if asset in workspace.specs:
        forecasts, fit = ForecastRecord(**artefact.record), FitRecord(**parts[0].record)
        yield "r2_percent", None if forecasts.r2 is None else round(forecasts.r2, 3)
        yield from {"fit_seconds": round(fit.seconds, 2), "validation_mse": fit.validation_mse}.items()
        yield from {"settings": fit.settings, "dagster/partition_row_count": forecasts.rows}.items()
    elif why := AnalysisRecord(**artefact.record).why_no_tables:
        yield "why_no_tables", why
    elif asset == "features":
        panel = workspace.panel(artefact)
        yield from {"dagster/row_count": len(panel), "years": f"{min(panel.years)}-{max(panel.years)}"}.items()
        yield from {"features": ", ".join(panel.features), "macro": ", ".join(panel.macro_variables)}.items()
        yield from {"accounting": tables["accounting"], "notes": " ".join(panel.notes) or "none"}.items()
    elif asset == "split":
        split = FEATURES.test_year(workspace, year).split
        yield from split_table(FEATURES.panel(workspace).rows_by_year, [split]).row(0, named=True).items()
    elif asset == "evaluation":
        yield "best_model", next(iter(ranked_models(tables["r2"])), CONSTANT_MODEL)
        by_group = tables["r2"].pivot("group", index="model", values="r2")
        yield "r2_percent", by_group.sort("all", descending=True, nulls_last=True)
        yield "left_out", " ".join(artefact.record["left_out"]) or "nothing"
    elif asset in ("importance", "shap"):
        yield "main_drivers", _yearly_drivers(artefact, workspace)
    elif asset == "explanations":
        sizes = tables["shap"].filter(group="all", level="characteristic")
        yield "main_drivers", _drivers(sizes, "name", "mean_abs", ranked_models(parts[0].table("r2")))
    elif asset in ("portfolios", "strategies"):
        summary = tables["portfolio_summary"].filter(scenario="base", universe="all") if asset == "portfolios" else None
        ratios = tables["strategy_summary"] if summary is None else summary
        ratios = ratios.select(pl.col("^(model|weighting|strategy)$"), "sharpe", "net_sharpe").drop_nulls()
        yield "sharpe_ratios", ratios.sort("net_sharpe", descending=True)
    elif asset == "forecast":
        record, ranking = RankingRecord(**artefact.record), tables["ranking"]
        shown = ranking.select("rank", "stock", (100 * pl.col("forecast")).alias("percent"), pl.col("^driver_.*$"))
        yield from {"month": record.month, "model": record.model, "notes": " ".join(record.notes) or "none"}.items()
        yield from {"highest": shown.head(_ROWS), "lowest": shown.tail(_ROWS), "dagster/row_count": len(shown)}.items()
    elif asset == "trades":
        yield from _trades(ANALYSES["strategies"].ensure(workspace), parts[0], workspace)
    elif asset == "report":
        yield "path", dg.MetadataValue.path(workspace.report_path)


def _yearly_drivers(listing: Artefact, workspace: Workspace) -> pl.DataFrame:
    sizes = [pl.DataFrame(schema={"model": pl.String, "name": pl.String, "size": pl.Float64})]
    for model, part in zip(listing.record["models"], map(workspace.store.part, listing.parts), strict=True):
        if "errors" in part.tables:
            falls = importance(part.table("errors"), []).filter(group="all", method="zero", kind="characteristic")
            sizes.append(falls.select(model=pl.lit(model), name="variable", size="delta_r2"))
        elif "sums" in part.tables:
            sums = part.table("sums").filter(group="all", level="characteristic")
            sizes.append(sums.select(model=pl.lit(model), name="name", size="sum_abs"))
    return _drivers(pl.concat(sizes, how="vertical_relaxed"), "name", "size", listing.record["models"])


def _drivers(sizes: pl.DataFrame, name: str, size: str, models: list[str]) -> pl.DataFrame:
    largest = sizes.filter(pl.col(size) > 0).sort(size, descending=True).group_by("model")
    named = largest.agg(largest_first=pl.col(name).head(_DRIVERS).str.join(", "))
    return pl.DataFrame({"model": models}, {"model": pl.String}).join(named, "model", maintain_order="left")


def _trades(strategies: Artefact, evaluation: Artefact, workspace: Workspace) -> Iterator[tuple[str, Any]]:
    study, record = analysed_results(workspace, [evaluation, strategies]), StrategyRecord(**strategies.record)
    strategy = "optimal" if "optimal" in record.settings.strategies else record.settings.strategies[0]
    month = choose_month(study.panel, study.test_years, None)
    earlier = strategies.table("holdings").filter(pl.col("month") < month, model=record.models[0], strategy=strategy)
    held = earlier.filter(pl.col("month") == pl.col("month").max()).select("stock", "weight")
    made = plan_trades(study, TradeRequest(held, strategy, record.settings), None, month)
    yield "about", f"{made.title}, from its weights of the month before. `premia trade` starts from your own."
    yield "largest_in_percent", made.table.head(2 * _ROWS).select("stock", pl.col("held", "weight", "trade") * 100)
    yield from ((f"{name}_percent", round(100 * value, 2)) for name, value in made.figures.items())


def _table(table: pl.DataFrame) -> dg.TableMetadataValue:
    table = table.with_columns(pl.selectors.float().cast(pl.Float64).round(3))
    schema = dg.TableSchema([dg.TableColumn(name, str(kind)) for name, kind in table.schema.items()])
    return dg.MetadataValue.table([dg.TableRecord(row) for row in table.iter_rows(named=True)], schema)
