"""SHAP values for any fitted model."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from premia_explain.parts import parts
from premia_explain.shap.contributions import Contributions
from premia_explain.shap.linear import linear_shap
from premia_explain.shap.networks import network_shap
from premia_explain.shap.trees import tree_shap
from premia_explain.sums import industries_of, weighted_sums
from premia_features.design import NO_INDUSTRY, Design, Panel
from premia_features.macro_scaling import MacroScaler
from premia_models.contract import Predictor
from premia_models.fitted import Fitted, WeightedSum
from premia_models.linear.forecaster import Linear
from premia_models.networks.forecaster import Network
from premia_models.trees.forecaster import Trees
from premia_schemas.arrays import Doubles, Integers


def shap_values(forecaster: Predictor, design: Design, rows: Integers, orderings: int, seed: int) -> Contributions:
    """For some rows of a design that holds their months whole. Base plus values is the forecast.

    Networks that are averaged share the orderings out between them, since their errors average too.
    """
    pieces = list(parts(forecaster))
    networks = sum(isinstance(part.model, Network) for part in pieces)
    base, values = np.zeros(len(rows)), np.zeros((design.predictors, len(rows)))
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
        for place, column in zip(part.predictors(design), own.values.T, strict=True):
            values[place] += part.weight * column
    return Contributions(design, base, values.T)


def shap_of_sums(
    models: Mapping[str, WeightedSum], panel: Panel, rows: Integers, orderings: int, seed: int
) -> Iterator[tuple[str, Contributions]]:
    # Terms may know different industries, so each has room for every code. The base comes last.
    interactions = (1 + panel.macro.shape[1]) * panel.width
    shape = (len(rows), interactions + NO_INDUSTRY + 1)

    def places(industries: tuple[int, ...]) -> Integers:
        return np.append(np.arange(interactions), interactions + np.array(industries, np.int64))

    def compute(fitted: Fitted) -> Doubles:
        own, laid_out = shap_values(fitted.forecaster, fitted.design(panel), rows, orderings, seed), np.zeros(shape)
        laid_out[:, places(own.design.industries)], laid_out[:, -1] = own.values, own.base + fitted.encoding.offset
        return laid_out

    for name, total in weighted_sums(models, compute, shape):
        design = Design(panel, MacroScaler(), industries_of(models[name]))
        yield name, Contributions(design, models[name].constant + total[:, -1], total[:, places(design.industries)])
