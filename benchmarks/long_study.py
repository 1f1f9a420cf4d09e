"""Times whole studies of the full simulated market through the command line.

With `--years`, the other test years' times are interpolated. Without, all are run, and a month is then appended.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.sides import FILES
from benchmarks.thesis_year import alone, markdown, simulate

TEST_YEARS, LAST_MONTH = range(1987, 2017), "201612"


def premia(*arguments):
    """Seconds and peak gigabytes."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "premia", *map(str, arguments)], stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"premia {arguments[0]} failed")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9


def row(name, measured):
    return [name, f"{measured[0]:,.1f} s", f"{measured[1]:.1f} GB"]


def hold_back_last_month(market, earlier, later):
    for name in FILES[:2]:
        rows = pl.scan_csv(market / name, infer_schema=False)
        is_last = pl.col("^(DATE|date)$").str.starts_with(LAST_MONTH)
        rows.filter(~is_last).sink_csv(earlier / name)
        rows.filter(is_last).sink_csv(later / f"new_{name}")


def some_years(study, years):
    runs = {year: premia("run", study, "--years", year) for year in years}
    yield from (row(f"test year {year}, to the report", run) for year, run in runs.items())
    if len(runs) > 1:
        seconds = np.interp(TEST_YEARS, years, [runs[year][0] for year in years]).sum()
        yield ["30 test years, estimated", f"{seconds / 3600:.1f} hours", ""]


def every_year(study, later):
    yield row("30 test years, to the report", premia("run", study))
    yield ["the report", f"{(study / 'report.html').stat().st_size / 1e6:.1f} MB", ""]
    for command in (["status"], ["export", "r2"], ["run"]):
        yield row(f"`{command[0]}`, with nothing to do", premia(command[0], study, *command[1:]))
    for file in later.glob("new_*"):
        file.rename(study / "inputs" / file.name)
    yield row("`forecast`, once a month is appended", premia("forecast", study))
    yield row("`run`, after that", premia("run", study))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--market", type=Path, default=Path("benchmarks/data"), help="simulated here if missing")
    parser.add_argument("--preset", default="thesis")
    parser.add_argument("--models", help="in place of the preset's")
    parser.add_argument("--years", type=int, nargs="+", help="in order, from 1987 to 2016")
    parser.add_argument("--one-seed", action="store_true", help="for each network")
    parser.add_argument("--keep", type=Path, help="a new folder for the study, which is otherwise thrown away")
    given = parser.parse_args()
    if not (given.market / FILES[0]).exists():
        alone(simulate, given.market)
    with TemporaryDirectory() as scratch:
        study, files = given.keep or Path(scratch, "study"), [given.market.resolve() / name for name in FILES]
        if not given.years:
            (study / "inputs").mkdir(parents=True)
            alone(hold_back_last_month, given.market, study / "inputs", Path(scratch))
            files = files[2:]
        models = ["--models", given.models] if given.models else []
        rows = [row("`init`", premia("init", study, *files, "--preset", given.preset, *models))]
        if given.one_seed:
            (study / "study.toml").write_text((study / "study.toml").read_text().replace("seeds = 10", "seeds = 1"))
        rows.append(row("`features`", premia("features", study)))
        rows += some_years(study, given.years) if given.years else every_year(study, Path(scratch))
    markdown([f"`{given.preset}`", "time", "peak memory"], rows)


if __name__ == "__main__":
    main()
