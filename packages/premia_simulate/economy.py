"""The macro series and the market's own shocks, which no single stock affects."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from premia_schemas.arrays import Doubles

FIRST_INDEX_LEVEL = 100.0
_MEAN_TERM_SPREAD = 0.018
_TERM_SPREAD_SD = 0.011
_BUSINESS_CYCLE_MONTHS = 62


@dataclass(frozen=True)
class Economy:
    """One entry a month in each field."""

    goyal: pl.DataFrame
    """Values at the month's end, in the `PredictorData` layout."""
    market_volatility: Doubles
    market_shock: Doubles
    """Standard normal."""
    risk_free: Doubles
    """Earned over the month, at the bill rate of the month before."""
    term_spread: Doubles
    """At the end of the month before, in standard deviations from its mean."""


def simulate_economy(months: NDArray[np.datetime64], typical_volatility: float, rng: np.random.Generator) -> Economy:
    def cycle(persistence: float) -> Doubles:
        """A stationary AR(1) series with unit variance."""
        shocks = rng.standard_normal(len(months))
        shocks[1:] *= np.sqrt((1 + persistence) / (1 - persistence))
        return _smoothed(shocks, persistence)

    stress = cycle(0.9)
    volatility = typical_volatility * np.exp(0.3 * stress)
    shock = rng.standard_normal(len(months))
    log_index = np.log(FIRST_INDEX_LEVEL) + np.cumsum(0.006 + volatility * shock)
    dividends = 0.035 * np.exp(_smoothed(log_index, 0.98))
    bill = np.round(0.04 * np.exp(0.45 * cycle(0.985)), 4)
    # A regular swing, so that even a short training window sees the spread both high and low.
    swing = np.sqrt(2) * np.sin(2 * np.pi * (np.arange(len(months)) / _BUSINESS_CYCLE_MONTHS + rng.random()))
    spread = _MEAN_TERM_SPREAD + _TERM_SPREAD_SD * (0.8 * swing + 0.6 * cycle(0.9))
    bond = np.round(np.maximum(bill + spread, 0.002), 4)
    aaa = bond + 0.006 * np.exp(0.2 * cycle(0.9))
    goyal = pl.DataFrame(
        {
            "yyyymm": [int(str(month).replace("-", "")) for month in months],
            "Index": np.exp(log_index).round(2),
            "D12": dividends.round(4),
            "E12": (2.1 * dividends * np.exp(0.2 * cycle(0.98))).round(4),
            "b/m": (0.6 * np.exp(_smoothed(log_index, 0.985) - log_index + 0.1 * cycle(0.97))).round(6),
            "tbl": bill,
            "AAA": aaa.round(4),
            "BAA": (aaa + 0.009 * np.exp(0.2 * stress + 0.3 * cycle(0.97))).round(4),
            "lty": bond,
            "ntis": (0.012 + 0.017 * cycle(0.97)).round(6),
            "svar": (volatility**2 * (shock**2 + rng.chisquare(20, len(months))) / 21).round(6),
        }
    )
    month_before = np.maximum(np.arange(len(months)) - 1, 0)
    return Economy(
        goyal=goyal,
        market_volatility=volatility,
        market_shock=shock,
        risk_free=(1 + bill[month_before]) ** (1 / 12) - 1,
        term_spread=((bond - bill)[month_before] - _MEAN_TERM_SPREAD) / _TERM_SPREAD_SD,
    )


def _smoothed(values: Doubles, persistence: float) -> Doubles:
    return pl.Series(values).ewm_mean(alpha=1 - persistence, adjust=False).to_numpy()
