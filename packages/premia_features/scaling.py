"""Puts one month's characteristics on [-1, 1]. Arrays are features × stocks, with NaN for missing."""

import numpy as np

from premia_schemas.arrays import Floats


def scaled_ranks(values: Floats) -> Floats:
    """2·rank/(n + 1) − 1 among the n values present, ties averaged. Missing values become 0."""
    features, stocks = values.shape
    missing = np.isnan(values)
    # NumPy's vectorised sort gives way to a slow one when it meets NaN.
    filled = np.where(missing, np.float32(np.inf), values)
    order = (filled.argsort(axis=1) + np.arange(features)[:, None] * stocks).ravel()
    ordered = filled.ravel().take(order)
    starts_tie = np.ones(values.size + 1, bool)
    starts_tie[1:-1] = ordered[1:] != ordered[:-1]
    starts_tie[::stocks] = True
    bounds = np.flatnonzero(starts_tie)
    tied = np.diff(bounds)
    twice_rank = np.empty(values.size, np.float32)
    twice_rank[order] = np.repeat(2 * (bounds[:-1] % stocks) + tied + 1, tied)
    present = (stocks + 1 - missing.sum(axis=1, keepdims=True)).astype(np.float32)
    return np.where(missing, np.float32(0), (twice_rank.reshape(values.shape) - present) / present)


def scaled_range(values: Floats) -> Floats:
    """The minimum to −1 and the maximum to 1. Missing values take the median, and a constant becomes 0."""
    scaled = np.zeros_like(values)
    for feature, row in zip(values.astype(np.float64), scaled, strict=True):
        present = feature[~np.isnan(feature)]
        if len(present) and (low := present.min()) < (high := present.max()):
            filled = np.where(np.isnan(feature), np.median(present), feature)
            row[:] = 2 * (filled - low) / (high - low) - 1
    return scaled
