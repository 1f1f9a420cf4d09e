"""How well a forecast tells each month's stocks apart, whatever it says of the market."""

import math

import numpy as np

from premia_evaluation.inference import newey_west_standard_error
from premia_evaluation.r2 import percent_explained
from premia_evaluation.scored_rows import ScoredRows, month_slices
from premia_features.ties import find_ties
from premia_schemas.arrays import Doubles
from premia_schemas.result_tables import Records

# A spread this small beside the values themselves is float32 rounding, not an order.
FLAT_TOLERANCE = 1e-6


def rank_correlations(rows: ScoredRows, horizon: int) -> Records:
    """Each model's mean Spearman correlation, the months it rests on, and its Newey-West t."""
    for model, values in monthly_rank_correlations(rows).items():
        mean, error = _mean_and_error(values, horizon)
        yield model, mean, len(values), mean / error if mean is not None and error else None


def monthly_rank_correlations(rows: ScoredRows) -> dict[str, Doubles]:
    """A flat forecast scores 0, so that every model is judged on the same months."""
    by_month: dict[str, list[float]] = {model: [] for model in rows.forecasts}
    for month in month_slices(rows):
        if is_flat(rows.returns[month]):
            continue
        return_ranks = unit_ranks(rows.returns[month])
        for model, forecasts in rows.forecasts.items():
            flat = is_flat(forecasts[month])
            by_month[model].append(0.0 if flat else (return_ranks * unit_ranks(forecasts[month])).sum())
    return {model: np.clip(values, -1, 1) for model, values in by_month.items()}


def within_month_fit(rows: ScoredRows, horizon: int) -> Records:
    """Each model's R² with the month's mean taken out of both returns and forecasts, and Lewellen's slope.

    That is the mean over months of the slope of returns on forecasts, and is 1 if they are calibrated. A flat month
    has no slope.
    """
    months = month_slices(rows)
    returns = [rows.returns[month] - rows.returns[month].mean() for month in months]
    squared_returns = np.array([np.square(earned).sum() for earned in returns])
    for model, forecasts in rows.forecasts.items():
        errors, slopes = squared_returns.copy(), []
        for place, (month, earned) in enumerate(zip(months, returns, strict=True)):
            if not is_flat(forecasts[month]):
                centred = forecasts[month] - forecasts[month].mean()
                errors[place] = np.square(earned - centred).sum()
                slopes.append((centred * earned).sum() / np.square(centred).sum())
        yield model, percent_explained(errors, squared_returns), *_mean_and_error(np.array(slopes), horizon)


def _mean_and_error(series: Doubles, horizon: int) -> tuple[float | None, float | None]:
    if not len(series):
        return None, None
    return float(series.mean()), None if is_flat(series) else newey_west_standard_error(series, horizon)


def is_flat(values: Doubles) -> bool:
    low, high = values.min(), values.max()
    return bool(high - low <= FLAT_TOLERANCE * max(high, -low))


def unit_ranks(values: Doubles) -> Doubles:
    """Ranks with ties averaged, centred and scaled to length one: their inner product is the correlation."""
    order, firsts, sizes = find_ties(values)
    ranks = np.empty(len(values))
    means = firsts + (sizes - len(values)) / 2
    ranks[order] = means if len(means) == len(values) else means.repeat(sizes)
    return ranks / math.sqrt((ranks**2).sum())
