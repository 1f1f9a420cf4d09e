"""Times the thesis's study of 1987 on both sides, and prints the tables in docs/performance.md."""

import argparse
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.markets import LIKE_THE_PEERS, market, market_files
from benchmarks.measuring import alone, peak_gigabytes
from benchmarks.printing import markdown, ratio_row
from benchmarks.sides import READING, premia_side, usual_side


def print_speed(usual, runs):
    def row(*parts):
        ours = statistics.median(sum(run["seconds"][part] for part in parts) for run in runs)
        return ratio_row(" and ".join(parts), sum(usual["seconds"][part] for part in parts), ours, "s")

    rows = [
        row(READING),
        row("pls"),
        row("pcr"),
        row("pls", "pcr"),
        *map(row, ("rf", "xgb", "nn1", "nn2", "whole year")),
    ]
    for phases in (["reading"], ["fitting"], ["reading", "fitting"]):
        peaks = [max(side["gigabytes"][phase] for phase in phases) for side in (usual, *runs)]
        rows.append(ratio_row(f"peak memory, {' and '.join(phases)}", peaks[0], max(peaks[1:]), "GB"))
    markdown(["part", "usual", "premia", "ratio"], rows)


def print_accuracy(usual, runs):
    def validation(side, model):
        return 100 * (1 - side["validation_mse"][model] / usual["zero_mse"])

    rows = [
        [
            model,
            f"{validation(usual, model):.2f}",
            ", ".join(f"{validation(run, model):.2f}" for run in runs),
            f"{usual['r2'][model]:.2f}",
            ", ".join(f"{run['r2'][model]:.2f}" for run in runs),
        ]
        for model in usual["r2"]
    ]
    markdown(
        ["R², %", "validation, usual", "validation, premia by seed", "test, usual", "test, premia by seed"],
        rows,
    )


def usual_reading(folder):
    from benchmarks.usual.data import read_and_rank

    read_and_rank(folder)
    return peak_gigabytes()


def print_memory(run):
    """The usual workflow is at its peak while it reads, so its fits are left out."""
    row = ratio_row("peak memory", alone(usual_reading, market()), max(run["gigabytes"].values()), "GB")
    markdown(["", "usual, reading only", "premia, reading and fitting", "ratio"], [row])


def start_study(folder, files, seed):
    from premia import Study
    from premia.folder.workspace import Workspace

    Study.init(
        folder, files, preset="thesis", seed=seed, model=LIKE_THE_PEERS, features={"scaling": "rank"}, progress=False
    )
    return Workspace(folder).settings


def time_equal_work(folder, market):
    from benchmarks.equal_work import equal_work

    return equal_work(folder, market)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="how many times premia is run")
    parser.add_argument("--forest-trees", type=int, default=6, help="of 100, on which scikit-learn's grid is timed")
    parser.add_argument("--memory", action="store_true", help="only the peak memory, in about two minutes")
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(seed)) for seed in range(1 if given.memory else given.seeds)]
        settings = [alone(start_study, folder, market_files(), seed) for seed, folder in enumerate(folders)]
        runs = [alone(premia_side, folder) for folder in folders]
        if given.memory:
            print_memory(runs[0])
            return
        usual = alone(usual_side, market(), settings[0], given.forest_trees, runs[0]["forest"])
        print_speed(usual, runs)
        print_accuracy(usual, runs)
        tasks = alone(time_equal_work, folders[0], market())
    rows = [ratio_row(task, seconds["usual"], seconds["premia"], "s") for task, seconds in tasks.items()]
    markdown(["equal work", "usual", "premia", "ratio"], rows)


if __name__ == "__main__":
    main()
