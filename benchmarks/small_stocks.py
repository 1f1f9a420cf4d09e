"""How clearly SHAP values show the premium that only small stocks earn. Prints the table in docs/explanations.md."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.markets import FILES
from benchmarks.printing import markdown
from premia import Study
from premia.folder.workspace import Workspace
from premia.steps.explaining.yearly import explainable
from premia.steps.features import FEATURES
from premia.steps.forecasts.yearly import split_of
from premia_evaluation.size_groups import size_groups
from premia_explain.shap.values import shap_of_sums
from premia_explain.sums import forecasts
from premia_models.fitted import WeightedSum
from premia_models.fitting import Windows, fit_year
from premia_models.registry import MODELS
from premia_simulate import simulate_market

COMPARED = ("rf", "xgb", "nn1", "nn2", "screened")


def sizes(workspace, year, models):
    """model, top, bottom, and agr's SHAP value and the forecast's move without agr, for the rows that a run samples."""
    features, settings = FEATURES.store(workspace), workspace.settings
    panel, groups = features.to_forecast(year), size_groups(features.table("panel", [year], ["month", "market_cap"]))
    rows = np.random.default_rng([settings.seed, year]).permutation(len(groups))[: settings.explain.shap_rows]
    without = replace(panel, characteristics=panel.characteristics * (np.array(panel.names) != "agr"))
    before, after = dict(forecasts(models, panel)), dict(forecasts(models, without))
    for model, own in shap_of_sums(models, panel, rows, settings.explain.orderings, settings.seed):
        shap, move = own.by_characteristic()["agr"], (before[model] - after[model])[rows]
        yield groups[rows].with_columns(model=pl.lit(model), shap=shap, move=move)


def true_ratio(workspace, years):
    """Exact Shapley values of agr × [mvel1 < 0], against the month's stocks."""
    rows = FEATURES.store(workspace).table("panel", years, ["month", "market_cap", "agr", "mvel1"])
    agr, small = pl.col("agr"), (pl.col("mvel1") < 0).cast(pl.Float64)
    shap = ((agr - agr.mean()) * small + agr * small.mean() - (agr * small).mean()).over("month") / 2
    return ratio(size_groups(rows).hstack(rows.select(shap=shap)), "shap")


def fitted_without_noise(workspace, year):
    features, settings, split = FEATURES.store(workspace), workspace.settings, split_of(workspace, year)
    keys = features.table("panel", split.fitted_years, ["stock", "month", "excess_return"]).drop_nulls()
    truth = keys.join(
        pl.read_parquet(workspace.folder / "market/truth.parquet"), ["stock", "month"], maintain_order="left"
    )
    history = replace(features.scored(split.fitted_years, year), returns=truth["expected_excess_return"].to_numpy())
    windows = Windows.split(history, 12 * len(split.training_years))
    for name in COMPARED:
        options = MODELS[name].options(**settings.model[name])
        fit = fit_year(MODELS[name], options, windows, settings.fitting, settings.seed, year)
        yield name, WeightedSum(0, {name: (1.0, fit.final)})


def ratio(rows, column):
    return f"{rows.filter('bottom')[column].abs().mean() / rows.filter('top')[column].abs().mean():.1f}"


def cells(parts):
    rows = pl.concat(parts).partition_by("model", as_dict=True)
    return [f"{ratio(rows[name,], 'shap')} ({ratio(rows[name,], 'move')})" for name in COMPARED]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the simulated market and its study")
    folder, off = parser.parse_args().folder.resolve(), {"enabled": False}
    if not (folder / "study.toml").exists():
        simulate_market(folder / "market")
        files = [folder / "market" / name for name in FILES]
        Study.init(folder, files, preset="quick", models=COMPARED, explain=off, clusters=off)
    Study(folder).run()
    workspace = Workspace(folder)
    years = list(FEATURES.splits(workspace))
    noisy = [part for year in years for part in sizes(workspace, year, explainable(workspace, COMPARED, year))]
    clean = list(sizes(workspace, years[-1], dict(fitted_without_noise(workspace, years[-1]))))
    print(f"The true function: {true_ratio(workspace, years)}\n")
    markdown(
        ["fitted on", *COMPARED],
        [["returns, all test years", *cells(noisy)], ["true expected returns, last test year", *cells(clean)]],
    )
