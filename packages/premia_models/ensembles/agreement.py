"""How alike models are, and how often they pick the right half of the month."""

import numpy as np

from premia_models.ensembles.contract import Starts
from premia_models.ensembles.votes import above_median, hits
from premia_schemas.arrays import Doubles

# A spread this small beside the values themselves is float32 rounding, not variation.
_FLAT = 1e-6


def correlations(series: Doubles, starts: Starts | None = None) -> Doubles:
    """Between the rows of `series`, each less its monthly means if `starts` is given. NaN for a flat row."""
    starts = np.array([0, series.shape[1]]) if starts is None else starts
    centred = series - np.repeat(monthly_means(series, starts), np.diff(starts), axis=1)
    products = centred @ centred.T
    lengths = np.sqrt(products.diagonal())
    lengths = np.where(lengths > _FLAT * np.linalg.norm(series, axis=1), lengths, np.nan)
    clipped: Doubles = (products / np.outer(lengths, lengths)).clip(-1, 1)
    return clipped


def monthly_means(series: Doubles, starts: Starts) -> Doubles:
    means: Doubles = np.add.reduceat(series, starts[:-1], axis=-1) / np.diff(starts)
    return means


def monthly_hit_rates(forecasts: Doubles, returns: Doubles, starts: Starts) -> Doubles:
    """For each row of `forecasts`, in each month that has returns. A missing return is NaN."""
    known = ~np.isnan(returns)
    scored_starts = np.unique(np.append(0, known.cumsum())[starts])
    outcomes = above_median(returns[known], scored_starts)
    # Forecasts are split among all stocks: who will have a return is not known in advance.
    rates = [monthly_means(hits(above_median(own, starts)[known], outcomes), scored_starts) for own in forecasts]
    return np.array(rates)
