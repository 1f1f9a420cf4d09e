"""From points to clusters, and everything that describes them."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from premia_clusters.describing import adjusted_rand, cross_table, profiles, summary
from premia_clusters.gap import first_sufficient_k, gap_curve
from premia_clusters.kmeans import STARTS, k_means, one_thread, settle
from premia_clusters.maps import FEWEST_FOR_NEIGHBOURS, draw_map, principal_plane
from premia_schemas.arrays import Doubles
from premia_schemas.cluster_settings import MAP_TITLES, Grouping
from premia_schemas.errors import InputError
from premia_schemas.records import ClusteringRecord

Task = Callable[[str], AbstractContextManager[None]]
"""Wraps each slow part, and is told what it is."""

FEWEST_ROWS = 4
_MAP_COLUMNS = {"map": pl.String, "row": pl.UInt32, "x": pl.Float64, "y": pl.Float64}


@dataclass(frozen=True)
class Rows:
    points: Doubles
    """Distances are measured on these, as they stand. None is missing."""
    variables: Sequence[str]
    names: pl.Series
    labels: pl.Series
    """What to compare the clusters with, such as industries. Null where unknown."""
    unscaled: Doubles | None = None
    """The values to average in profiles, if not the points."""


@dataclass(frozen=True)
class Clustered:
    tables: dict[str, pl.DataFrame]
    """members (in the rows' order), gap, summary, profiles, cross and maps."""
    record: ClusteringRecord


def sample_rows(count: int, most: int, seed: int) -> NDArray[np.intp]:
    return np.sort(np.random.default_rng(seed).permutation(count)[:most])


@one_thread()
def find_clusters(rows: Rows, settings: Grouping, seed: int, task: Task = lambda _: nullcontext()) -> Clustered:
    """Clusters are numbered from 1, the largest first. A sample chooses k and is mapped; every row gets a cluster."""
    picked = sample_rows(len(rows.points), settings.sample, seed)
    # scikit-learn takes no larger seed.
    sample, seed = rows.points[picked], seed % 2**32
    distinct = _distinct_rows(sample, settings)
    with task("Choosing the number of clusters"):
        limit = min(settings.k_limit, distinct, len(sample) // 2)
        gap = gap_curve(sample, min(settings.max_k, limit), seed, 0 if settings.k else limit)
    found = first_sufficient_k(gap) or (distinct if len(gap) == distinct else None)
    k = settings.k or found or len(gap)
    with task("Assigning rows to clusters"):
        partition = settle(rows.points, k_means(sample, k, STARTS, seed).centres)
    by_size = np.argsort(-np.bincount(partition.cluster, minlength=k), kind="stable")
    members = pl.DataFrame(
        {
            "name": rows.names,
            "cluster": np.argsort(by_size)[partition.cluster] + 1,
            "distance": np.linalg.norm(rows.points - partition.centres[partition.cluster], axis=1),
            "label": rows.labels,
        }
    )
    cross = cross_table(members)
    tables = {
        "members": members,
        "gap": gap.with_columns(chosen=pl.col("k") == k),
        "summary": summary(members, cross),
        "profiles": profiles(rows.points, rows.unscaled, rows.variables, members["cluster"].to_numpy()),
        "cross": cross,
        "maps": _maps(sample, picked, settings, seed, task),
    }
    record = ClusteringRecord(
        rows=len(members),
        variables=len(rows.variables),
        sample=len(sample),
        k=k,
        chosen_by="user" if settings.k else "gap" if found else "limit",
        explained=max(0.0, 1 - partition.within / float(rows.points.var(axis=0).sum() * len(members))),
        pca_share=principal_plane(sample)[1],
        adjusted_rand=adjusted_rand(members),
        maps_skipped=tables["maps"]["map"].n_unique() < len(set(settings.maps)),
    )
    return Clustered(tables, record)


def _distinct_rows(sample: Doubles, settings: Grouping) -> int:
    if len(sample) < FEWEST_ROWS:
        raise InputError(f"Clustering needs {FEWEST_ROWS} rows or more, not {len(sample)}.")
    # Rows that differ only by rounding are one point to k-means.
    spread = np.ptp(sample, axis=0).max()
    distinct = len(np.unique(np.round((sample - sample[0]) / (spread or 1), 6) + 0.0, axis=0))
    if distinct == 1:
        raise InputError(f"The {len(sample):,} rows compared are all the same, so there is nothing to cluster.")
    if settings.k and settings.k > distinct:
        raise InputError(f"k is {settings.k}, but only {distinct} of the rows compared differ. Choose a smaller k.")
    return distinct


def _maps(sample: Doubles, picked: NDArray[np.intp], settings: Grouping, seed: int, task: Task) -> pl.DataFrame:
    maps = [pl.DataFrame(schema=_MAP_COLUMNS)]
    for name in dict.fromkeys(settings.maps):
        if name == "pca" or len(sample) >= FEWEST_FOR_NEIGHBOURS:
            wait = " (its first use compiles for a minute)" if name == "umap" else ""
            with task(f"Drawing the {MAP_TITLES[name]} map{wait}"):
                x, y = draw_map(name, sample, seed).T
            maps.append(pl.DataFrame({"map": [name] * len(x), "row": picked, "x": x, "y": y}, _MAP_COLUMNS))
    return pl.concat(maps)
