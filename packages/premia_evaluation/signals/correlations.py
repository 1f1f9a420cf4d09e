"""How much of the market a signal covers, how well it ranks returns, and how fast that fades."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from premia_evaluation.inference import mean_test
from premia_evaluation.portfolios.months import Month
from premia_evaluation.within_month import is_flat, unit_ranks
from premia_features.threads import in_threads
from premia_schemas.arrays import Doubles, Floats
from premia_schemas.result_tables.signal import SIGNAL_TABLES

HORIZONS = (1, 3, 6, 12)
_FEWEST_STOCKS = 3


def coverage(rows: pl.DataFrame, values: Floats) -> pl.DataFrame:
    has, cap = pl.col("has"), pl.col("market_cap").fill_nan(None).clip(0)
    years = (
        rows.select("month", "market_cap", has=~np.isnan(values))
        .group_by(year=pl.col("month").dt.year(), maintain_order=True)
        .agg(has.sum() / pl.col("month").n_unique(), share=has.mean(), cap_share=cap.filter(has).sum() / cap.sum())
    )
    return SIGNAL_TABLES["coverage"].of(years.with_columns(pl.col("cap_share").fill_nan(None).round(12)).rows())


def rank_correlations(months: Sequence[Month], values: Floats, placebo: Floats) -> dict[str, pl.DataFrame]:
    """The tables `rank_correlation` and `decay`, over the stocks that have a value and that month's return."""
    numbers = np.array([month.opening.month for month in months], "datetime64[M]").astype(np.int64)
    places, stocks = numbers - numbers[0], 1 + max(int(month.opening.stocks.max()) for month in months)
    returns = np.full((places[-1] + 1, stocks), np.nan)
    signals = np.full((2, *returns.shape), np.nan, np.float32)
    for place, month in zip(places, months, strict=True):
        returns[place, month.opening.stocks] = np.where(month.earned.is_missing, np.nan, month.earned.returns)
        signals[:, place, month.opening.stocks] = values[month.rows], placebo[month.rows]

    def of_month(place: int) -> Doubles:
        """Horizons by: the correlation with the whole span, with its last month, and the two autocorrelations."""
        found = np.full((len(HORIZONS), 4), np.nan)
        held = np.flatnonzero(~np.isnan(signals[0, place] + returns[place]))
        signal, ahead = signals[0, place].take(held), returns[place : place + max(HORIZONS)].take(held, axis=1)
        ranks, growth = _ranks(signal), np.ones(len(held))
        for horizon, last in enumerate(ahead, start=1):
            has = ~np.isnan(last)
            # A stock that leaves, or misses a month, earns nothing meanwhile. Dropping it would keep only survivors.
            np.multiply(growth, 1 + last, out=growth, where=has)
            if horizon in HORIZONS:
                span = _inner(ranks, _ranks(growth))
                alone = span if horizon == 1 else _inner(_ranks(signal[has]), _ranks(last[has]))
                found[HORIZONS.index(horizon), :2] = span, alone
        later = [place + horizon for horizon in HORIZONS if place + horizon < len(returns)]
        found[: len(later), 2:] = _pearson(signals[:, [place]], signals[:, later]).T
        return found

    figures = np.clip(in_threads(of_month, places.tolist()), -1, 1)
    monthly = ((month.opening.month, value) for month, value in zip(months, figures[:, 0, 0], strict=True))
    decay = (
        (horizon, *mean_test(span, horizon)[:2], *mean_test(last)[:2], mean_test(own).mean, mean_test(drawn).mean)
        for horizon, (span, last, own, drawn) in zip(HORIZONS, figures.transpose(1, 2, 0), strict=True)
    )
    return {
        "rank_correlation": SIGNAL_TABLES["rank_correlation"].of(line for line in monthly if not np.isnan(line[1])),
        "decay": SIGNAL_TABLES["decay"].of(decay),
    }


def _ranks(values: Doubles | Floats) -> Doubles | None:
    doubles = np.asarray(values, np.float64)
    return None if len(doubles) < _FEWEST_STOCKS or is_flat(doubles) else unit_ranks(doubles)


def _inner(a: Doubles | None, b: Doubles | None) -> float:
    return np.nan if a is None or b is None else float((a * b).sum())


def _pearson(a: Floats, b: Floats) -> Doubles:
    """Along the last axis, over the places that both have."""
    both = ~np.isnan(a + b)
    # In single precision, values that lie close together, as min-max scaling leaves them, would lose their variance.
    first, second = (np.where(both, values, np.float64(0)) for values in (a, b))
    count, sum_a, sum_b = both.sum(axis=-1), first.sum(axis=-1), second.sum(axis=-1)
    covariance, *variances = (
        count * np.einsum("...i,...i", x, y) - sums
        for x, y, sums in ((first, second, sum_a * sum_b), (first, first, sum_a**2), (second, second, sum_b**2))
    )
    size = np.sqrt(np.prod(np.maximum(variances, 0), axis=0))
    return np.asarray(covariance / np.where((count >= _FEWEST_STOCKS) & (size > 1e-12 * count**2), size, np.nan))
