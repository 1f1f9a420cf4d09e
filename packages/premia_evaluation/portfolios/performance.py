"""Statistics of a series of monthly returns: its mean, risk and factor alphas."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from premia_evaluation.inference import newey_west_standard_error
from premia_evaluation.portfolios.returns import BASIS_POINT, ROUNDING
from premia_schemas.arrays import Doubles
from premia_schemas.result_tables import FRENCH_FACTORS, TABLES

FEWEST_MONTHS = 24
FACTOR_MODELS = {
    "capm": ("mkt_rf",),
    "ff3": ("mkt_rf", "smb", "hml"),
    "ff3_mom": ("mkt_rf", "smb", "hml", "mom"),
    "ff5": ("mkt_rf", "smb", "hml", "rmw", "cma"),
    "ff5_mom": ("mkt_rf", "smb", "hml", "rmw", "cma", "mom"),
}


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


def factor_models(factors: Sequence[str], others: Mapping[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    """French's models that these factors make up, and the user's `others`."""
    french = {name: regressors for name, regressors in FACTOR_MODELS.items() if set(regressors) <= set(factors)}
    return {**french, **others}


def alphas(
    spreads: pl.DataFrame, factors: pl.DataFrame, models: Mapping[str, tuple[str, ...]]
) -> Iterator[dict[str, object]]:
    """What the factors leave of `spreads` (month, spread), for each factor model that covers enough months."""
    joined = spreads.select("month", Spread="spread").join(factors, "month", maintain_order="left")
    for name, regressors in models.items():
        known = joined.select("Spread", *regressors).drop_nulls().to_numpy()
        returns, design = known[:, 0], np.column_stack([np.ones(len(known)), known[:, 1:]])
        if len(known) < max(FEWEST_MONTHS, 2 * design.shape[1]) or np.linalg.matrix_rank(design) < design.shape[1]:
            continue
        solver = np.linalg.pinv(design)
        alpha, *betas = coefficients = solver @ returns
        residuals = returns - design @ coefficients
        # The alpha's error is the mean of this series, so the sandwich estimator is that mean's standard error.
        error = newey_west_standard_error(len(known) * solver[0] * residuals, horizon=1)
        t = alpha / error if error > ROUNDING else None
        r2 = 100 * (1 - residuals.var() / returns.var()) if _varies(returns) else None
        figures = {"factors": name, "months": len(known), "alpha": alpha, "t": t, "r2": r2}
        yield figures | {_loading_name(factor): beta for factor, beta in zip(regressors, betas, strict=True)}


def _loading_name(factor: str) -> str:
    """A user's factor may be named like one of the table's own columns."""
    return f"beta_{factor}" if factor in TABLES["alphas"].columns.keys() - FRENCH_FACTORS else factor
