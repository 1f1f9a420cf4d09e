"""How well a forecast orders each month's stocks."""

import math
from collections.abc import Iterator

import numpy as np

from premia_evaluation.scored_rows import ScoredRows, month_slices
from premia_features.ties import find_ties
from premia_schemas.arrays import Doubles

# A spread this small beside the values themselves is float32 rounding, not an order.
FLAT_TOLERANCE = 1e-6


def rank_correlations(rows: ScoredRows) -> Iterator[tuple[str, float | None, int]]:
    """Each model's mean Spearman correlation over the months that have one, and how many do."""
    by_month: dict[str, list[float]] = {model: [] for model in rows.forecasts}
    for month in month_slices(rows):
        if is_flat(rows.returns[month]):
            continue
        return_ranks = _unit_ranks(rows.returns[month])
        for model, forecasts in rows.forecasts.items():
            if not is_flat(forecasts[month]):
                by_month[model].append((return_ranks * _unit_ranks(forecasts[month])).sum())
    for model, values in by_month.items():
        yield model, float(np.mean(values).clip(-1, 1)) if values else None, len(values)


def is_flat(values: Doubles) -> bool:
    return bool(np.ptp(values) <= FLAT_TOLERANCE * np.abs(values).max())


def _unit_ranks(values: Doubles) -> Doubles:
    """Ranks with ties averaged, centred and scaled to length one: their inner product is the correlation."""
    order, firsts, sizes = find_ties(values)
    ranks = np.empty(len(values))
    ranks[order] = np.repeat(firsts + (sizes - len(values)) / 2, sizes)
    return ranks / math.sqrt((ranks**2).sum())
