"""Reading and ranking beside pandas. It takes about two minutes."""

import argparse
import shutil
import statistics
import time
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.markets import MARKETS, market, market_files
from benchmarks.measuring import alone, peak_gigabytes, seconds_and_result
from benchmarks.printing import markdown, ratio_row


def measured(work):
    """Seconds, seconds of processor time, and peak gigabytes."""
    started = time.process_time()
    return seconds_and_result(work)[0], time.process_time() - started, peak_gigabytes()


def by_pandas(folder):
    from benchmarks.usual.data import read_and_rank

    return measured(lambda: read_and_rank(folder))


def start_study(folder, files, preset):
    from premia import Study

    Study.init(folder, files, preset=preset, features={"scaling": "rank"}, progress=False)


def load_readers():
    """Before the clock starts, as pandas is on the other side."""
    for name in ("premia_sources.reading", "premia_features.panel"):
        import_module(name)


def by_premia(folder):
    """With the files' hashes, validation, the leak check and the store, which the pandas side goes without."""
    from premia import Study

    load_readers()
    return measured(lambda: Study(folder).build_features(progress=False))


def premia_runs(scratch, files, preset, runs):
    started, folder = Path(scratch, preset), Path(scratch, "copy")
    alone(start_study, started, files, preset)
    for _ in range(runs):
        shutil.copytree(started, folder)
        yield alone(by_premia, folder)
        shutil.rmtree(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--market", choices=MARKETS, default="full")
    parser.add_argument("--runs", type=int, default=3, help="of premia, whose median is given")
    given = parser.parse_args()
    files = market_files(given.market)
    with TemporaryDirectory() as scratch:
        runs = list(premia_runs(scratch, files, "thesis", given.runs))
        ours, usual = map(statistics.median, zip(*runs, strict=True)), alone(by_pandas, market(given.market))
        figures = zip(("time", "processor time", "peak memory"), usual, ours, ("s", "s", "GB"), strict=True)
        markdown(["20 characteristics", "pandas", "premia", "ratio"], [ratio_row(*figure) for figure in figures])
        [everything] = premia_runs(scratch, files, "default", 1)
    print("All 94: {:.1f} s, {:.1f} s of processor time, {:.1f} GB.".format(*everything))


if __name__ == "__main__":
    main()
