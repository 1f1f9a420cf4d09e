"""Statistics of a series of monthly returns."""

import math
from typing import NamedTuple

import numpy as np

from premia_evaluation.newey_west import newey_west_standard_error
from premia_evaluation.portfolios.trading import ROUNDING
from premia_schemas.arrays import Doubles

BASIS_POINT = 1e-4


class Performance(NamedTuple):
    mean: float
    volatility: float | None
    sharpe: float | None
    """Annualised."""


def performance(returns: Doubles) -> Performance:
    mean, volatility = float(returns.mean()), float(returns.std(ddof=1)) if len(returns) > 1 else None
    return Performance(mean, volatility, math.sqrt(12) * mean / volatility if volatility and _varies(returns) else None)


def t_statistic(returns: Doubles) -> float | None:
    """Of the mean, with a Newey-West standard error."""
    return float(returns.mean()) / newey_west_standard_error(returns, horizon=1) if _varies(returns) else None


def max_drawdown(returns: Doubles) -> float:
    """The deepest fall of compounded wealth from its peak, the start included. Wealth stops at zero."""
    wealth = np.cumprod(np.append(1, np.maximum(1 + returns, 0)))
    return float((1 - wealth / np.maximum.accumulate(wealth)).max())


def break_even_bps(spreads: Doubles, turnover: Doubles) -> float | None:
    """The cost that would take the whole mean. None if there is nothing to take."""
    return float(spreads.sum() / turnover.sum()) / BASIS_POINT if spreads.sum() > 0 else None


def _varies(returns: Doubles) -> bool:
    return bool(np.ptp(returns) > ROUNDING)
