"""Times the whole tuned boosting fit beside LightGBM, which repeats the very trials and trees that premia grew.

Both sides bin the rows, and score the validation rows after each tree. LightGBM gets its dense design ready made, and
whichever of its ways to build histograms is fastest on a few trees.
"""

import argparse
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.markets import LIKE_THE_PEERS, TEST_YEAR, first_designs, full_study
from benchmarks.measuring import seconds_and_result
from benchmarks.printing import markdown, over_seeds, ratio_row
from benchmarks.usual.boosting import HISTOGRAMS, LightBoosting
from benchmarks.usual.data import Rows
from premia import Study
from premia_models.registry import MODELS
from premia_models.trees.binned_boosting import BinnedBoosting
from premia_models.trees.boosting import XGBoosting
from premia_schemas.registry import THESIS_CHARACTERISTICS


@contextmanager
def recorded_trials(booster):
    """Each trial's settings, once for every tree that premia grows with them."""
    trials, rounds = [], booster.rounds

    def recording(boosting, settings, *arguments):
        trials.append(trees := [])
        for checkpoint in rounds(boosting, settings, *arguments):
            trees.append(settings)
            yield checkpoint

    with patch.object(booster, "rounds", recording):
        yield trials


def side_by_side(name, training, validation, seed):
    """The timings' cells, and each side's validation R²."""
    model, designs, zero = MODELS[name], (training, validation), validation.mean_squared_error(0.0)
    options = model.options(**LIKE_THE_PEERS.get(name, {}))
    model.fit(*designs, options.model_copy(update={"trees": 1, "trials": 1}), 0)  # Loads the compiled code.
    with recorded_trials(XGBoosting if name == "xgb" else BinnedBoosting) as trials:
        ours, tuned = seconds_and_result(lambda: model.fit(*designs, options, seed))

    dense = [Rows(design.dense(np.arange(len(design))), design.target.astype(np.float32)) for design in designs]
    binning, peer = seconds_and_result(lambda: LightBoosting(*dense, seed=seed))

    def seconds_a_tree(histograms):
        rounds = peer.rounds({"depth": sum(options.depth) // 2, "eta": 0.1}, 9, histograms)
        next(rounds)
        return seconds_and_result(lambda: list(rounds))[0]

    fastest = min(HISTOGRAMS, key=seconds_a_tree)
    growing, error = seconds_and_result(
        lambda: min(point.error for trees in trials for point in peer.rounds(trees[0], len(trees), fastest))
    )
    title = f"`{name}`, {training.predictors} predictors, {sum(map(len, trials)):,} trees"
    errors = (error, validation.mean_squared_error(tuned.forecaster.predict(validation)))
    r2 = [100 * (1 - error / zero) for error in errors]
    return [*ratio_row(title, binning + growing, ours, "s"), f"{growing / ours:.1f}x", fastest], r2


def compare(name, designs, seeds):
    """The times are those of the first seed."""
    timings, r2 = zip(*(side_by_side(name, *designs, seed) for seed in range(seeds)), strict=True)
    return [*timings[0], *map(over_seeds, zip(*r2, strict=True))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", type=Path, help="a `gkx` study of the full market, to save building one")
    parser.add_argument("--seeds", type=int, default=1, help="how many seeds to score")
    parser.add_argument("--models", nargs="+", choices=["gbrt", "xgb"], default=["gbrt", "xgb"])
    given = parser.parse_args()
    with nullcontext(Study(given.study)) if given.study else full_study(preset="gkx") as study:
        wide = first_designs(study)
    columns = np.array([wide[0].panel.names.index(name) for name in THESIS_CHARACTERISTICS])
    narrow = [replace(design.narrowed(columns), industries=()) for design in wide]
    header = [f"tuned for {TEST_YEAR}", "LightGBM", "premia", "ratio", "without LightGBM's binning", "its histograms"]
    cases = [("gbrt", wide), ("gbrt", narrow), ("xgb", narrow)]
    rows = [compare(name, designs, given.seeds) for name, designs in cases if name in given.models]
    markdown([*header, "validation R², LightGBM", "premia"], rows)


if __name__ == "__main__":
    main()
