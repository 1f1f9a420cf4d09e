"""How any fitted model's forecasts move when one variable is altered."""

import numpy as np

from premia_explain.importance.linear import linear_shifts
from premia_explain.importance.networks import network_shifts
from premia_explain.importance.trees import tree_shifts
from premia_explain.parts import parts
from premia_features.design import Design
from premia_models.contract import Predictor
from premia_models.linear.forecaster import Linear
from premia_models.networks.forecaster import Network
from premia_models.trees.forecaster import Trees
from premia_schemas.arrays import Floats


def forecast_shifts(forecaster: Predictor, design: Design, other: Design) -> Floats:
    """Variables × rows: how each forecast moves when that variable alone is taken from `other`."""
    shifts = np.zeros((design.panel.width + design.state.shape[1], len(design)), np.float32)
    for part in parts(forecaster):
        seen, altered = part.seen(design), part.seen(other)
        own = np.empty((seen.panel.width + design.state.shape[1], len(design)), np.float32)
        match part.model:
            case Linear():
                linear_shifts(part.model, seen, altered, own)
            case Trees():
                tree_shifts(part.model, seen, altered, own)
            case Network():
                network_shifts(part.model, seen, altered, own)
        shifts[part.variables(design)] += np.multiply(own, part.weight, out=own)
    return shifts
