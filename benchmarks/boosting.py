"""Times the whole tuned boosting fit beside LightGBM, under premia's own search, pruning and early stopping.

LightGBM gets its dense design ready made, and whichever of its two histogram layouts is faster on a few trees.
"""

import argparse
from contextlib import contextmanager
from functools import partial
from itertools import product
from unittest.mock import patch

import numpy as np

from benchmarks.markets import LIKE_THE_PEERS, TEST_YEAR, first_designs, full_study
from benchmarks.measuring import seconds_and_result
from benchmarks.printing import markdown, ratio_row
from benchmarks.usual.boosting import LightBoosting
from benchmarks.usual.data import Rows
from premia.folder.workspace import Workspace
from premia_models.registry import MODELS
from premia_models.trees.boosting import XGBoosting
from premia_models.trees.xgb import suggest_boosting
from premia_models.tuning.search import search
from premia_models.tuning.stopping import least_error, stop_early


def searched(boosting, options, seed):
    def train(trial):
        return boosting.rounds(suggest_boosting(trial, options), options.trees)

    return search(train, options.trials, options.patience, first_pruning=5, seed=seed)


def on_the_grid(boosting, options, seed):
    grid = product(range(options.depth[0], options.depth[1] + 1), options.eta)
    runs = (boosting.rounds({"depth": depth, "eta": eta}, options.trees) for depth, eta in grid)
    return least_error(stop_early(run, options.patience) for run in runs)


def faster_layout(dense, depth):
    def seconds(layout):
        boosting = LightBoosting(*dense, 0, layout)
        return seconds_and_result(lambda: list(boosting.rounds({"depth": depth, "eta": 0.1}, 20)))[0]

    return min(("col", "row"), key=seconds)


@contextmanager
def recorded_trials():
    """Each trial's settings, once for every tree that premia grows with them."""
    trials, rounds = [], XGBoosting.rounds

    def recording(boosting, settings, *arguments):
        trials.append([])
        for checkpoint in rounds(boosting, settings, *arguments):
            trials[-1].append(settings)
            yield checkpoint

    with patch.object(XGBoosting, "rounds", recording):
        yield trials


def compare(model, preset, tune, seeds, /, **settings):
    """Two searches soon part ways, and one may grow twice the other's trees. So LightGBM also repeats premia's."""
    with full_study(preset=preset, models=[model], **settings) as study:
        options = MODELS[model].options(**Workspace(study.folder).settings.model[model])
        training, validation = first_designs(study)
    dense = [
        Rows(design.dense(np.arange(len(design))), design.target.astype(np.float32))
        for design in (training, validation)
    ]
    layout, zero = faster_layout(dense, sum(options.depth) // 2), validation.mean_squared_error(0.0)

    def ours(seed):
        forecaster = MODELS[model].fit(training, validation, options, seed).forecaster
        return validation.mean_squared_error(forecaster.predict(validation))

    def searching(seed):
        return tune(LightBoosting(*dense, seed, layout), options, seed).error

    def repeating(seed, trials):
        boosting = LightBoosting(*dense, seed, layout)
        return min(checkpoint.error for trees in trials for checkpoint in boosting.rounds(trees[0], len(trees)))

    timings, peers = [], {"its own search": [], "premia's trials and trees": []}
    for seed in range(seeds):
        with recorded_trials() as trials:
            timings.append(seconds_and_result(partial(ours, seed)))
        for runs, peer in zip(peers.values(), (searching, partial(repeating, trials=trials)), strict=True):
            runs.append(seconds_and_result(partial(peer, seed)))
    for name, runs in peers.items():
        seconds, errors = np.transpose([runs, timings], (2, 0, 1))
        r2 = (", ".join(f"{100 * (1 - error / zero):.2f}" for error in side) for side in errors)
        yield [*ratio_row(f"`{model}`, {training.predictors} predictors, {name}", *seconds.mean(axis=1), "s"), *r2]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5, help="of xgb's search; the times are their mean")
    rows = [
        *compare(
            "xgb", "thesis", searched, parser.parse_args().seeds, model=LIKE_THE_PEERS, features={"scaling": "rank"}
        )
    ]
    rows += compare("gbrt", "gkx", on_the_grid, 1)
    markdown([f"tuned for {TEST_YEAR}", "LightGBM", "premia", "ratio", "validation R², LightGBM", "premia"], rows)


if __name__ == "__main__":
    main()
