"""Times whole studies of the full simulated market through the command line.

With `--years`, the other test years' times are interpolated. Without, all are run, and a month is then appended.
"""

import argparse
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.markets import FILES, market, market_files
from benchmarks.measuring import alone, command
from benchmarks.printing import markdown

TEST_YEARS, LAST_MONTH = range(1987, 2017), "201612"


def row(name, measured):
    return [name, f"{measured[0]:,.1f} s", f"{measured[1]:.1f} GB"]


def hold_back_last_month(folder, earlier, later):
    for name in FILES[:2]:
        rows = pl.scan_csv(folder / name, infer_schema=False)
        is_last = pl.col("^(DATE|date)$").str.starts_with(LAST_MONTH)
        rows.filter(~is_last).sink_csv(earlier / name)
        rows.filter(is_last).sink_csv(later / f"new_{name}")


def fit_seconds(study, year):
    from premia import Study

    with warnings.catch_warnings(action="ignore"):
        return dict(Study(study).table("fits").filter(test_year=year).select("model", "seconds").rows())


def some_years(study, years):
    seconds = []
    for year in years:
        run = command("run", study, "--years", year)
        seconds.append(run[0])
        yield row(f"test year {year}, to the report", run)
        slowest = sorted(fit_seconds(study, year).items(), key=lambda fit: -fit[1])
        yield ["of which", ", ".join(f"{model} {seconds:.0f} s" for model, seconds in slowest if seconds > 1), ""]
    if len(years) > 1:
        yield ["30 test years, estimated", f"{np.interp(TEST_YEARS, years, seconds).sum() / 3600:.1f} hours", ""]


def every_year(study, later):
    yield row("30 test years, to the report", command("run", study))
    yield ["the report", f"{(study / 'report.html').stat().st_size / 1e6:.1f} MB", ""]
    for name, *arguments in (["status"], ["export", "r2"], ["run"]):
        yield row(f"`{name}`, with nothing to do", command(name, study, *arguments))
    for table in ("forecasts", "panel"):
        yield row(f"`export {table}`, as CSV", command("export", study, table, "--out", later / "table.csv"))
    for file in later.glob("new_*"):
        file.rename(study / "inputs" / file.name)
    yield row("`forecast`, once a month is appended", command("forecast", study))
    yield row("`run`, after that", command("run", study))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", default="thesis")
    parser.add_argument("--models", help="in place of the preset's")
    parser.add_argument("--years", type=int, nargs="+", help="in order, from 1987 to 2016")
    parser.add_argument("--keep", type=Path, help="a new folder for the study, which is otherwise thrown away")
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        study, files = given.keep or Path(scratch, "study"), market_files()
        if not given.years:
            (study / "inputs").mkdir(parents=True)
            alone(hold_back_last_month, market(), study / "inputs", Path(scratch))
            files = files[2:]
        models = ["--models", given.models] if given.models else []
        rows = [row("`init`", command("init", study, *files, "--preset", given.preset, *models))]
        rows.append(row("`features`", command("features", study)))
        rows += some_years(study, given.years) if given.years else every_year(study, Path(scratch))
    markdown([f"`{given.preset}`", "time", "peak memory"], rows)


if __name__ == "__main__":
    main()
