"""The risk model against dense algebra, and against markets whose risk is known."""

import tracemalloc
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from premia_evaluation.strategies.cross_sections import cross_sections
from premia_evaluation.strategies.risk import _LIKELY_MEAN, MOST_FEATURES, RiskModel, spanning_features
from tests.strategies.markets import blocks_of, factor_market, traded


def forecasts_of(rows):
    """Each month's risk, what the month brought, and its factor returns."""
    model, months = RiskModel(), []
    for section, realised in cross_sections(blocks_of(rows, history=0)):
        risk = model.forecast(section)
        months.append((risk, realised, model.learn(section, risk, realised)))
    return months


def dense(risk):
    return risk.exposures @ risk.covariance @ risk.exposures.T + np.diag(risk.specific)


def test_its_algebra_equals_that_of_the_dense_matrix():
    risk, *_ = forecasts_of(factor_market(40, 20, gaps=0.05))[-1]
    columns = np.random.default_rng(0).normal(size=(len(risk.specific), 2))
    np.testing.assert_allclose(risk.solve(columns), np.linalg.solve(dense(risk), columns), rtol=1e-8)
    assert risk.volatility(columns[:, 0]) ** 2 == pytest.approx(columns[:, 0] @ dense(risk) @ columns[:, 0])


def test_factor_returns_are_their_conditional_mean_given_the_stocks_that_have_a_return():
    ((risk, realised, factor_returns),) = forecasts_of(factor_market(40, 1, gaps=0.2))
    # Before any return, a factor's mean is in doubt too.
    doubt = np.diag([_LIKELY_MEAN[kind] ** 2 for kind, _ in risk.factors])
    risk, known = replace(risk, covariance=risk.covariance + doubt), realised.is_known
    solved = np.linalg.solve(dense(risk)[np.ix_(known, known)], realised.returns[known])
    assert not known.all()
    np.testing.assert_allclose(factor_returns, risk.covariance @ risk.exposures[known].T @ solved, atol=1e-12)


def test_it_is_calibrated_for_the_market_a_style_an_industry_and_single_stocks():
    scaled = []
    for risk, realised, _ in forecasts_of(factor_market(120, 200))[24:]:
        style, industry = (
            risk.exposures[:, risk.factors.index(key)] for key in [("style", "value"), ("industry", "1")]
        )
        portfolios = [np.ones(120), style - style.mean(), industry - industry.mean(), *np.eye(120)[:5]]
        scaled.append([weights @ realised.returns / risk.volatility(weights) for weights in portfolios])
    assert np.std(scaled, axis=0) == pytest.approx(1, abs=0.17)


def test_countries_are_factors():
    rows = factor_market(60, 60).with_columns(country=pl.when(pl.int_range(pl.len()) % 2 == 0).then(pl.lit("PL")))
    shocks = pl.Series(np.random.default_rng(1).normal(0, 0.06, 60).repeat(60))
    earned = pl.col("excess_return") + pl.when(pl.col("country").is_null()).then(0).otherwise(shocks)
    risk, *_ = forecasts_of(rows.with_columns(earned, pl.col("country").fill_null("VN")))[-1]
    assert 0.05 < risk.volatility(np.tile([1, -1], 30) / 30) < 0.08


@pytest.mark.parametrize("scale", [0, 1e-5, 10])
def test_decades_of_returns_of_any_size_leave_it_sound(scale):
    rows = factor_market(12, 300).with_columns((pl.col("excess_return") * scale).clip(-1))
    assert traded(rows, history=280)[0]["strategy_returns"]["forecast_volatility"].min() > 0


def test_daily_returns_sharpen_each_stocks_own_risk():
    rows = factor_market(100, 36, days=21)

    def closeness(given):
        forecast = np.concatenate([risk.specific for risk, *_ in forecasts_of(given)])
        return np.corrcoef(np.log(forecast[1200:]), np.log(rows["volatility"][1200:]))[0, 1]

    assert closeness(rows) > 0.7 > 0.5 > closeness(rows.drop("daily_returns"))


def test_the_move_across_a_halt_is_earned_but_changes_no_later_weight():
    rows = factor_market(30, 20)
    rows = rows.with_columns(is_halted=(pl.col("month") == rows["month"][30 * 14]) & (pl.col("value") > 0.5))
    crashed = rows.with_columns(excess_return=pl.when("is_halted").then(-0.9).otherwise("excess_return"))
    (calm, _), (wild, _) = traded(rows), traded(crashed)
    assert calm["holdings"].equals(wild["holdings"])
    assert not calm["strategy_returns"].equals(wild["strategy_returns"])


def test_twenty_thousand_stocks_need_far_less_memory_than_their_covariance():
    rows = factor_market(20_000, 2)
    traded(factor_market(20, 3), history=1)
    tracemalloc.start()
    try:
        tables, _ = traded(rows, history=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(tables["strategy_returns"]) == 4
    assert peak < 8 * 20_000**2 / 50


def test_of_very_many_features_copies_go_first_and_a_neutral_one_stays():
    values = np.random.default_rng(0).uniform(-1, 1, (200, MOST_FEATURES))
    month = pl.DataFrame(values).with_columns(copy=0.9 * pl.col("column_0"), empty=0.0)
    assert spanning_features(month, ()) == month.columns[:-2]
    assert "copy" in spanning_features(month, ["copy"])
