"""The four strategies: each turns a month's outlook and the weights now held into new weights. None sees a return."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from premia_evaluation.portfolios.formation import position_sizes
from premia_evaluation.sorting import DECILES, sort_into_deciles
from premia_evaluation.strategies.costs import Costs
from premia_evaluation.strategies.cross_sections import as_matrix
from premia_evaluation.strategies.optimiser import TOLERANCE, Optimiser, Problem
from premia_evaluation.strategies.outlook import Outlook
from premia_evaluation.strategies.risk import BETA, INDUSTRY, STYLE
from premia_evaluation.within_month import is_flat
from premia_schemas.arrays import Doubles
from premia_schemas.errors import SettingsError
from premia_schemas.portfolio_settings import PortfolioSettings, Strategy

USUAL_POSITION, USUAL_LEVERAGE = 0.05, 6
_EQUAL_SHARES = 4
"""With few stocks, the usual limit on a position is this many equal shares."""
TARGET_TOLERANCE = 0.005
"""How far below its target a forecast volatility may end."""
WHY_BELOW_TARGET = "the limits allow no more, or the forecasts are too weak to repay the cost of more"
# Risk aversion times volatility is the marginal monthly Sharpe ratio. Below this range, more risk is not worth taking.
_SHARPE_RANGE = (0.1, 1e4)


class Stance(NamedTuple):
    """What a strategy carries from month to month, beside its weights."""

    risk_aversion: float = 20
    risk_scale: float = 1
    """Its realised volatility over the risk model's forecast, so far."""


def choose_weights(
    strategy: Strategy, outlook: Outlook, held: Doubles, costs: Costs, stance: Stance, settings: PortfolioSettings
) -> tuple[Doubles, Stance]:
    if strategy in ("deciles", "banded"):
        return _sorted(outlook, held, settings, settings.band if strategy == "banded" else 0), stance
    optimiser = Optimiser(posed := problem(strategy, outlook, held, costs, settings))
    if not outlook.expected.any():
        return optimiser.solve(stance.risk_aversion), stance
    target = monthly_target(strategy, settings)
    usual_leverage = USUAL_LEVERAGE if settings.max_leverage is None else math.inf

    def use_of_budget(weights: Doubles) -> float:
        volatility = stance.risk_scale * outlook.risk.volatility(weights - posed.benchmark)
        return max(volatility / target, float(np.abs(weights).sum()) / usual_leverage)

    least, most = (sharpe / target for sharpe in _SHARPE_RANGE)
    weights, risk_aversion = _at_budget(optimiser, use_of_budget, stance.risk_aversion, least, most)
    return weights, stance._replace(risk_aversion=risk_aversion)


def monthly_target(strategy: Strategy, settings: PortfolioSettings) -> float:
    return (settings.tracking_error if strategy == "long_only" else settings.target_volatility) / math.sqrt(12)


def benchmark_of(strategy: Strategy, outlook: Outlook) -> Doubles:
    return outlook.benchmark if strategy == "long_only" else np.zeros(len(outlook.names))


def _sorted(outlook: Outlook, held: Doubles, settings: PortfolioSettings, band: float) -> Doubles:
    """A dollar in the top tenth, less one in the bottom tenth. Stocks that are held stay while within the band."""
    forecasts, count = outlook.forecasts, len(held)
    if count < DECILES or is_flat(forecasts):
        return np.zeros(count)
    long, short = sort_into_deciles(forecasts).extremes()
    if band:
        ascending = np.sort(forecasts)
        place = (ascending.searchsorted(forecasts, "left") + ascending.searchsorted(forecasts, "right")) / (2 * count)
        long, short = np.maximum(long, (held > 0) & (place > 1 - band)), np.maximum(short, (held < 0) & (place < band))
    sizes = position_sizes(np.nan_to_num(outlook.caps), settings.weighting)
    long, short = long * sizes, short * sizes
    return long / long.sum() - short / short.sum() if long.any() and short.any() else np.zeros(count)


