"""Principal components regression."""

import numpy as np

from premia_models.linear.components import component_model
from premia_models.linear.moments import RANK_TOLERANCE
from premia_schemas.arrays import Doubles


def principal_components(correlations: Doubles, covariances: Doubles, most: int) -> Doubles:
    variances, directions = np.linalg.eigh(correlations)
    largest = np.flatnonzero(variances > RANK_TOLERANCE * variances[-1])[::-1][:most]
    directions = directions.T[largest]
    steps: Doubles = directions * (directions @ covariances / variances[largest])[:, None]
    return steps


PCR = component_model("pcr", "Regression on the predictors' principal components.", principal_components)
