"""Partial least squares."""

import numpy as np

from premia_models.linear.components import component_model
from premia_models.linear.moments import RANK_TOLERANCE
from premia_schemas.arrays import Doubles


def pls_components(correlations: Doubles, covariances: Doubles, most: int) -> Doubles:
    """NIPALS for one response, rewritten to deflate Z'y alone (Dayal and MacGregor's kernel form)."""
    rotations = np.zeros((min(most, len(covariances)), len(covariances)))
    loadings, steps = np.zeros_like(rotations), np.zeros_like(rotations)
    unexplained = covariances
    for k in range(len(rotations)):
        size = np.linalg.norm(unexplained)
        if size <= RANK_TOLERANCE * np.linalg.norm(covariances):
            return steps[:k]
        rotation = (unexplained - (loadings[:k] @ unexplained) @ rotations[:k]) / size
        product = correlations @ rotation
        variance = rotation @ product
        if variance <= RANK_TOLERANCE * (rotation @ rotation):
            return steps[:k]
        slope = rotation @ unexplained / variance
        rotations[k], loadings[k], steps[k] = rotation, product / variance, slope * rotation
        unexplained = unexplained - slope * product
    return steps


PLS = component_model("pls", "Partial least squares on the standardised predictors.", pls_components)
