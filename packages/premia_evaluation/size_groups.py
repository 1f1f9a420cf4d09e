"""Each month's largest and smallest stocks."""

import polars as pl

LARGEST_GROUP = 1000


def size_groups(rows: pl.DataFrame) -> pl.DataFrame:
    """One Boolean column a group: all, top and bottom. Equal caps are told apart by row order."""
    cap = pl.col("market_cap").cast(pl.Float64).fill_nan(None)
    ranked = rows.select(rank=cap.rank("ordinal").over("month"), stocks=cap.count().over("month"))
    size = (pl.col("stocks") // 3).clip(upper_bound=LARGEST_GROUP)
    return ranked.select(
        all=pl.repeat(True, pl.len()),
        top=(pl.col("rank") > pl.col("stocks") - size).fill_null(False),
        bottom=(pl.col("rank") <= size).fill_null(False),
    )
