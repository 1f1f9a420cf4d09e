"""Tibshirani, Walther and Hastie's gap statistic: how much tighter the clusters are than those of uniform noise."""

import numpy as np
import polars as pl

from premia_clusters.kmeans import k_means
from premia_schemas.arrays import Doubles

REFERENCES = 10
# The same for the points and for the references: a better search of either would pass for a gap.
STARTS = 4
# Clusters of identical rows have no spread, and its logarithm must stay finite.
_LEAST_SPREAD = 1e-12


def gap_curve(points: Doubles, max_k: int, seed: int) -> pl.DataFrame:
    """k, log_w, gap = mean_b log W*_kb − log W_k, and s = sd_b(log W*_kb)·√(1 + 1/B).

    The references are uniform in the box along the points' principal axes. In a box along the columns,
    correlation alone would pass for clusters.
    """
    centred = points - points.mean(axis=0)
    turned = centred @ np.linalg.svd(centred, full_matrices=False).Vh.T
    ks = range(1, max_k + 1)
    random = np.random.default_rng(seed)
    boxes = (random.uniform(turned.min(axis=0), turned.max(axis=0), turned.shape) for _ in range(REFERENCES))
    expected = np.log([[k_means(box, k, STARTS, seed).within for k in ks] for box in boxes])
    within = np.array([k_means(points, k, STARTS, seed).within for k in ks])
    log_w = np.log(np.maximum(within, _LEAST_SPREAD * within[0]))
    spread = expected.std(axis=0) * np.sqrt(1 + 1 / REFERENCES)
    return pl.DataFrame({"k": ks, "log_w": log_w, "gap": expected.mean(axis=0) - log_w, "s": spread})


def first_sufficient_k(curve: pl.DataFrame) -> int | None:
    """The smallest k with Gap(k) ≥ Gap(k + 1) − s(k + 1). None if the gap is still rising where the curve ends.

    Many evenly spaced clusters gain little from the first split, and that rule alone would stop there. So a k
    is passed over when another's clusters are more than twice as tight, against noise.
    """
    gap = pl.col("gap")
    enough = curve.filter(gap >= (gap - pl.col("s")).shift(-1), gap >= gap.max() - np.log(2))
    return enough["k"][0] if len(enough) else None
