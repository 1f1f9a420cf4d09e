"""Times the everyday commands through the command line, Python and the Dagster UI, on three inputs.

The real prices are daily_600.parquet and Goyal's workbook in the folder that PREMIA_SAMPLE_DATA names.
"""

import argparse
import os
import shutil
import signal
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.markets import market_files
from benchmarks.measuring import alone, timed
from benchmarks.tasks import Task, from_python, from_the_command_line, print_columns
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


def everyday_tasks(folder, stock, month):
    out, study = folder.with_suffix(".parquet"), partial(Study, folder)
    return {
        "check": Task(lambda: study().check(), ["check", folder]),
        "run": Task(lambda: study().run(), ["run", folder]),
        "run, with nothing to do": Task(lambda: study().run(), ["run", folder]),
        "status": Task(lambda: study().status(), ["status", folder]),
        "export, r2": Task(lambda: study().export("r2", out), ["export", folder, "r2", "--out", out]),
        "export, forecasts": Task(
            lambda: study().export("forecasts", out), ["export", folder, "forecasts", "--out", out]
        ),
        "export, report": Task(lambda: study().export_report(folder / "paper"), ["export", folder, "report"]),
        "forecast": Task(lambda: study().forecast(month=month), ["forecast", folder, "--month", month]),
        "explain": Task(
            lambda: study().explain("rf", stock, month),
            ["explain", folder, "--model", "rf", "--stock", stock, "--month", month],
        ),
        "compare": Task(lambda: study().compare(folder), ["compare", folder, folder]),
        "audit": Task(lambda: study().audit(models=[AUDITED]), ["audit", folder, "--models", AUDITED]),
        "clean": Task(lambda: study().clean(), ["clean", folder]),
    }


def start(folder, files, settings):
    """The seconds that it took, and a stock and month to explain."""
    with timed(seconds := {}, "init"):
        Study.init(folder, files, **settings)
    study = Study(shutil.copytree(folder, folder.with_name("scout")))
    study.run(models=["mean"])
    stock, month = study.table("forecasts").select("stock", "month").row(-1)
    return seconds, (stock, f"{month:%Y-%m}")


def in_python(folder, example):
    return from_python(everyday_tasks(folder, *example))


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
        columns = {"command line": from_the_command_line(everyday_tasks(first, *example))}
        columns["Python"] = _without_peaks(started) | alone(in_python, second, example)
        years = Study(first).table("split")["test_year"]
        return columns | {"UI": _without_peaks(from_the_ui(third, (years.min(), years.max())))}


def _without_peaks(seconds):
    return {task: (taken,) for task, taken in seconds.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    available = ["demo", *["prices"] * ("PREMIA_SAMPLE_DATA" in os.environ), "unseen"]
    parser.add_argument("--inputs", nargs="+", choices=available, default=available)
    for name in parser.parse_args().inputs:
        print_columns(name, measure(name))


if __name__ == "__main__":
    main()
