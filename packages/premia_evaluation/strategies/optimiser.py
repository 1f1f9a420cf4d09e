"""Mean-variance weights under costs and limits, for a covariance of factors plus a diagonal.

Given a price for each factor exposure and each constraint, the stocks part company and each one's best weight has a
closed form. Newton's method finds those few prices, so a step costs N·K² and no N × N matrix is formed.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from premia_schemas.arrays import Doubles, Mask
from premia_schemas.compiled import kernel
from premia_schemas.errors import FitError

TOLERANCE = 1e-10
"""On every constraint, as a share of capital."""
_MOST_STEPS = 500
# These keep a step finite when none of a constraint's stocks is free to move, and when constraints repeat each other.
_LONGEST_STEP, _DAMPING = 1e4, 1e-12


@dataclass(frozen=True)
class Problem:
    """With a = w − benchmark and δ = w − held, maximise

        expected′w − γ/2 · a′(loadings loadings′ + diag specific)a − Σ linear·|δ| − Σ impact·δ²/2 − borrow·Σ max(−w, 0)

    subject to neutral′a = 0, lower ≤ w ≤ upper and Σ|w| ≤ leverage. Some w must meet them all.
    """

    expected: Doubles
    loadings: Doubles
    specific: Doubles
    held: Doubles
    linear: Doubles
    impact: Doubles
    borrow: float
    benchmark: Doubles
    neutral: Doubles
    lower: Doubles
    upper: Doubles
    leverage: float = math.inf


class _Terms(NamedTuple):
    """Each stock minimises curve·w²/2 − pull·w + linear·|w − held| + charge·|w| within its bounds."""

    curve: Doubles
    held: Doubles
    linear: Doubles
    lower: Doubles
    upper: Doubles
    benchmark: Doubles


class Optimiser:
    """Solves one problem at any risk aversion. Each solve starts from the prices of the last."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._factors = problem, problem.loadings.shape[1]
        self._columns = np.hstack([problem.loadings, problem.neutral])
        self._prices = np.zeros(self._columns.shape[1] + 1)
        """Of the factors, of the constraints, and last of leverage."""

    def solve(self, risk_aversion: float) -> Doubles:
        problem, columns, prices = self._problem, self._columns, self._prices
        own = risk_aversion * problem.specific
        terms = _Terms(
            own + problem.impact, problem.held, problem.linear, problem.lower, problem.upper, problem.benchmark
        )
        pull = problem.expected + own * problem.benchmark + problem.impact * problem.held + problem.borrow / 2
        pull -= columns @ prices[:-1]
        softness = np.where(np.arange(len(prices)) < self._factors, 1 / risk_aversion, 0)
        longest_step = _LONGEST_STEP * max(1, terms.curve.max())
        weights, is_free = np.empty(len(pull)), np.empty(len(pull), np.bool_)
        leverage = min(problem.leverage, float(np.maximum(-problem.lower, problem.upper).sum()) + 1)
        _respond(terms, pull, pull, 0.0, problem.borrow / 2 + prices[-1], weights, is_free)
        for _ in range(_MOST_STEPS):
            gradient = np.append((weights - problem.benchmark) @ columns, np.abs(weights).sum() - leverage)
            gradient -= softness * prices
            has_room = prices[-1] == 0 and gradient[-1] <= TOLERANCE
            if (error := np.abs(gradient[:-1] if has_room else gradient).max(initial=0)) <= TOLERANCE:
                return weights
            free = np.column_stack([columns[is_free], np.sign(weights[is_free])])
            free /= np.sqrt(terms.curve[is_free])[:, None]
            curvature = free.T @ free
            # A constraint that is met, and that no stock can answer to, would turn its rounding into a long step.
            gradient[(curvature.diagonal() + softness == 0) & (np.abs(gradient) <= TOLERANCE)] = 0
            curvature += np.diag(softness + error / longest_step + _DAMPING * curvature.diagonal())
            step = np.zeros(len(prices)) if has_room else np.linalg.solve(curvature, gradient)
            if prices[-1] == 0 and step[-1] <= 0:
                step = np.append(np.linalg.solve(curvature[:-1, :-1], gradient[:-1]), 0)
            push = columns @ step[:-1]
            # The price of leverage cannot fall below zero.
            longest = prices[-1] / -step[-1] if step[-1] < 0 else math.inf
            line = step @ (softness * prices) + step[-1] * leverage, step @ (softness * step), step @ gradient, longest
            charge = problem.borrow / 2 + prices[-1]
            length = _search(terms, pull, push, charge, step[-1], *line, weights, is_free)
            prices += length * step
            pull -= length * push
            if length == longest:
                prices[-1] = 0
        raise FitError("The optimiser found no weights. Loosen the limits under [portfolios].")


@kernel
def _respond(
    terms: _Terms, pull: Doubles, push: Doubles, length: float, charge: float, weights: Doubles, is_free: Mask
) -> tuple[float, float]:
    """Fills in the best weights at pull − length·push, and which lie off every kink and bound.

    Returns push′(weights − benchmark) and Σ|weights|.
    """
    along = gross = 0.0
    for i in range(len(pull)):
        held, force, curve = terms.held[i], pull[i] - length * push[i], terms.curve[i]
        left, right = min(held, 0.0), max(held, 0.0)
        outside = terms.linear[i] + charge
        between = charge - terms.linear[i] if held > 0 else terms.linear[i] - charge
        weight = (force - outside) / curve
        if weight <= right:
            weight = (force + outside) / curve
            if weight >= left:
                weight = min(max((force - between) / curve, left), right)
        weight = min(max(weight, terms.lower[i]), terms.upper[i])
        weights[i] = weight
        is_free[i] = weight != left and weight != right and terms.lower[i] < weight < terms.upper[i]
        along += push[i] * (weight - terms.benchmark[i])
        gross += abs(weight)
    return along, gross


@kernel
def _search(
    terms: _Terms,
    pull: Doubles,
    push: Doubles,
    charge: float,
    charge_step: float,
    offset: float,
    bend: float,
    first_slope: float,
    longest: float,
    weights: Doubles,
    is_free: Mask,
) -> float:
    """How far along a step the dual peaks. Its slope is piecewise linear, and falls from `first_slope`."""
    low, high, low_slope, high_slope = 0.0, math.inf, first_slope, 0.0
    length = trial = min(1.0, longest)
    for attempt in range(100):
        length = trial
        along, gross = _respond(terms, pull, push, length, charge + length * charge_step, weights, is_free)
        slope = along + charge_step * gross - offset - length * bend
        if abs(slope) <= 0.01 * first_slope or (slope > 0 and length == longest):
            break
        if slope > 0:
            low, low_slope = length, slope
        else:
            high, high_slope = length, slope
        if high == math.inf:
            trial = min(4 * length, longest)
        elif attempt % 2:
            trial = (low + high) / 2
        else:
            trial = low + (high - low) * low_slope / (low_slope - high_slope)
    return length
