"""Two-dimensional pictures of many-dimensional points. They are for looking at, and never predictors."""

from collections.abc import Callable

import numpy as np
from sklearn.decomposition import PCA

import premia_schemas.compiled  # noqa: F401 (It gives UMAP, too, a place for its compiled code.)
from premia_schemas.arrays import Doubles
from premia_schemas.cluster_settings import MapName

FEWEST_FOR_NEIGHBOURS = 10


def principal_plane(points: Doubles) -> tuple[Doubles, float]:
    """The first two principal components, and their share of the variance."""
    model = PCA(min(2, points.shape[1]), svd_solver="full")
    plane = model.fit_transform(points)
    return np.pad(plane, ((0, 0), (0, 2 - plane.shape[1]))), float(model.explained_variance_ratio_.sum())


def draw_map(name: MapName, points: Doubles, seed: int) -> Doubles:
    return np.asarray(_MAPS[name](points, seed), np.float64)


def _start(points: Doubles, seed: int) -> Doubles:
    """The principal plane with unit spread, shaken so that twin rows, or a single column, can open out."""
    plane, _ = principal_plane(points)
    return np.asarray(plane / plane[:, 0].std() + np.random.default_rng(seed).normal(0, 0.01, plane.shape))


def _tsne(points: Doubles, seed: int) -> Doubles:
    from sklearn.manifold import TSNE

    perplexity = min(30, (len(points) - 1) / 3)
    # Half the usual steps: on a few thousand points the rest only spread the same picture out.
    model = TSNE(perplexity=perplexity, init=1e-4 * _start(points, seed), max_iter=500, random_state=seed)
    return np.asarray(model.fit_transform(points / points.std()))


def _umap(points: Doubles, seed: int) -> Doubles:
    from umap import UMAP

    neighbours, start = min(15, len(points) - 1), _start(points, seed)
    model = UMAP(n_neighbors=neighbours, init=start, compatibility_layout=True, random_state=seed, n_jobs=1)
    return np.asarray(model.fit_transform(points))


_MAPS: dict[MapName, Callable[[Doubles, int], Doubles]] = {
    "pca": lambda points, seed: principal_plane(points)[0],
    "tsne": _tsne,
    "umap": _umap,
}
