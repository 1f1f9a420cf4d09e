"""Puts one month's characteristics on [-1, 1]. Arrays are features × stocks, with NaN for missing."""

import math

import numpy as np

from premia_schemas.arrays import Floats


def scaled_ranks(values: Floats) -> Floats:
    """2·rank/(n + 1) − 1 among the n values present, ties averaged. Missing values become 0.

    Ranks run along the last axis, of any number."""
    from premia_features.rank_kernels import ranks_from_keys, sorting_keys

    rows = np.array(values, np.float32, order="C").reshape(math.prod(values.shape[:-1]), values.shape[-1])
    keys, ranks = np.empty(rows.shape, np.int64), np.zeros(rows.shape, np.float32)
    sorting_keys(rows.view(np.int32), keys)
    keys.sort(axis=1)
    ranks_from_keys(keys, ranks)
    return ranks.reshape(values.shape)


def scaled_range(values: Floats) -> Floats:
    """The minimum to −1 and the maximum to 1. Missing values take the median, and a constant becomes 0."""
    scaled = np.zeros_like(values)
    for feature, row in zip(values.astype(np.float64), scaled, strict=True):
        present = feature[~np.isnan(feature)]
        if len(present) and (low := present.min()) < (high := present.max()):
            filled = np.where(np.isnan(feature), np.median(present), feature)
            row[:] = 2 * (filled - low) / (high - low) - 1
    return scaled
