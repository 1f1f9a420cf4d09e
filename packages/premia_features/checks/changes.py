"""Samples how each feature changed from one month to the next.

A size or a valuation ratio that holds its own month's closing price has a level that barely tracks that
month's return, and a change that is little else.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from premia_features.checks.leaks import month_correlations
from premia_features.scaling import scaled_ranks
from premia_schemas.arrays import Floats

# The correlation looked for is large, so a few stocks a month show it.
_STOCKS_A_MONTH = 100


def change_correlations(
    values: Floats, returns: NDArray[np.float64], rows: pl.DataFrame, starts: Sequence[int]
) -> Iterator[NDArray[np.float64]]:
    """`month_correlations` of the changes in `values` and, last, in the market cap, for each month but the first."""
    stocks, caps = rows["stock"].to_physical().to_numpy(), rows["market_cap"].cast(pl.Float32).to_numpy()
    for (previous, first), (_, end) in pairwise(pairwise(starts)):
        _, before, after = np.intersect1d(stocks[previous:first], stocks[first:end], True, return_indices=True)
        if not len(after):
            continue
        sample = slice(None, None, max(1, len(after) // _STOCKS_A_MONTH))
        before, after = before[sample] + previous, after[sample] + first
        # Halved, so that the difference of two huge values stays finite.
        changes = np.vstack([values[:, after] / 2 - values[:, before] / 2, caps[after] - caps[before]])
        yield month_correlations(scaled_ranks(changes), np.isnan(changes), returns[:, after])
