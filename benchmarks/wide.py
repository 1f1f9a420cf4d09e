"""Times the models at GKX's 920 predictors, on the window of 1987, beside the fastest dense peers.

The peers get their dense design ready made, in float32. Both sides score the validation rows.
"""

import os
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from benchmarks.markets import first_designs, full_study
from benchmarks.measuring import seconds_and_result
from benchmarks.printing import markdown, ratio_row
from benchmarks.usual import models, wide
from benchmarks.usual.data import Rows
from premia_features.design import PanelArrays
from premia_models.linear.moments import Moments
from premia_models.networks.network import NetworkOptions
from premia_models.networks.training import train_epochs
from premia_models.registry import MODELS
from premia_models.trees.forest import forest_grower

TREES, DEPTH, DRAWN, EPOCHS, COMPONENTS = 50, 6, 20, 10, 30
NETWORK = {"widths": (32, 16, 8), "l1": 1e-4, "rate": 1e-3}


def without_moments(design):
    panel = design.panel
    parts = (panel.characteristics, panel.returns, np.diff(panel.starts), panel.macro, panel.industry, panel.names)
    return replace(design, panel=PanelArrays.of(*parts))


def compare(training, validation):
    dense = [
        Rows(design.dense(np.arange(len(design))), design.target.astype(np.float32))
        for design in (training, validation)
    ]
    zero = validation.mean_squared_error(0.0)

    def row(name, usual, ours):
        errors = [f"{100 * (1 - error / zero):.2f}" if error else "" for _, error in (usual, ours)]
        return [*ratio_row(name, usual[0], ours[0], "s"), *errors]

    def theirs(fit):
        return seconds_and_result(lambda: models.error(dense[1], fit()(dense[1].z)))

    def ours(fit):
        return seconds_and_result(lambda: validation.mean_squared_error(fit().predict(validation)))

    def tuned(name, windows):
        return MODELS[name].fit(*windows, options[name], 0).forecaster

    gram = seconds_and_result(lambda: dense[0].z.T @ dense[0].z)[0], None
    yield row("Gram matrix", gram, (seconds_and_result(lambda: Moments.of(without_moments(training)))[0], None))

    options = {name: MODELS[name].options() for name in ("ols", "ridge", "enet")}
    options |= {name: MODELS[name].options(max_components=COMPONENTS) for name in ("pcr", "pls")}
    peers = {"ols": wide.ols, "ridge": wide.ridge, "enet": wide.enet, "pcr": models.pcr, "pls": models.pls}
    tuned("enet", (training, validation))  # Loads the compiled code.
    windows, linear = [without_moments(design) for design in (training, validation)], []
    for name, peer in peers.items():
        linear.append((theirs(partial(peer, *dense, options[name])), ours(partial(tuned, name, windows))))
        yield row(name, *linear[-1])
    yield row("the five together", *((sum(pair[side][0] for pair in linear), None) for side in (0, 1)))

    forest_grower(replace(training, panel=training.panel.window(0, 1)), 0)(1, DEPTH, [DRAWN])
    forest = ours(lambda: forest_grower(training, 0)(TREES, DEPTH, [DRAWN])[0])
    for name, peer in (("XGBoost", wide.xgboost_forest), ("LightGBM", wide.lightgbm_forest)):
        yield row(f"forest, against {name}", theirs(partial(peer, dense[0], TREES, DEPTH, DRAWN)), forest)

    budget = NetworkOptions(epochs=EPOCHS, patience=EPOCHS)

    def network():
        epochs = train_epochs(training, **NETWORK, batch_size=10_000, random=np.random.default_rng(0))
        return min(validation.mean_squared_error(state.predict(validation)) for state in islice(epochs, EPOCHS))

    # premia would hold TensorFlow, and so Keras, to one thread. A single network gets both cores on either side.
    os.environ["TF_NUM_INTRAOP_THREADS"] = "2"
    import keras  # noqa: F401  Neither side pays for the import. Each pays for its own compiling.

    factored = seconds_and_result(network)
    for name, xla in (("`keras.fit`", False), ("Keras with XLA", True)):
        usual = seconds_and_result(lambda xla=xla: models.network(*dense, NETWORK, budget, 0, xla)[0])
        yield row(f"nn3, against {name}", usual, factored)


def main():
    with full_study(preset="gkx") as study:
        designs = first_designs(study)
        print(f"{len(designs[0]):,} training rows, {designs[0].predictors} predictors\n")
        markdown(["part", "usual", "premia", "ratio", "validation R², usual", "premia"], list(compare(*designs)))


if __name__ == "__main__":
    main()
