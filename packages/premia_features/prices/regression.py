"""Least squares for every stock-month at once, from sums of products over each one's window."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from premia_features.prices.groups import positive
from premia_schemas.arrays import Doubles

# A regressor with less than this share of its sum of squares left unexplained repeats the earlier ones.
_COLLINEAR = 1e-10


@dataclass(frozen=True)
class Fit:
    """One entry a window, missing where the window has too few observations or collinear regressors."""

    observations: Doubles
    regressors: int
    last_slope: Doubles
    residual_squares: Doubles
    total_squares: Doubles

    @property
    def residual_std(self) -> Doubles:
        return np.sqrt(self.residual_squares / (self.observations - 1))

    @property
    def adjusted_r2(self) -> Doubles:
        unexplained = self.residual_squares / positive(self.total_squares)
        return 1 - unexplained * (self.observations - 1) / (self.observations - 1 - self.regressors)


def nested_fits(
    target: Doubles, regressors: Sequence[Doubles], window_total: Callable[[Doubles], Doubles], least: int
) -> list[Fit]:
    """Fits a constant and the first regressor, then the first two, and so on, all on the complete rows.

    This is Gaussian elimination on the matrix of cross products, each of whose entries is an array over
    windows. Partialling a regressor out leaves the residual sum of squares in the target's corner.
    """
    complete = ~np.isnan(sum(regressors, target))
    columns = [np.where(complete, values, 0.0) for values in (np.ones_like(target), *regressors, target)]
    last = len(columns) - 1
    products = {(i, j): window_total(columns[i] * columns[j]) for i in range(last + 1) for j in range(i, last + 1)}
    observations = np.where(products[0, 0] >= least, products[0, 0], np.nan)
    products[0, 0] = observations
    smallest_pivots = [_COLLINEAR * products[k, k] for k in range(last)]

    def partial_out(k: int) -> Doubles:
        pivot = np.where(products[k, k] > smallest_pivots[k], products[k, k], np.nan)
        for i, j in products:
            if i > k:
                products[i, j] = products[i, j] - products[k, i] / pivot * products[k, j]
        return products[k, last] / pivot

    partial_out(0)
    total_squares = products[last, last]
    fits = []
    for k in range(1, last):
        slope = partial_out(k)
        fits.append(Fit(observations, k, slope, np.maximum(products[last, last], 0), total_squares))
    return fits
