"""What sets each cluster apart, who is in it, and how the clusters compare with known labels."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from sklearn.metrics import adjusted_rand_score

from premia_schemas.arrays import Doubles, Integers

EXAMPLES = 5


def profiles(points: Doubles, unscaled: Doubles | None, variables: Sequence[str], cluster: Integers) -> pl.DataFrame:
    """cluster, variable, mean and standing: how far the centre lies from that of all rows.

    Standings share one unit, the variables' root mean variance, so that one that barely moves stays small.
    """
    middle, unit = points.mean(axis=0), np.sqrt(points.var(axis=0).mean())
    return pl.concat(
        pl.DataFrame(
            {
                "cluster": np.full(len(variables), number),
                "variable": variables,
                "mean": (points if unscaled is None else unscaled)[cluster == number].mean(axis=0),
                "standing": (points[cluster == number].mean(axis=0) - middle) / unit,
            }
        )
        for number in np.unique(cluster)
    )


def cross_table(members: pl.DataFrame) -> pl.DataFrame:
    """cluster, label and rows, for the rows that have a label."""
    counts = members.drop_nulls("label").group_by("cluster", "label").agg(rows=pl.len().cast(pl.Int64))
    return counts.sort("cluster", "label")


def summary(members: pl.DataFrame, cross: pl.DataFrame) -> pl.DataFrame:
    """Each cluster's size, the members nearest its centre, and its commonest label's share of those labelled."""
    nearest = pl.col("name").sort_by("distance", maintain_order=True).unique(maintain_order=True).head(EXAMPLES)
    sizes = members.group_by("cluster").agg(
        rows=pl.len().cast(pl.Int64), share=pl.len() / len(members), examples=nearest.str.join(", ")
    )
    commonest = cross.group_by("cluster").agg(
        pl.col("label").get(pl.col("rows").arg_max()), label_share=pl.col("rows").max() / pl.col("rows").sum()
    )
    return sizes.join(commonest, "cluster", "left").sort("cluster")


def adjusted_rand(members: pl.DataFrame) -> float | None:
    """1 if clusters and labels group the labelled rows alike, about 0 by chance. None if either has one group."""
    known = members.drop_nulls("label")
    if min(known["label"].n_unique(), known["cluster"].n_unique()) < 2:
        return None
    return float(adjusted_rand_score(known["label"].rank("dense").to_numpy(), known["cluster"].to_numpy()))
