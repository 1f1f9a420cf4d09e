"""The parts of `screened`, against dense generalised least squares and on planted data."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import block_diag

from premia_features.design import Design, PanelArrays
from premia_features.macro_scaling import MacroScaler
from premia_models.losses.factor_noise import FactorNoise
from premia_models.screened import shrinkage
from premia_models.screened.screen import screen


def planted(expected, months=150, stocks=150, width=10):
    """Characteristic 0 has a monthly return with a deviation of 0.05, and the market one of 0.04."""
    random = np.random.default_rng(0)
    c, macro = random.uniform(-1, 1, (months * stocks, width)).astype("f"), random.uniform(-1, 1, (months, 1))
    factor, market, x = (np.repeat(v, stocks) for v in (*random.normal(0, [[0.05], [0.04]], (2, months)), macro))
    returns = expected(c.T, x) + factor * c[:, 0] + market + random.normal(0, 0.06, len(c))
    return Design(PanelArrays.of(c, returns, np.full(months, stocks), macro), MacroScaler.of(macro, "none"))


def covariance(noise):
    panel = noise.design.panel
    months = np.split(np.column_stack([panel.characteristics, np.ones(len(panel.returns))]), panel.starts[1:-1])
    return block_diag(*(c * noise.variances @ c.T + noise.residual_variance * np.eye(len(c)) for c in months))


def test_the_planted_variances_are_found():
    noise = FactorNoise.of(planted(lambda c, x: 0))
    assert np.sqrt(noise.variances[[0, -1]]) == pytest.approx([0.05, 0.04], rel=0.15)
    assert np.sqrt(noise.variances[1:-1]).max() < 0.01
    assert np.sqrt(noise.residual_variance) == pytest.approx(0.06, rel=0.02)


def test_filtering_multiplies_by_the_inverse_covariance():
    noise = FactorNoise.of(planted(lambda c, x: 0, months=12, stocks=30, width=3))
    errors = noise.design.target
    expected = noise.residual_variance * np.linalg.solve(covariance(noise), errors)
    np.testing.assert_allclose(noise.filtered(errors), expected, atol=1e-6)
    assert noise.loss(np.zeros(len(errors))) == pytest.approx(errors @ expected / len(errors), rel=1e-5)


def test_without_shrinkage_the_premia_are_generalised_least_squares(monkeypatch):
    monkeypatch.setattr(shrinkage, "_posterior_means", lambda gram, moment, *_: np.linalg.solve(gram, moment))
    noise = FactorNoise.of(design := planted(lambda c, x: 0.02 * c[1] * x, months=12, stocks=30, width=3))
    z, weights = design.dense(np.arange(len(design))).astype(float), np.linalg.inv(covariance(noise))
    expected = np.linalg.solve(z.T @ weights @ z, z.T @ weights @ (design.target - design.target.mean()))
    fitted = shrinkage.shrunk_premia(noise, design.target)
    np.testing.assert_allclose(fitted.slopes, expected, atol=1e-5)
    assert fitted.predict(design).mean() == pytest.approx(design.target.mean(), abs=1e-7)


def test_real_premia_survive_shrinkage_and_the_rest_do_not():
    design = planted(lambda c, x: 0.01 * c[1] + 0.015 * c[2] * x)
    slopes = shrinkage.shrunk_premia(FactorNoise.of(design), design.target).slopes
    assert slopes[[1, 12]] == pytest.approx([0.01, 0.015], rel=0.25)
    assert np.abs(np.delete(slopes, [0, 1, 10, 12])).max() < 0.001


def test_overlapping_returns_count_for_fewer_months():
    monthly = np.random.default_rng(0).normal(size=(600, 20))
    annual = np.lib.stride_tricks.sliding_window_view(monthly, 12, axis=0).sum(axis=2)
    # Worked by hand: twelve neighbouring annual sums have 1156 / 144 times the variance of independent ones.
    assert [shrinkage._overlap(monthly), shrinkage._overlap(annual)] == pytest.approx([1, 8.03], rel=0.1)


def test_premia_on_overlapping_returns_are_not_taken_for_certain():
    """Annual returns of factors with no premium. Counted as independent months, their luck would look real."""
    random, months, stocks, width = np.random.default_rng(0), 120, 100, 20
    monthly = random.normal(0, 0.02, (months + 11, width))
    annual = np.lib.stride_tricks.sliding_window_view(monthly, 12, axis=0).sum(axis=2)
    c = random.uniform(-1, 1, (months * stocks, width)).astype("f")
    returns = (c * np.repeat(annual, stocks, axis=0)).sum(axis=1) + random.normal(0, 0.05, len(c))
    design = Design(PanelArrays.of(c, returns, np.full(months, stocks), np.empty((months, 0))), MacroScaler())
    slopes = shrinkage.shrunk_premia(FactorNoise.of(design), design.target).slopes
    assert np.linalg.norm(slopes) < 0.6 * np.linalg.norm(annual.mean(axis=0))


def test_the_screen_finds_a_bend_and_a_pure_interaction_and_passes_over_a_twin():
    design = planted(lambda c, x: 0.03 * c[3] ** 2 * x + 0.02 * c[5] * c[8])
    c = design.panel.characteristics.copy()
    c[:, 9] = c[:, 3]
    design = replace(design, panel=replace(design.panel, characteristics=c))
    assert sorted(screen(FactorNoise.of(design), 1, 4)) in ([3, 5, 8], [5, 8, 9])
    assert len(screen(FactorNoise.of(planted(lambda c, x: 0)), 2, 8)) <= 3
