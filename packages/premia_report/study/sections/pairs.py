"""The Diebold-Mariano table as the findings and the matrix read it."""

import polars as pl

SIGNIFICANCE = 0.05


def both_ways(dm: pl.DataFrame) -> pl.DataFrame:
    """Each pair in both orders, with whether it is significant by itself and after Holm's adjustment."""
    swapped = dm.with_columns(model_a="model_b", model_b="model_a", statistic=-pl.col("statistic"))
    return pl.concat([dm, swapped]).with_columns(
        significant_alone=(pl.col("p") < SIGNIFICANCE).fill_null(False),
        significant=(pl.col("p_holm") < SIGNIFICANCE).fill_null(False),
    )