def problem(strategy: Strategy, outlook: Outlook, held: Doubles, costs: Costs, settings: PortfolioSettings) -> Problem:
    benchmark, count = benchmark_of(strategy, outlook), len(held)
    upper = benchmark + max(USUAL_POSITION, _EQUAL_SHARES / count)
    if settings.max_position is not None:
        upper = np.full(count, float(settings.max_position))
    is_long_only, neutral = strategy == "long_only", _neutral_exposures(outlook, settings)
    if (benchmark > upper).any():
        _check_feasible(outlook, neutral, upper, settings)
    return Problem(
        expected=outlook.expected,
        loadings=outlook.loadings,
        specific=outlook.risk.specific,
        held=held,
        linear=outlook.cost_share * costs.linear,
        impact=outlook.cost_share * costs.impact,
        borrow=costs.borrow,
        benchmark=benchmark,
        neutral=neutral,
        lower=np.zeros(count) if is_long_only else -upper,
        upper=upper,
        leverage=math.inf if is_long_only else settings.max_leverage or math.inf,
    )


def _neutral_exposures(outlook: Outlook, settings: PortfolioSettings) -> Doubles:
    """The constant comes first: a long-short portfolio's weights sum to 0, and a long-only one's to 1."""
    risk, names = outlook.risk, settings.neutral
    chosen = [
        column
        for (kind, name), column in zip(risk.factors, risk.exposures.T, strict=True)
        if (kind == STYLE and name in names)
        or (kind == INDUSTRY and "industries" in names)
        or ((kind, name) == BETA and "market" in names)
    ]
    return as_matrix([np.ones(len(risk.specific)), *chosen])


def _check_feasible(outlook: Outlook, neutral: Doubles, upper: Doubles, settings: PortfolioSettings) -> None:
    """Only a long-only portfolio that may not hold its own benchmark can fail."""
    opening = f"The limits of long_only cannot all be met in {outlook.month:%Y-%m}:"
    if upper.sum() < 1 - TOLERANCE:
        raise SettingsError(
            f"{opening} {len(upper):,} stocks at max_position = {settings.max_position:g} hold only {upper.sum():.1%} "
            "of the capital. Raise max_position, or take long_only out of portfolios.strategies."
        )
    if settings.neutral:
        bounds = as_matrix([np.zeros(len(upper)), upper])
        from scipy.optimize import linprog

        if not linprog(np.zeros(len(upper)), A_eq=neutral.T, b_eq=outlook.benchmark @ neutral, bounds=bounds).success:
            raise SettingsError(
                f"{opening} no weights within max_position = {settings.max_position:g} match the benchmark in "
                f"{', '.join(settings.neutral)}. Raise max_position, shorten neutral, or take long_only out of "
                "portfolios.strategies."
            )


def _at_budget(
    optimiser: Optimiser, use: Callable[[Doubles], float], start: float, least: float, most: float
) -> tuple[Doubles, float]:
    """Finds the risk aversion at which the weights just use their budget, or the nearer end of its range.

    Use is nearly inverse to risk aversion, so this is a secant search on their logarithms.
    """
    over: tuple[float, float] | None = None
    under: tuple[float, float] | None = None
    aversion, stride = min(max(start, least), most), 1.5
    for _ in range(60):
        weights = optimiser.solve(aversion)
        miss = math.log(max(use(weights), 0.05)) + TARGET_TOLERANCE / 2
        if abs(miss) <= TARGET_TOLERANCE / 2 or aversion == (most if miss > 0 else least):
            break
        here = math.log(aversion), miss
        over, under = (here, under) if miss > 0 else (over, here)
        if over and under:
            share = min(max(over[1] / (over[1] - under[1]), 0.05), 0.95)
            aversion = math.exp(over[0] + share * (under[0] - over[0]))
        else:
            aversion, stride = min(max(aversion * math.exp(min(stride * miss, 10)), least), most), 2 * stride
    return weights, aversion
