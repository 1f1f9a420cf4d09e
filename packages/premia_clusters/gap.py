"""Tibshirani, Walther and Hastie's gap statistic: how much tighter the clusters are than those of uniform noise."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
import polars as pl

from premia_clusters.kmeans import k_means
from premia_features.threads import in_threads
from premia_schemas.arrays import Doubles

REFERENCES = 10
# The same for the points and for the references: a better search of either would pass for a gap.
STARTS = 4
# Clusters of identical rows have no spread, and its logarithm must stay finite.
_LEAST_SPREAD = 1e-12
_FAR_TIGHTER = math.log(2)
# The references' log W is smooth in log k. So past max_k it is measured only in strides of this ratio.
_STRIDE = 1.3


def gap_curve(points: Doubles, max_k: int, seed: int, limit: int = 0) -> pl.DataFrame:
    """k, log_w, gap = mean_b log W*_kb − log W_k, and s = sd_b(log W*_kb)·√(1 + 1/B).

    It goes on past `max_k`, as far as `limit`, while the gap is still rising. The references are uniform in the box
    along the points' principal axes. In a box along the columns, correlation alone would pass for clusters.
    """
    centred = points - points.mean(axis=0)
    turned = centred @ np.linalg.svd(centred, full_matrices=False).Vh.T
    random = np.random.default_rng(seed)
    boxes = [random.uniform(turned.min(axis=0), turned.max(axis=0), turned.shape) for _ in range(REFERENCES)]
    least = _LEAST_SPREAD * float(np.square(centred).sum())

    def log_within(tables: Sequence[Doubles], ks: Sequence[int], starts: int = STARTS) -> list[float]:
        return in_threads(
            lambda job: math.log(max(k_means(job[0], job[1], starts, seed).within, least)), product(tables, ks)
        )

    log_w = log_within([points], range(1, max_k + 1))
    noise = {k: log_within(boxes, [k]) for k in range(1, max_k + 1)}
    curve, ahead = _as_curve(log_w, noise), -math.inf
    if limit > max_k:
        # Among dozens of clusters the first few splits gain little, so a quick look is taken at the far end too.
        of_noise, of_points = log_within([boxes[0], points], [limit], 1)
        far = of_noise - of_points
        ahead = far if far > curve["gap"].to_numpy().max() + _FAR_TIGHTER else ahead
    while len(curve) < limit and (first_sufficient_k(curve) is None or (curve["gap"] < ahead).all()):
        end = min(limit, math.ceil(_STRIDE * len(curve)))
        log_w += log_within([points], range(len(curve) + 1, end + 1))
        noise[end] = log_within(boxes, [end])
        curve = _as_curve(log_w, noise)
    return curve


def _as_curve(log_w: list[float], noise: dict[int, list[float]]) -> pl.DataFrame:
    ks = np.arange(1, len(log_w) + 1)
    expected = np.array([np.interp(np.log(ks), np.log(list(noise)), box) for box in zip(*noise.values(), strict=True)])
    spread = expected.std(axis=0) * np.sqrt(1 + 1 / REFERENCES)
    return pl.DataFrame({"k": ks, "log_w": log_w, "gap": expected.mean(axis=0) - log_w, "s": spread})


def first_sufficient_k(curve: pl.DataFrame) -> int | None:
    """The smallest k with Gap(k) ≥ Gap(k + 1) − s(k + 1). None if the gap is still rising where the curve ends.

    Many evenly spaced clusters gain little from the first split, and that rule alone would stop there. So a k
    is passed over when another's clusters are more than twice as tight, against noise.
    """
    gap = pl.col("gap")
    enough = curve.filter(gap >= (gap - pl.col("s")).shift(-1), gap >= gap.max() - _FAR_TIGHTER)
    return enough["k"][0] if len(enough) else None
