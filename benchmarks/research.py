"""Times the tools for research and trading through the command line and Python.

The studies fit `pls`, so that a tool's own time shows. Each other model is timed on one year's forecast. The real
panels are in the folder that PREMIA_SAMPLE_DATA names.
"""

import argparse
import os
import shutil
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import premia
from benchmarks.markets import market_files
from benchmarks.measuring import alone
from benchmarks.real_panels import SPLITS
from benchmarks.tasks import Task, from_python, from_the_command_line, print_columns

MODEL = "pls"
OTHER_MODELS = ("fama_macbeth", "ipca", "autoencoder", "random_features", "components", "mix")
TARGETS = ("excess", "standardised", "rank", "gaussian_rank")
DATING = {"known_at": "month_start", "return_month": "same", "return_kind": "excess"}
CAPITAL = 1e8


def inputs(name):
    """The files, and the split."""
    if name == "unseen":
        return market_files(name), {"first_test_year": 2023, "validation_years": 3, "training_years": 5}
    path = Path(os.environ["PREMIA_SAMPLE_DATA"], "panels", f"{name}.parquet")
    entry = {"path": path, "known_at": "month_end", "return_month": "next", "return_kind": "excess"}
    return [entry], dict(zip(("first_test_year", "validation_years"), SPLITS[name], strict=True))


def prepare(place, name):
    """Builds the features once, and writes the same rows as the files that users bring."""
    files, split = inputs(name)
    study = premia.Study.init(place / "study", files, models=[MODEL, *OTHER_MODELS], split=split, progress=False)
    study.build_features(progress=False)
    rows = study.table("panel").drop("industry_filled", strict=False).rename({"excess_return": "ret"})
    rows = rows.select(column.name for column in rows if column.count())
    rows.write_parquet(place / "table.parquet")
    rows.select("stock", "month", "ret", "^market_cap$").write_csv(place / "returns.csv")
    newest = rows.filter(pl.col("month") == pl.max("month"))
    newest.select("stock", weight=1 / pl.len()).write_csv(place / "holdings.csv")


def reading_tasks(place, work):
    def task(file, entry):
        folder, options = work / file, [f"--{key.replace('_', '-')}={value}" for key, value in entry.items()]
        return Task(
            lambda: premia.Study.init(folder, [{"path": place / file, **entry}]).build_features(),
            ["init", folder, place / file, *options],
            ["features", folder],
        )

    return {
        "features from your own table": task("table.parquet", DATING),
        "features from returns alone": task("returns.csv", {"role": "returns", "return_kind": "excess"}),
    }


def stored_tasks(place, work, feature, first_test_year):
    folder, holdings, month = work / "study", place / "holdings.csv", f"{first_test_year + 1}-06"
    study = partial(premia.Study, folder)

    def sweep(key, values):
        words = ["sweep", folder, "--vary", f"{key}={','.join(map(str, values))}", "--models", MODEL]
        return Task(lambda: study().sweep({key: values}, [MODEL]).save(folder / "sweep"), words)

    def forecast(model):
        return Task(lambda: study().forecast(model), ["forecast", folder, "--model", model])

    return {
        "run, with the strategies": Task(lambda: study().run([MODEL]), ["run", folder, "--models", MODEL]),
        "trade": Task(
            lambda: study().trade(holdings, capital=CAPITAL, model=MODEL),
            ["trade", folder, "--holdings", holdings, "--capital", CAPITAL, "--model", MODEL],
        ),
        "trade, for an earlier month": Task(
            lambda: study().trade(model=MODEL, month=month), ["trade", folder, "--model", MODEL, "--month", month]
        ),
        "signal, with four refits": Task(
            lambda: study().signal(feature).save(folder / "signal"), ["signal", folder, feature]
        ),
        "sweep of four targets": sweep("fitting.target", TARGETS),
        "sweep of two weightings of rows": sweep("fitting.weights", ["equal", "inverse_variance"]),
        "sweep of two horizons": sweep("features.horizon", [1, 12]),
        **{f"forecast with {model}": forecast(model) for model in OTHER_MODELS},
    }


def notebook_tasks(place, split):
    panel = cache(lambda: premia.Panel.from_frame(pl.read_parquet(place / "table.parquet"), **DATING))
    result = cache(lambda: premia.walk_forward(panel(), [MODEL, "lasso"], split=split))
    return {
        "Panel.from_frame": Task(panel),
        "walk_forward of two models": Task(result),
        "evaluate": Task(lambda: premia.evaluate(result().table("forecasts"))),
        "backtest": Task(lambda: premia.backtest(result().table("forecasts"))),
    }


def tasks(place, name, interface, words):
    """Each interface has its own copy of the study. With `words`, only the tasks that are named by one of them."""
    work, split = place / interface, inputs(name)[1]
    shutil.copytree(place / "study", work / "study", dirs_exist_ok=True)
    feature = premia.Study(work / "study").table("features")["feature"][0]
    stored = stored_tasks(place, work, feature, split["first_test_year"])
    every = reading_tasks(place, work) | stored | notebook_tasks(place, split)
    return {title: task for title, task in every.items() if not words or any(word in title for word in words)}


def by_commands(place, name, words):
    return from_the_command_line(tasks(place, name, "commands", words))


def in_python(place, name, words):
    return from_python(tasks(place, name, "python", words))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    available = [*["vietnam", "us"] * ("PREMIA_SAMPLE_DATA" in os.environ), "unseen"]
    parser.add_argument("--inputs", nargs="+", choices=available, default=available)
    parser.add_argument("--tasks", nargs="+", metavar="WORD", help="Only those with one of these words in their name.")
    chosen = parser.parse_args()
    for name in chosen.inputs:
        with TemporaryDirectory() as scratch:
            alone(prepare, place := Path(scratch).resolve(), name)
            sides = {"command line": by_commands, "Python": in_python}
            print_columns(name, {title: alone(side, place, name, chosen.tasks) for title, side in sides.items()})


if __name__ == "__main__":
    main()
