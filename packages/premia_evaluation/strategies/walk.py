"""Trades each strategy from month to month: weights are set as a month begins, and only then are its returns seen."""

import math
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from premia_evaluation.strategies.costs import Costs
from premia_evaluation.strategies.cross_sections import Block, ByStock, CrossSection, Realised, cross_sections
from premia_evaluation.strategies.outlook import Outlook, TrackRecord, standardised
from premia_evaluation.strategies.risk import RiskModel, decay
from premia_evaluation.strategies.rules import Stance, benchmark_of, choose_weights
from premia_schemas.arrays import Doubles
from premia_schemas.portfolio_settings import PortfolioSettings, Strategy

_SCALE_LIFE, _SCALE_MONTHS, _LEAST_SCALE, _LARGEST_MISS = 24, 6, 0.9, 8
_LEAST_GROWTH = 0.1
"""A fund that loses more than nine tenths in a month is topped up, so that its record goes on."""
# The table `capacity` has funds of these multiples of the median traded value times the number of stocks.
_CAPACITY_STEPS = (0.001, 0.01, 0.1, 1)


class Position(NamedTuple):
    """One fund as a month begins, after its trades. Costs and risks are monthly shares of its capital."""

    strategy: Strategy
    capital: float
    weights: Doubles
    stance: Stance
    turnover: float
    spread_cost: float
    impact_cost: float
    borrow_cost: float
    active_volatility: float
    """The risk model's forecast around the strategy's benchmark, before `stance.risk_scale`."""


@dataclass(frozen=True)
class TradedMonth:
    model: str
    outlook: Outlook
    positions: list[Position]
    """A fund of the settings' capital for each strategy, and then any others."""
    realised: Realised
    factor_returns: Doubles


class Fund:
    """It starts from cash."""

    def __init__(self, strategy: Strategy, settings: PortfolioSettings) -> None:
        self._strategy, self._settings, self._stance = strategy, settings, Stance()
        self._held = ByStock(3)
        """Each stock's weight, and what it last cost to trade: a stock that leaves the data is sold at that."""
        self._misses: list[float] = []
        """Each month's return over its forecast volatility."""

    def trade(self, section: CrossSection, outlook: Outlook) -> Position:
        costs, held = Costs.of(outlook, self._settings), self._held.of(section.stocks)[:, 0].copy()
        weights, stance = choose_weights(self._strategy, outlook, held, costs, self._stance, self._settings)
        before, linear, impact = self._held.values.T.copy()
        linear[section.stocks], impact[section.stocks], trades = costs.linear, costs.impact, -before
        trades[section.stocks] += weights
        self._held.values[:, 1], self._held.values[:, 2] = linear, impact
        # Only those that trade are summed, so that stocks which list later cannot change the rounding.
        traded = trades != 0
        rates, trades = Costs(linear[traded], impact[traded], costs.borrow), trades[traded]
        paid = np.abs(trades), rates.spread_paid(trades), rates.impact_paid(trades), costs.fee_paid(weights)
        turnover, spread, moved, fee = (float(part.sum()) for part in paid)
        volatility = outlook.risk.volatility(weights - benchmark_of(self._strategy, outlook))
        return Position(
            self._strategy, self._settings.capital, weights, stance, turnover, spread, moved, fee, volatility
        )

    def hold(self, section: CrossSection, outlook: Outlook, position: Position, realised: Realised) -> None:
        """Weights drift with their stocks' total returns, over the whole fund's."""
        weights, returns = position.weights, realised.seen
        growth = max(1 + realised.rate + float(weights @ returns), _LEAST_GROWTH)
        self._held.values[:, 0] = 0
        self._held.values[section.stocks, 0] = weights * np.maximum(1 + realised.rate + returns, 0) / growth
        if position.active_volatility > 1e-8:
            active = weights - benchmark_of(self._strategy, outlook)
            self._misses.append(float(active @ returns) / position.active_volatility)
        self._stance = position.stance._replace(risk_scale=self._risk_scale())

    def _risk_scale(self) -> float:
        """An optimiser seeks out the risks that its model understates, so its own record corrects the forecast."""
        if len(self._misses) < 2:
            return 1
        weights = decay(_SCALE_LIFE) ** np.arange(len(self._misses))[::-1]
        misses = (np.array(self._misses) - np.median(self._misses)).clip(-_LARGEST_MISS, _LARGEST_MISS)
        squares = weights @ np.square(misses - np.average(misses, weights=weights))
        return max(math.sqrt((squares + _SCALE_MONTHS) / (weights.sum() - 1 + _SCALE_MONTHS)), _LEAST_SCALE)


def walk(
    blocks: Iterable[Block], models: Sequence[str], settings: PortfolioSettings, *, with_capacity: bool = False
) -> Iterator[TradedMonth]:
    """The blocks without forecasts come first. A month in which no stock has a return is planned, but not traded."""
    history = RiskModel()
    desks: dict[str, tuple[RiskModel, TrackRecord, list[Fund]]] = {}
    for section, realised in cross_sections(blocks):
        if not section.forecasts:
            history.learn(section, history.forecast(section), realised)
            continue
        for model in models:
            if model not in desks:
                desks[model] = deepcopy(history), TrackRecord(), _funds(section, settings, with_capacity)
            risk_model, record, funds = desks[model]
            scores = standardised(forecasts := section.forecasts[model])
            outlook = record.outlook(section, forecasts, scores, risk_model.forecast(section, scores))
            positions = [fund.trade(section, outlook) for fund in funds]
            factor_returns = risk_model.learn(section, outlook.risk, realised)
            record.learn(outlook, scores, realised)
            if not realised.is_missing.all():
                for fund, position in zip(funds, positions, strict=True):
                    fund.hold(section, outlook, position, realised)
            yield TradedMonth(model, outlook, positions, realised, factor_returns)


def _funds(first: CrossSection, settings: PortfolioSettings, with_capacity: bool) -> list[Fund]:
    funds = [Fund(strategy, settings) for strategy in settings.strategies]
    if with_capacity and (known := np.isfinite(first.traded_value)).any():
        traded = known.sum() * np.median(first.traded_value[known])
        capitals = {step * 10.0 ** round(math.log10(traded)) for step in _CAPACITY_STEPS} - {settings.capital}
        for capital in sorted(capitals):
            sized = settings.model_copy(update={"capital": capital})
            funds += [Fund(strategy, sized) for strategy in settings.strategies if strategy != "long_only"]
    return funds
