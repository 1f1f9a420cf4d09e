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
from premia.steps.features import FEATURES
from premia.steps.results import fresh_results
from premia_evaluation.scored_rows import size_groups
from premia_explain.parts import Combination, term_forecasts
from premia_explain.shapley import combined_shap
from premia_models.fitting import Windows, fit_year
from premia_models.registry import MODELS
from premia_simulate import simulate_market

COMPARED = ("rf", "xgb", "nn1", "nn2", "screened")


def sizes(workspace, year, models):
    """model, top, bottom, and agr's SHAP value and the forecast's move without agr, for the rows that a run samples."""
    features, settings = FEATURES.panel(workspace), workspace.settings
    panel, groups = features.to_forecast(year), size_groups(features.rows("panel", [year], ["month", "market_cap"]))
    rows = np.random.default_rng([settings.seed, year]).permutation(len(groups))[: settings.explain.shap_rows]
    without = replace(panel, characteristics=panel.characteristics * (np.array(panel.names) != "agr"))
    before, after = term_forecasts(models.values(), panel), term_forecasts(models.values(), without)
    for model, found in combined_shap(models, panel, rows, settings.explain.orderings, settings.seed):
        shap, move = found.by_characteristic()["agr"], (before[model] - after[model])[rows]
        yield groups[rows].with_columns(model=pl.lit(model), shap=shap, move=move)


def true_ratio(workspace, years):
    """Exact Shapley values of agr × [mvel1 < 0], against the month's stocks."""
    rows = FEATURES.panel(workspace).rows("panel", years, ["month", "market_cap", "agr", "mvel1"])
    agr, small = pl.col("agr"), (pl.col("mvel1") < 0).cast(pl.Float64)
    shap = ((agr - agr.mean()) * small + agr * small.mean() - (agr * small).mean()).over("month") / 2
    return ratio(size_groups(rows).hstack(rows.select(shap=shap)), "shap")


def fitted_without_noise(workspace, year):
    features, settings, split = FEATURES.panel(workspace), workspace.settings, FEATURES.splits(workspace)[year]
    keys = features.rows("panel", split.fitted_years, ["stock", "month", "excess_return"]).drop_nulls()
    truth = keys.join(
        pl.read_parquet(workspace.folder / "market/truth.parquet"), ["stock", "month"], maintain_order="left"
    )
    history = replace(features.scored(split.fitted_years, year), returns=truth["expected_excess_return"].to_numpy())
    windows = Windows.split(history, 12 * len(split.training_years))
    for name in COMPARED:
        options = MODELS[name].options(**settings.model[name])
        fit = fit_year(MODELS[name], options, windows, settings.fitting, settings.seed, year)
        yield name, Combination({name: (1.0, fit.final)})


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
    years, results = list(FEATURES.splits(workspace)), fresh_results(workspace)
    noisy = [
        part
        for year in years
        for part in sizes(workspace, year, {name: results.fit(name, year).combination() for name in COMPARED})
    ]
    clean = list(sizes(workspace, years[-1], dict(fitted_without_noise(workspace, years[-1]))))
    print(f"The true function: {true_ratio(workspace, years)}\n")
    markdown(
        ["fitted on", *COMPARED],
        [["returns, all test years", *cells(noisy)], ["true expected returns, last test year", *cells(clean)]],
    )
