"""How alike models are, and how often they pick the right half of the month."""

from collections.abc import Iterable

import numpy as np

from premia_models.ensembles.contract import Starts
from premia_models.ensembles.votes import above_median, hits
from premia_schemas.arrays import Doubles

# A spread this small beside the values themselves is float32 rounding, not variation.
_FLAT = 1e-6


def correlations(series: Doubles, starts: Starts | None = None) -> Doubles:
    """Between the rows of `series`, each less its monthly means if `starts` is given. NaN for a flat row."""
    months = [series] if starts is None else np.split(series, starts[1:-1], axis=1)
    centred = (month - month.mean(axis=1, keepdims=True) for month in months)
    products = np.sum([month @ month.T for month in centred], axis=0)
    lengths = np.sqrt(products.diagonal())
    lengths = np.where(lengths > _FLAT * np.sqrt(np.einsum("ij,ij->i", series, series)), lengths, np.nan)
    clipped: Doubles = (products / np.outer(lengths, lengths)).clip(-1, 1)
    return clipped


def monthly_means(series: Doubles, starts: Starts) -> Doubles:
    means: Doubles = np.add.reduceat(series, starts[:-1], axis=-1) / np.diff(starts)
    return means


def monthly_hit_rates(forecasts: Iterable[Doubles], returns: Doubles, starts: Starts) -> Doubles:
    """For each model's `forecasts`, in each month that has returns. A missing return is NaN."""
    known = ~np.isnan(returns)
    scored_starts = np.unique(np.append(0, known.cumsum())[starts])
    outcomes = above_median(returns[known], scored_starts)
    # Forecasts are split among all stocks: who will have a return is not known in advance.
    rates = [monthly_means(hits(above_median(own, starts)[known], outcomes), scored_starts) for own in forecasts]
    return np.array(rates)
