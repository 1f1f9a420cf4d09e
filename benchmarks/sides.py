"""One test year, from files to forecasts, on either side. Each runs in a process of its own."""

import gc
import json
from pathlib import Path

from benchmarks.markets import TEST_YEAR
from benchmarks.measuring import peak_gigabytes, timed
from benchmarks.reading import load_readers

READING = "reading and ranking"


def premia_side(folder: Path) -> dict:
    """As a user runs it: with validation, the leak check, the store and the report."""
    seconds = {}
    with timed(seconds, "whole year"):
        import premia

        load_readers()  # Start-up counts towards the whole, as importing pandas does.

        study = premia.Study(folder)
        with timed(seconds, READING):
            study.build_features(progress=False)
        reading = peak_gigabytes()
        r2 = study.run(years=[TEST_YEAR], progress=False).r2.filter(horizon="monthly", group="all")
    fits = study.table("fits")
    return {
        "seconds": seconds | dict(fits.select("model", "seconds").iter_rows()),
        "gigabytes": {"reading": reading, "fitting": peak_gigabytes()},
        "r2": dict(r2.select("model", "r2").iter_rows()),
        "validation_mse": dict(fits.select("model", "validation_mse").iter_rows()),
        "forest": json.loads(fits.filter(model="rf")["settings"].item()),
    }


def usual_side(market: Path, settings, forest_trees: int, chosen_forest: dict) -> dict:
    """The forest's grid is timed on `forest_trees` trees and scaled. Its accuracy comes from a full forest
    at `chosen_forest`, which is not timed."""
    seconds, r2, validation_mse = {}, {}, {}
    with timed(seconds, "whole year"):
        from benchmarks.usual import data, models
        from premia_models.registry import MODELS

        options = {name: MODELS[name].options(**values) for name, values in settings.model.items()}
        with timed(seconds, READING):
            panel, macro = data.read_and_rank(market)
        reading = peak_gigabytes()
        *fitted, test = data.dense_windows(panel, macro, TEST_YEAR, settings.split.validation_years)
        training, validation = fitted
        del panel
        tuners = {
            "mean": lambda: lambda z: training.y.mean(),
            "pls": lambda: models.pls(*fitted, options["pls"]),
            "pcr": lambda: models.pcr(*fitted, options["pcr"]),
            "rf": lambda: models.forest_grid(*fitted, options["rf"], forest_trees, settings.seed),
            "xgb": lambda: models.tuned_boosting(*fitted, options["xgb"], settings.seed),
            "nn1": lambda: models.tuned_network(*fitted, 1, options["nn1"], settings.seed),
            "nn2": lambda: models.tuned_network(*fitted, 2, options["nn2"], settings.seed),
        }
        forecasters = {}
        for name, tune in tuners.items():
            with timed(seconds, name):
                forecasters[name] = tune()
            gc.collect()
    gigabytes = {"reading": reading, "fitting": peak_gigabytes()}
    unmeasured = seconds["rf"] * (options["rf"].trees / forest_trees - 1)
    seconds["rf"] += unmeasured
    seconds["whole year"] += unmeasured
    forecasters["rf"] = models.forest(training, options["rf"].trees, **chosen_forest, seed=settings.seed)
    for name, predict in forecasters.items():
        r2[name] = 100 * (1 - models.error(test, predict(test.z)) / models.error(test, 0.0))
        validation_mse[name] = models.error(validation, predict(validation.z))
    zero = models.error(validation, 0.0)
    return {
        "seconds": seconds,
        "gigabytes": gigabytes,
        "r2": r2,
        "validation_mse": validation_mse,
        "zero_mse": zero,
    }
