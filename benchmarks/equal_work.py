"""Single fits with the same settings on both sides, so that pruning and early stopping play no part."""

import os
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.markets import TEST_YEAR
from benchmarks.measuring import timed
from benchmarks.usual import data, models
from premia.folder.workspace import Workspace
from premia.steps.features import FEATURES
from premia_features.design import Design
from premia_features.macro_scaling import MacroScaler
from premia_models.networks.network import NetworkOptions
from premia_models.networks.training import train_epochs
from premia_models.trees.boosting import XGBoosting
from premia_models.trees.forest import forest_grower

TREES, ROUNDS, EPOCHS = 20, 50, 10
BOOSTING = {
    "depth": 4,
    "eta": 0.1,
    "gamma": 0,
    "alpha": 0.2,
    "l2": 1,
    "columns_per_tree": 0.75,
    "min_child_weight": 5,
}


def equal_work(folder: Path, market: Path) -> dict[str, dict[str, float]]:
    """Seconds by task and side. Every task also scores the validation rows as it goes."""
    # premia would hold TensorFlow, and so Keras, to one thread. A single network gets both cores on either side.
    os.environ["TF_NUM_INTRAOP_THREADS"] = "2"
    workspace = Workspace(folder)
    split, store = FEATURES.splits(workspace)[TEST_YEAR], FEATURES.panel(workspace)
    panels = [store.scored(years, TEST_YEAR) for years in (split.training_years, split.validation_years)]
    training, validation = (Design(panel, MacroScaler.of(panels[0].macro, "minmax")) for panel in panels)
    *dense, _ = data.dense_windows(*data.read_and_rank(market), TEST_YEAR, len(split.validation_years))
    options = NetworkOptions(epochs=EPOCHS, patience=EPOCHS)

    def networks(widths):
        settings = {"widths": widths, "l1": 1e-4, "rate": 1e-3}

        def ours():
            epochs = train_epochs(training, **settings, batch_size=options.batch_size, random=np.random.default_rng(0))
            return [network.predict(validation) for network in islice(epochs, EPOCHS)]

        return ours, lambda: models.network(*dense, settings, options, seed=0)

    tasks = {
        f"forest: {TREES} trees, depth 6, 20 features a split": (
            lambda: forest_grower(training, seed=0)(TREES, 6, [20])[0].predict(validation),
            lambda: models.forest(dense[0], TREES, 6, 20, seed=0)(dense[1].z),
        ),
        f"XGBoost: {ROUNDS} trees, depth 4, matrix included": (
            lambda: list(XGBoosting(training, seed=0).rounds(BOOSTING, ROUNDS, validation)),
            lambda: models.boosted(*dense, BOOSTING, ROUNDS, None, seed=0),
        ),
        f"network: 32 units, {EPOCHS} epochs": networks([32]),
        f"network: 80 and 80 units, {EPOCHS} epochs": networks([80, 80]),
    }
    seconds = {task: {} for task in tasks}
    for task, sides in tasks.items():
        for side, work in zip(("premia", "usual"), sides, strict=True):
            with timed(seconds[task], side):
                work()
    return seconds
