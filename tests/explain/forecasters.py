"""One small forecaster of each kind, on a design with macro variables and industries."""

from functools import cache
from itertools import pairwise

import numpy as np

from premia_models.composite import Average, OnColumns, Sum
from premia_models.linear.bases import with_splines
from premia_models.linear.forecaster import Linear
from premia_models.networks.forecaster import Network, Networks
from premia_models.trees.boosting import XGBoosting
from premia_models.trees.forecaster import Trees
from premia_models.trees.forest import forest_grower
from tests.models.designs import make_designs

TRAINING, _, TEST = make_designs(months=6, stocks=120, industries=4)


def random_network(predictors, widths=(8, 4), seed=0):
    random, sizes = np.random.default_rng(seed), [predictors, *widths, 1]
    weights = [random.normal(0, size**-0.5, (size, after)) for size, after in pairwise(sizes)]
    weights[-1] *= 0.02
    biases = [random.normal(0, 0.01 if size == 1 else 0.3, size) for size in sizes[1:]]
    return Network([layer.astype(np.float32) for layer in weights], [layer.astype(np.float32) for layer in biases])


def random_trees(seed, depth):
    """They split on few predictors, so that paths repeat them, and at 0, where a neutralised one lies."""
    random, inner = np.random.default_rng(seed), 2**depth - 1
    feature = random.choice(random.choice(TEST.predictors, 6), (2, inner))
    threshold = random.choice(np.float32([-0.3, 0, 0.2]), (2, inner))
    cover = np.ones((2, 2 * inner + 1))
    for node in range(inner):
        left = random.uniform(0.1, 0.9, 2)
        cover[:, 2 * node + 1], cover[:, 2 * node + 2] = cover[:, node] * left, cover[:, node] * (1 - left)
    return Trees(feature, threshold, random.normal(size=cover.shape), cover)


def boosted(design, **settings):
    return XGBoosting(design, 0).grown({"depth": 4, "eta": 0.3} | settings, 12)


def _linear(design, on_splines):
    predictors = (with_splines(design) if on_splines else design).predictors
    return Linear(0.005, np.random.default_rng(1).normal(0, 0.004, predictors), on_splines)


def _sparse_network():
    network = random_network(TRAINING.predictors, widths=(12,))
    network.weights[0][np.random.default_rng(0).random(network.weights[0].shape) < 0.7] = 0
    return network


def _nested():
    outer, inner = np.array([3, 0, 2]), np.array([2, 1])
    narrow = TRAINING.narrowed(outer)
    twice = OnColumns(inner, random_network(narrow.narrowed(inner).predictors))
    return Sum([OnColumns(outer, Average([boosted(narrow), twice])), _linear(TRAINING, False)])


KINDS = {
    "linear": lambda: _linear(TRAINING, False),
    "splines": lambda: _linear(TRAINING, True),
    "forest": lambda: forest_grower(TRAINING, 0)(8, 6, [5])[0],
    "stumps": lambda: boosted(TRAINING, depth=1),
    "boosted": lambda: boosted(TRAINING),
    "pruned": lambda: boosted(TRAINING, depth=7, gamma=6),
    "unsplit": lambda: boosted(TRAINING, gamma=1e9),
    "networks": lambda: Networks([random_network(TRAINING.predictors, seed=seed) for seed in range(3)]),
    "one layer": _sparse_network,
    "nested": _nested,
}


@cache
def forecaster(kind):
    return KINDS[kind]()
