"""Times each feature through the command line, Python and the Dagster UI, on three inputs.

The real prices are daily_600.parquet and Goyal's workbook in the folder that PREMIA_SAMPLE_DATA names.
"""

import argparse
import os
import shutil
import signal
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.markets import market_files
from benchmarks.measuring import alone, command, timed
from benchmarks.printing import markdown
from premia import Study
from tests.operation.browser import ask, free_port, launch_update, run_states
from tests.operation.processes import commands, eventually

AUDITED = "pls"


def inputs(name):
    """The files, and the settings."""
    if name == "unseen":
        split = {"first_test_year": 1994, "validation_years": 6, "last_test_year": 1994}
        return market_files(name), {"preset": "thesis", "split": split}
    if name == "demo":
        return market_files(name), {"preset": "quick"}
    samples = Path(os.environ["PREMIA_SAMPLE_DATA"])
    return [samples / "stocks/daily_600.parquet", samples / "goyal/PredictorData2024.xlsx"], {"preset": "quick"}


def features(folder, stock, month):
    """Each one's arguments on the command line, and its call in Python."""
    out = folder.with_suffix(".parquet")
    return {
        "check": ([], lambda study: study.check()),
        "run": ([], lambda study: study.run()),
        "run, with nothing to do": ([], lambda study: study.run()),
        "status": ([], lambda study: study.status()),
        "export, r2": (["r2", "--out", out], lambda study: study.export("r2", out)),
        "export, forecasts": (["forecasts", "--out", out], lambda study: study.export("forecasts", out)),
        "export, report": (["report"], lambda study: study.export_report(folder / "paper")),
        "forecast": (["--month", month], lambda study: study.forecast(month=month)),
        "explain": (
            ["--model", "rf", "--stock", stock, "--month", month],
            lambda study: study.explain("rf", stock, month),
        ),
        "compare": ([folder], lambda study: study.compare(folder)),
        "audit": (["--models", AUDITED], lambda study: study.audit(models=[AUDITED])),
        "clean": ([], lambda study: study.clean()),
    }


def start(folder, files, settings):
    """The seconds that it took, and a stock and month to explain."""
    with timed(seconds := {}, "init"):
        Study.init(folder, files, **settings)
    study = Study(shutil.copytree(folder, folder.with_name("scout")))
    study.run(models=["mean"])
    stock, month = study.table("forecasts").select("stock", "month").row(-1)
    return seconds, (stock, f"{month:%Y-%m}")


def from_the_command_line(folder, example):
    calls = features(folder, *example).items()
    return {name: command(name.split(",")[0], folder, *arguments)[0] for name, (arguments, _) in calls}


def from_python(folder, example):
    """In one session, as in a notebook."""
    seconds = {}
    for name, (_, call) in features(folder, *example).items():
        with timed(seconds, name):
            call(Study(folder))
    return seconds


def from_the_ui(folder, years):
    """From launching the job `update` until Dagster shows that it has succeeded."""
    seconds, port = {}, free_port()
    with commands(folder) as start_command:
        with timed(seconds, "ui, until the graph is there"):
            server = start_command("ui", folder, "--port", port)
            server.wait_for("The UI is at")
            assert ask(port, "{ assetNodes { id } }")["assetNodes"]
        for number, name in enumerate(("run", "run, with nothing to do"), 1):
            with timed(seconds, name):
                launch_update(port, *years)
                eventually(lambda: set(run_states(port)) <= {"SUCCESS", "FAILURE"}, "the run", pause=1)
            assert run_states(port) == ["SUCCESS"] * number
        server.signal_all(signal.SIGINT)
        server.wait()
    return seconds


def measure(name):
    with TemporaryDirectory() as scratch:
        first = Path(scratch, "cli")
        started, example = alone(start, first, *inputs(name))
        second, third = (shutil.copytree(first, first.with_name(copy)) for copy in ("python", "ui"))
        columns = [from_the_command_line(first, example), started | alone(from_python, second, example)]
        years = Study(first).table("split")["test_year"]
        return [*columns, from_the_ui(third, (years.min(), years.max()))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    available = ["demo", *["prices"] * ("PREMIA_SAMPLE_DATA" in os.environ), "unseen"]
    parser.add_argument("--inputs", nargs="+", choices=available, default=available)
    for name in parser.parse_args().inputs:
        columns = measure(name)
        tasks = dict.fromkeys(task for column in columns for task in column)
        rows = [[task, *(f"{column[task]:.1f}" if task in column else "" for column in columns)] for task in tasks]
        markdown([f"{name}, seconds", "command line", "Python", "UI"], rows)


if __name__ == "__main__":
    main()
