from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from linearmodels import FamaMacBeth
from sklearn.linear_model import Ridge

from premia_features.design import Design, PanelArrays
from premia_features.macro_scaling import MacroScaler
from premia_models import random_features
from premia_models.factors.forecaster import principal_factors
from premia_models.registry import MODELS
from premia_simulate.factor_draws import draw_factor_panel
from tests.models.designs import make_designs

TRAINING, VALIDATION, TEST = make_designs(industries=4)


def refit(name, design, chosen, **options):
    return MODELS[name].refit(design, chosen, MODELS[name].options(**options), 0)


def plain(panel):
    return Design(panel, MacroScaler())


def months_of(panel):
    z = np.column_stack([panel.characteristics, np.ones(len(panel.returns))])
    return [(z[start:end], panel.returns[start:end]) for start, end in pairwise(panel.starts)]


def r2(panel, values):
    return 100 * (1 - np.sum((panel.returns - values) ** 2) / np.sum(panel.returns**2))


@pytest.mark.parametrize("months", [120, 15])
def test_fama_macbeth_equals_linearmodels_on_the_latest_months(months):
    panel = TRAINING.panel.window(max(0, 40 - months), 40)
    month = panel.by_row(np.arange(len(panel.macro)))
    rows = pd.DataFrame(panel.characteristics.astype(float), [np.arange(len(month)), month]).assign(one=1.0)
    outside = FamaMacBeth(pd.Series(panel.returns, rows.index), rows.rename(columns=str)).fit().params
    ours = refit("fama_macbeth", TRAINING, {"months": months})
    np.testing.assert_allclose([*ours.slopes[:5], ours.intercept], outside, atol=1e-12)
    assert not ours.slopes[5:].any()


def test_fama_macbeth_passes_over_thin_months_and_those_without_a_characteristic():
    c = np.random.default_rng(0).uniform(-1, 1, (43, 2)).astype("f")
    c[:20, 1] = 0
    returns = np.append(c[:40].astype(float) @ [0.01, 0.04], [9, -9, 5])
    ours = refit("fama_macbeth", plain(PanelArrays.of(c, returns, [20, 20, 3], np.empty((3, 0)))), {"months": 120})
    np.testing.assert_allclose(ours.slopes, [0.01, 0.04])


def test_fama_macbeth_takes_no_slope_from_the_one_stock_that_tells_twins_apart():
    random = np.random.default_rng(0)
    c = np.repeat(random.uniform(-1, 1, (6000, 1)), 2, axis=1).astype("f")
    c[::200, 1] += 0.01
    returns = 0.02 * c[:, 0] + random.normal(0, 0.1, len(c))
    ours = refit("fama_macbeth", plain(PanelArrays.of(c, returns, [200] * 30, np.empty((30, 0)))), {"months": 120})
    np.testing.assert_allclose(ours.slopes, [0.01, 0.01], atol=0.003)


def test_ipca_equals_alternating_regressions_on_the_rows():
    panel = draw_factor_panel("a", 4, 0, 0)[0].window(0, 30)
    months, gamma = months_of(panel), np.eye(5, 3)
    for _ in range(40):
        f = np.array([np.linalg.lstsq(z @ gamma, r)[0] for z, r in months])
        stacked = np.vstack([np.kron(z, each) for (z, _), each in zip(months, f, strict=True)])
        vector = np.linalg.lstsq(stacked, panel.returns)[0]
        gamma = vector.reshape(5, 3)
    ours = refit("ipca", plain(panel), {"factors": 3})
    np.testing.assert_allclose(ours.explained(panel), stacked @ vector, atol=1e-6)
    np.testing.assert_allclose(
        ours.predict(plain(panel)), np.vstack([z for z, _ in months]) @ gamma @ f.mean(0), atol=1e-6
    )
    np.testing.assert_allclose(ours.gamma.T @ ours.gamma, np.eye(3), atol=1e-9)
    np.testing.assert_allclose(ours.factors(panel).mean(axis=0), ours.premia, atol=1e-8)


def test_ipca_equals_the_ipca_package():
    """Γ and the mean factors from ipca 0.6.7, as `python -m benchmarks.factor_models` compares them at full width."""
    panel = draw_factor_panel("a", 4, 0, 0)[0].window(0, 30)
    ours = refit("ipca", plain(panel), {"factors": 2}, constant=False)
    np.testing.assert_allclose(
        ours.gamma[:-1],
        [[0.995792, -0.000605], [0.048017, -0.844038], [0.075877, 0.535614], [-0.018299, -0.026765]],
        atol=2e-5,
    )
    np.testing.assert_allclose(ours.premia, [0.0400119, 0.0167229], atol=2e-6)


