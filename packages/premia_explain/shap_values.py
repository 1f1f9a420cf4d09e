"""SHAP values for any fitted model."""

import math

import numpy as np

from premia_explain.contributions import Contributions, Integers
from premia_explain.linear import linear_shap
from premia_explain.networks import network_shap
from premia_explain.parts import parts
from premia_explain.trees import tree_shap
from premia_features.design import Design
from premia_models.contract import Predictor
from premia_models.linear.forecaster import Linear
from premia_models.networks.forecaster import Network
from premia_models.trees.ensemble import Trees


def shap_values(forecaster: Predictor, design: Design, rows: Integers, orderings: int, seed: int) -> Contributions:
    """For some rows of a design that holds their months whole. Base plus values is the forecast.

    Networks that are averaged share the orderings out between them, since their errors average too.
    """
    pieces = list(parts(forecaster))
    networks = sum(isinstance(part.model, Network) for part in pieces)
    base, values = np.zeros(len(rows)), np.zeros((len(rows), design.predictors))
    for number, part in enumerate(pieces):
        match part.model:
            case Linear():
                own = linear_shap(part.model, part.seen(design), rows)
            case Trees():
                own = tree_shap(part.model, part.seen(design), rows)
            case Network():
                pairs, random = math.ceil(orderings / 2 / networks), np.random.default_rng([seed, number])
                own = network_shap(part.model, part.seen(design), rows, pairs, random)
        base += part.weight * (part.constant + own.base)
        values[:, part.predictors(design)] += np.multiply(own.values, part.weight, out=own.values)
    return Contributions(base, values)
