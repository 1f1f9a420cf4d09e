"""Targets that span several months."""

import polars as pl

from premia_features.months import delayed
from premia_features.rows.lookup import Lookup


def compounded_target(rows: pl.DataFrame, returns: pl.DataFrame, rates: pl.DataFrame, horizon: int) -> pl.Series:
    """Each row's excess return, compounded from its month for `horizon` months, or until the stock leaves.

    `rates` has month and rf for the months that can be scored. A span that runs past them has no target for
    any stock: keeping those that had already left would keep only the failures.
    """
    found = Lookup(returns, rows)
    growth = 1 + rows["excess_return"]
    is_listed = is_whole = pl.repeat(True, len(rows), eager=True)
    for ahead in range(1, horizon):
        later = delayed(rates, -ahead)
        rate = rows["month"].replace_strict(later["month"], later["rf"], default=None)
        total = found.take(["ret"], months_before=-ahead)["ret"]
        is_listed, is_whole = is_listed & total.is_not_null(), is_whole & rate.is_not_null()
        growth *= pl.select(pl.when(is_listed).then(1 + total - rate).otherwise(1)).to_series()
    return pl.select(excess_return=pl.when(is_whole).then(growth - 1)).to_series()
