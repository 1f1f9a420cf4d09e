"""k-means, with the same answer whatever the number of cores."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import sklearn
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from threadpoolctl import ThreadpoolController

from premia_schemas.arrays import Doubles

STARTS = 10
_LIBRARIES = ThreadpoolController()


class Partition(NamedTuple):
    centres: Doubles
    cluster: NDArray[np.int32]
    within: float
    """The sum of squared distances to the centres."""


@contextmanager
def one_thread() -> Iterator[None]:
    """Threads would change the order of sums, and on a thousand rows they and the checks cost more than the fit."""
    with _LIBRARIES.limit(limits=1), sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        yield


# OpenMP's limit and scikit-learn's settings hold only in the thread that set them.
@one_thread()
def k_means(points: Doubles, k: int, starts: int, seed: int) -> Partition:
    """The best of several k-means++ starts."""
    return _partition(KMeans(k, n_init=starts, random_state=seed), points)


def settle(points: Doubles, centres: Doubles) -> Partition:
    """Moves centres that were found on a sample until they suit all the points."""
    return _partition(KMeans(len(centres), init=centres, n_init=1), points)


def _partition(model: KMeans, points: Doubles) -> Partition:
    model.fit(points)
    return Partition(model.cluster_centers_, model.labels_, model.inertia_)
