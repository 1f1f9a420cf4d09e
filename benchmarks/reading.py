"""Reading and ranking beside pandas, and the parser of plain numbers beside polars. It takes about two minutes."""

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

BLOCK_BYTES = 2**23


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
    for name in ("premia_sources.reading", "premia_sources.containers.plain_numbers", "premia_features.panel"):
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


def parsers(path):
    """Processor time for a gigabyte, by the best of five. Both sides check the width of every line."""
    import polars as pl

    from premia_schemas.registry import CHARACTERISTICS, THESIS_CHARACTERISTICS
    from premia_sources.containers.line_blocks import separators_by_line
    from premia_sources.containers.plain_numbers import parse_plain

    with path.open("rb") as file:
        header, text = file.readline().decode().strip().split(","), file.read(BLOCK_BYTES) + file.readline()

    def cost(parse, *arguments, **options):
        return min(measured(lambda: parse(text, *arguments, **options))[1] for _ in range(5)) * 1e9 / len(text)

    rows = []
    for names in (THESIS_CHARACTERISTICS, CHARACTERISTICS):
        types = {0: pl.String, 1: pl.String} | {header.index(name): pl.Float32 for name in names}
        schema = {str(place): types.get(place, pl.String) for place in range(len(header))}
        theirs = cost(pl.read_csv, has_header=False, schema=schema, columns=sorted(types)) + cost(
            separators_by_line, ","
        )
        rows.append(ratio_row(f"{len(names)} characteristics", theirs, cost(parse_plain, ",", len(header), types), "s"))
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--market", choices=MARKETS, default="full")
    parser.add_argument("--runs", type=int, default=3, help="of premia, whose median is given")
    given = parser.parse_args()
    files = market_files(given.market)
    # First, so that the kernels are compiled. Starting a study then brings the files into the page cache.
    markdown(["parsing a gigabyte, in processor time", "polars", "premia", "ratio"], alone(parsers, files[0]))
    with TemporaryDirectory() as scratch:
        runs = list(premia_runs(scratch, files, "thesis", given.runs))
        ours, usual = map(statistics.median, zip(*runs, strict=True)), alone(by_pandas, market(given.market))
        figures = zip(("time", "processor time", "peak memory"), usual, ours, ("s", "s", "GB"), strict=True)
        markdown(["20 characteristics", "pandas", "premia", "ratio"], [ratio_row(*figure) for figure in figures])
        [everything] = premia_runs(scratch, files, "default", 1)
    print("All 94: {:.1f} s, {:.1f} s of processor time, {:.1f} GB.".format(*everything))


if __name__ == "__main__":
    main()
