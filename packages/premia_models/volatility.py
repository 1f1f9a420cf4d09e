"""How volatile a stock is beside the others of its month, as far as its characteristics tell."""

from itertools import pairwise

import numpy as np

from premia_features.design import PanelArrays, slices
from premia_features.threads import in_threads, one_blas_thread
from premia_schemas.arrays import Doubles, Floats

_SAMPLE_ROWS, _BLOCK_ROWS = 100_000, 4000
_STEPS, _STEP_SIZE = 8, 0.8
# In rows' worth of evidence that a characteristic says nothing about volatility.
_PENALTY = 100
# A return counts as at most this many times its expected size.
_GREATEST_SURPRISE = 8
_RANGE = (0.3, 4.0)


def month_medians(panel: PanelArrays) -> Doubles:
    return np.array([np.median(panel.returns[start:end]) for start, end in pairwise(panel.starts)])


@one_blas_thread()
def relative_volatility(panel: PanelArrays) -> Doubles:
    """exp(a + b'c + d'c²) for each row: its expected distance from the month's median, over the month's mean one.

    It is a gamma regression, by Fisher scoring on evenly spaced rows.
    """
    sizes = np.abs(panel.returns - panel.by_row(month_medians(panel)))
    typical = panel.by_row(panel.month_means(sizes))
    sample = slice(None, None, -(-len(sizes) // _SAMPLE_ROWS))
    observed = np.divide(sizes, typical, out=np.ones_like(sizes), where=typical > 0)[sample]
    terms, sampled = np.empty((len(observed), 1 + 2 * panel.characteristics.shape[1])), panel.characteristics[sample]
    in_threads(lambda rows: np.copyto(terms[rows], _terms(sampled[rows])), slices(len(terms), _BLOCK_ROWS))
    information, slopes = terms.T @ terms + _PENALTY * np.eye(terms.shape[1]), np.zeros(terms.shape[1])
    for _ in range(_STEPS):
        surprises = np.minimum(observed / np.exp(terms @ slopes), _GREATEST_SURPRISE) - 1
        slopes += _STEP_SIZE * np.linalg.solve(information, surprises @ terms - _PENALTY * slopes)

    def volatility(rows: slice) -> Doubles:
        exponents = _terms(panel.characteristics[rows]) @ slopes.astype(np.float32)
        return np.asarray(np.exp(exponents, dtype=float).clip(*_RANGE))

    return np.concatenate(in_threads(volatility, slices(len(sizes), _BLOCK_ROWS)))


def _terms(characteristics: Floats) -> Floats:
    return np.hstack([np.ones((len(characteristics), 1), np.float32), characteristics, np.square(characteristics)])
