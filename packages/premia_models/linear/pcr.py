"""Principal components regression."""

import numpy as np

from premia_models.linear.components import component_model
from premia_models.linear.moments import RANK_TOLERANCE, Matrix, Vector


def principal_components(correlations: Matrix, covariances: Vector, most: int) -> Matrix:
    variances, directions = np.linalg.eigh(correlations)
    largest = np.flatnonzero(variances > RANK_TOLERANCE * variances[-1])[::-1][:most]
    directions = directions.T[largest]
    steps: Matrix = directions * (directions @ covariances / variances[largest])[:, None]
    return steps


PCR = component_model("pcr", "Regression on the predictors' principal components.", principal_components)
