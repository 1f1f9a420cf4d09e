"""Times the explanations of one test year beside the usual ways, for docs/performance.md."""

import argparse
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import shap
import xgboost

from benchmarks.markets import full_study
from benchmarks.measuring import peak_gigabytes, seconds_and_result
from benchmarks.printing import markdown, ratio_row
from benchmarks.usual.explaining import as_shap_model, dense_networks, zero_out
from premia.folder.workspace import Workspace
from premia.steps.features import FEATURES
from premia.steps.forecasts import forecast_steps
from premia.steps.results import YEARLY_ANALYSES, fresh_results
from premia_explain.importance import neutralised
from premia_explain.shapley import shap_values
from premia_explain.shifts import forecast_shifts
from premia_models.trees.boosting import XGBoosting
from premia_models.trees.forest import forest_grower

TREES, DEPTH = 100, 6
MANY_ORDERINGS, ROWS_FOR_ERROR = 4000, 30


def side_by_side(name, usual, ours):
    """premia's is run once beforehand, to load its compiled code. The two must agree."""
    ours()
    (their_seconds, theirs), (seconds, values) = seconds_and_result(usual), seconds_and_result(ours)
    np.testing.assert_allclose(values, theirs, atol=1e-3 * np.abs(theirs).max())
    return ratio_row(name, their_seconds, seconds, "s")


def kernels(workspace, year, fits):
    """On every row of the year. The usual side is given its dense design ready made."""
    training, rows = (
        fits["pls"].design(FEATURES.test_year(workspace, year).windows.training),
        FEATURES.panel(workspace).to_forecast(year),
    )
    design, every = fits["pls"].design(rows), np.arange(len(rows.returns))
    other, z = replace(design, panel=neutralised(rows, training.panel.macro)), design.dense(every)
    boosted = XGBoosting(training, 0).grown({"depth": DEPTH, "eta": 0.1}, TREES)
    booster, forest, linear = boosted.booster, forest_grower(training, 0)(TREES, DEPTH, [20])[0], fits["pls"].forecaster

    def tree_shap(model):
        return lambda: shap_values(model, design, every, 1, 0).values

    def explainer(model):
        return lambda: shap.TreeExplainer(model).shap_values(z, check_additivity=False)

    def contributions():
        return booster.predict(xgboost.DMatrix(z), pred_contribs=True)[:, :-1]

    yield side_by_side("TreeSHAP, forest: shap", explainer(as_shap_model(forest)), tree_shap(forest))
    yield side_by_side("TreeSHAP, XGBoost: shap", explainer(booster), tree_shap(boosted))
    yield side_by_side("TreeSHAP, XGBoost: pred_contribs", contributions, tree_shap(boosted))
    neutral = [rows.characteristics * element for element in other.state[0, 1:]]
    slopes = linear.slopes.astype(np.float32)
    dense = {"pls": (linear, lambda z: z @ slopes), "XGBoost": (boosted, booster.inplace_predict)}
    dense |= {name: (fit.forecaster, dense_networks(fit.forecaster.members)) for name, fit in networks(fits, 1, 3)}
    for name, (model, predict) in dense.items():
        usual = partial(zero_out, predict, z, neutral, rows.width, design.interactions)
        yield side_by_side(f"zero-out, {name}", usual, partial(forecast_shifts, model, design, other))


def networks(fits, *layers):
    return [(f"nn{count}", fits[f"nn{count}"]) for count in layers if f"nn{count}" in fits]


def sampling_errors(workspace, year, fits):
    """Root mean square error over root mean square value, at the default orderings, against many."""
    rows = FEATURES.panel(workspace).to_forecast(year)
    some = np.random.default_rng(0).choice(len(rows.returns), ROWS_FOR_ERROR, replace=False)
    for name, fit in networks(fits, 1, 2, 3, 5):
        default, many = (
            shap_values(fit.forecaster, fit.design(rows), some, orderings, seed)
            for seed, orderings in enumerate((workspace.settings.explain.orderings, MANY_ORDERINGS))
        )
        summed = [np.array(list(found.by_characteristic().values())) for found in (default, many)]
        pairs = ((default.values, many.values), summed)
        yield [name, *(f"{np.linalg.norm(ours - exact) / np.linalg.norm(exact):.1%}" for ours, exact in pairs)]


def command_times(workspace, year):
    stock, month = FEATURES.panel(workspace).rows("panel", [year], ["stock", "month"]).row(0)
    for model in ("pls", "rf", "xgb", "gbrt_h", "nn1", "nn3"):
        if model in workspace.settings.models:
            options = ["--model", model, "--stock", stock, "--month", f"{month:%Y-%m}"]
            command = [sys.executable, "-m", "premia", "explain", workspace.folder, *options]
            seconds, _ = seconds_and_result(partial(subprocess.run, command, check=True, capture_output=True))
            yield [f"`premia explain`, {model}", f"{seconds:.1f} s"]


def measure(workspace):
    year, steps = min(FEATURES.splits(workspace)), forecast_steps(workspace.lineup)
    work = {"fitting every model": [step.fit for step in steps.values()], "forecasting": steps.values()}
    rows = []
    for name, chosen in (work | {step.asset: [step] for step in YEARLY_ANALYSES.values()}).items():
        peak_gigabytes()
        seconds = sum(seconds_and_result(partial(step.ensure, workspace, year))[0] for step in chosen)
        rows.append([name, f"{seconds:.1f} s, {peak_gigabytes():.1f} GB"])
    workspace.digests.save()
    markdown([f"{year}", "time, and peak memory"], [*rows, *command_times(workspace, year)])
    fits = {name: by_year[year].final for name, by_year in fresh_results(workspace, [year]).fits.items()}
    markdown(["network", "error by predictor", "by characteristic"], sampling_errors(workspace, year, fits))
    markdown(["part", "usual", "premia", "ratio"], kernels(workspace, year, fits))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", default="gkx", choices=("gkx", "thesis", "quick"))
    given = parser.parse_args()
    with full_study(preset=given.preset) as study:
        measure(Workspace(study.folder))


if __name__ == "__main__":
    main()