def test_a_twin_or_empty_characteristic_changes_no_ipca_forecast():
    panel = draw_factor_panel("a", 4, 0, 0)[0].window(0, 30)
    c = panel.characteristics
    wider = PanelArrays.of(np.hstack([c, c[:, :1], 0 * c[:, :1]]), panel.returns, np.diff(panel.starts), panel.macro)
    narrow, wide = (refit("ipca", plain(rows), {"factors": 3}).predict(plain(rows)) for rows in (panel, wider))
    np.testing.assert_allclose(wide, narrow, atol=1e-6)


@settings(max_examples=20)
@given(st.integers(0, 1000), st.integers(1, 5))
def test_the_rotation_changes_no_fitted_return_and_orders_the_factors(seed, count):
    loadings, factors = np.random.default_rng(seed).normal(size=(2, 12, count))
    for_loadings, for_factors = principal_factors(loadings.T @ loadings, factors, count)
    beta, f = loadings @ for_loadings, factors @ for_factors
    np.testing.assert_allclose(beta @ f.T, loadings @ factors.T, atol=1e-9)
    np.testing.assert_allclose(beta.T @ beta, np.eye(count), atol=1e-9)
    np.testing.assert_allclose(f.T @ f, np.diag(np.sort(np.sum(f**2, axis=0))[::-1]), atol=1e-8)
    assert (f.mean(axis=0) >= 0).all()


def test_the_tangency_portfolio_has_the_best_sharpe_ratio_at_one_percent_volatility():
    model = refit("ipca", TRAINING, {"factors": 3})
    factors = model.factors(TRAINING.panel)
    # Britten-Jones's regression of a constant on the returns gives the same mix.
    outside = np.linalg.lstsq(factors, np.ones(len(factors)))[0]
    np.testing.assert_allclose(model.tangency, 0.01 * outside / (factors @ outside).std(ddof=1), rtol=1e-5)


@pytest.mark.parametrize(("encoder", "lead"), [("portfolios", 3), ("loadings", 15)])
def test_the_autoencoder_finds_loadings_that_ipca_cannot(encoder, lead):
    panel = draw_factor_panel("b", 5, 0, 0)[0]
    fitted, test = plain(panel.window(0, 120)), panel.window(120, 180)
    chosen = {"factors": 3, "l1": 1e-5, "rate": 0.01, "epochs": 6}
    model = refit("autoencoder", fitted, chosen, widths=(16,), seeds=2, encoder=encoder)
    linear = refit("ipca", fitted, {"factors": 3}, constant=encoder == "loadings")
    assert r2(test, model.explained(test)) > r2(test, linear.explained(test)) + lead
    np.testing.assert_allclose(model.predict(plain(test)), model.loadings(test) @ model.premia, atol=1e-6)
    np.testing.assert_allclose(model.factors(fitted.panel).mean(axis=0), model.premia, atol=1e-6)
    stored = MODELS["autoencoder"].load(model.to_bytes())
    np.testing.assert_array_equal(
        stored.portfolios(replace(test, returns=test.returns * np.nan)), model.portfolios(test)
    )


@pytest.mark.parametrize("demeaned", [False, True])
def test_random_features_equal_ridge_on_the_features_held_whole(demeaned, monkeypatch):
    monkeypatch.setattr(random_features, "_BLOCK_ROWS", 700)
    panel = TRAINING.panel.with_target(TRAINING.panel.returns, np.random.default_rng(0).uniform(0.2, 3, len(TRAINING)))
    design = replace(TRAINING, panel=panel, demeaned=demeaned)
    ours = refit("random_features", design, {"penalty": 1e-3}, features=60)
    angles = panel.characteristics.astype(float) @ ours.directions
    features = seen = np.hstack([np.sin(angles), np.cos(angles)])
    if demeaned:
        parts = zip(np.split(features, panel.starts[1:-1]), np.split(panel.weights, panel.starts[1:-1]), strict=True)
        seen = np.vstack([part - np.average(part, 0, weights) for part, weights in parts])
    outside = Ridge(1e-3 * 30 * len(design)).fit(seen, design.target, panel.weights)
    level = np.average(design.target - features @ outside.coef_, weights=panel.weights)
    np.testing.assert_allclose(ours.predict(design), level + features @ outside.coef_, atol=2e-6)


def test_a_month_that_cannot_pin_the_factors_down_is_left_out_of_their_mean():
    panel = draw_factor_panel("a", 4, 0, 0)[0].window(0, 30)
    # As before a characteristic's history begins: in the first month, the third hardly varies.
    characteristics = panel.characteristics.copy()
    characteristics[:200, 2] *= 1e-3
    faint = PanelArrays.of(characteristics, panel.returns, np.diff(panel.starts), panel.macro)
    ours = refit("ipca", plain(faint), {"factors": 4}, constant=False)
    factors = ours.factors(faint)
    assert np.abs(factors[0]).max() > 10 * np.abs(factors[1:]).max()
    np.testing.assert_allclose(ours.premia, factors[1:].mean(axis=0), atol=1e-6)
