"""The optimiser against CVXPY, which is given the dense covariance."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from premia_evaluation.strategies.costs import Costs
from premia_evaluation.strategies.optimiser import Optimiser, Problem
from premia_evaluation.strategies.rules import Stance, choose_weights, problem
from premia_evaluation.strategies.walk import walk
from premia_schemas.portfolio_settings import PortfolioSettings
from tests.strategies.markets import blocks_of, factor_market


def random_problem(seed, stocks=30, factors=4):
    """The seed's bits switch each part on: long only, costs, impact and borrowing, and limits."""
    random = np.random.default_rng(seed)
    long_only, costly, heavy, limited = (bool(seed >> bit & 1) for bit in range(4))
    benchmark = random.dirichlet(np.ones(stocks)) if long_only else np.zeros(stocks)
    # The industries add up to the constant, so one constraint repeats the others.
    neutral = np.column_stack([np.ones(stocks), random.normal(size=stocks), np.eye(3)[np.arange(stocks) % 3]])
    upper = benchmark + (0.05 if limited else 10)
    return Problem(
        expected=random.normal(0, 0.01, stocks),
        loadings=random.normal(0, 0.02, (stocks, factors)),
        specific=random.uniform(0.002, 0.04, stocks),
        held=random.normal(0, 1 / stocks, stocks) * (random.random(stocks) < 0.7),
        linear=random.uniform(0, 0.01, stocks) * costly,
        impact=random.uniform(0, 0.2, stocks) * heavy,
        borrow=0.002 * heavy,
        benchmark=benchmark,
        neutral=neutral if limited else neutral[:, :1],
        lower=np.zeros(stocks) if long_only else -upper,
        upper=upper,
        leverage=0.5 if limited and not long_only else np.inf,
    )


def by_cvxpy(posed, risk_aversion):
    weights = cp.Variable(len(posed.held))
    active, trades = weights - posed.benchmark, weights - posed.held
    risk = cp.quad_form(active, posed.loadings @ posed.loadings.T + np.diag(posed.specific))
    costs = posed.linear @ cp.abs(trades) + posed.impact @ trades**2 / 2 + posed.borrow * cp.sum(cp.neg(weights))
    limits = [posed.neutral.T @ active == 0, weights >= posed.lower, weights <= posed.upper]
    limits += [cp.norm1(weights) <= posed.leverage] if posed.leverage < np.inf else []
    goal = cp.Maximize(100 * (posed.expected @ weights - risk_aversion / 2 * risk - costs))
    cp.Problem(goal, limits).solve("CLARABEL", tol_gap_abs=1e-12, tol_gap_rel=1e-12, tol_feas=1e-12)
    return weights.value


@pytest.mark.parametrize("seed", range(16))
def test_weights_equal_cvxpys_from_a_cold_and_a_warm_start(seed):
    optimiser = Optimiser(posed := random_problem(seed))
    for risk_aversion in (3, 40):
        np.testing.assert_allclose(optimiser.solve(risk_aversion), by_cvxpy(posed, risk_aversion), atol=1e-7)


def test_the_limits_of_those_problems_bind():
    weights = np.abs(Optimiser(random_problem(10)).solve(3))
    assert (weights.sum(), weights.max()) == pytest.approx((0.5, 0.05))


@settings(max_examples=300)
@given(
    st.integers(0, 10_000),
    st.sampled_from([3, 10, 200]),
    st.sampled_from([0, 0.01, 1]),
    st.sampled_from([0, 1e-9, 1e-6, 1]),
    st.sampled_from([0.3, 20, 1e5]),
)
def test_it_meets_every_limit_when_hardly_any_stock_is_worth_trading(seed, stocks, strength, drift, risk_aversion):
    posed = random_problem(seed, stocks, factors=12)
    held, linear = posed.benchmark + drift * posed.held, np.full(stocks, 0.01)
    weights = Optimiser(replace(posed, expected=strength * posed.expected, held=held, linear=linear)).solve(
        risk_aversion
    )
    assert np.abs((weights - posed.benchmark) @ posed.neutral).max() < 1e-9
    assert (weights >= posed.lower).all() and (weights <= posed.upper).all()
    assert np.abs(weights).sum() <= posed.leverage + 1e-9


@pytest.mark.parametrize("strategy", ["optimal", "long_only"])
def test_a_strategys_weights_are_cvxpys_at_the_risk_aversion_that_meets_its_target(strategy):
    limits = {"max_position": 0.08, "max_leverage": 2, "neutral": ("market", "industries", "quality")}
    chosen = PortfolioSettings(target_volatility=0.08, tracking_error=0.06, **limits)
    *_, before, last = walk(blocks_of(factor_market(40, 15)), ["truth"], chosen)
    outlook, held = last.outlook, next(fund.weights for fund in before.positions if fund.strategy == strategy)
    costs = Costs.of(outlook, chosen)
    weights, stance = choose_weights(strategy, outlook, held, costs, Stance(), chosen)
    posed = problem(strategy, outlook, held, costs, chosen)
    np.testing.assert_allclose(weights, by_cvxpy(posed, stance.risk_aversion), atol=1e-7)
    target = {"optimal": 0.08, "long_only": 0.06}[strategy]
    assert 0.99 * target < outlook.risk.volatility(weights - posed.benchmark) * 12**0.5 <= target
