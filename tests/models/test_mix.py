"""The default model's parts against plain twins, and what it must learn and not learn."""

from dataclasses import replace

import cvxpy
import numpy as np
import pytest

from premia_features.threads import limited_to
from premia_models.mix import MIX
from premia_models.mix.boosting import Boosting, Growth, gradients
from premia_models.mix.units import fit_units
from premia_models.mix.weights import learner_weights
from premia_models.mix.window import Forecasts, Window
from premia_schemas.registry import PAST_SIGNALS
from tests.models.designs import dense, make_designs, r2

OPTIONS = MIX.options(trees=40, units=32)
TRAINING, _, TEST = make_designs(demeaned=True)


@pytest.fixture(scope="module")
def window():
    return Window.of(TRAINING, 48, with_past=True)


def precisions(noise):
    """Each month's rows, and the inverse of its noise's covariance in units of the residual variance."""
    panel = noise.design.panel
    for start, end in zip(panel.starts, panel.starts[1:], strict=False):
        loadings = np.column_stack([panel.characteristics[start:end], np.ones(end - start)])
        common = loadings * noise.variances @ loadings.T / noise.residual_variance
        yield slice(start, end), np.linalg.inv(common + np.diag(1 / panel.weights[start:end]))


def test_gradients_are_those_of_generalised_least_squares(window):
    panel, target = window.design.panel, window.design.target
    forecasts, months = 0.3 * panel.characteristics[:, 1] ** 2, np.array([2, 5])
    arrays = target.astype("f"), forecasts, panel.weights.astype("f")
    rows, packed = gradients(panel.characteristics.T, window.noise.inverses, panel.starts, months, *arrays)
    plain = np.concatenate([inverse @ (target - forecasts)[month] for month, inverse in precisions(window.noise)])
    assert set(panel.months_of(rows)) == {2, 5}
    np.testing.assert_allclose((packed >> 29) / 4096, plain[rows], atol=2e-4)


def test_the_stored_trees_forecast_as_they_did_on_their_bins(window):
    growth = Growth(depth=4, cuts=3, trees=10, rate=0.2, chances=np.ones(len(window.predictors)), draws=12)
    trees, record = Boosting(window).fit(growth, np.random.default_rng(0))
    assert trees.feature.max() >= window.design.panel.width, "no tree split on a product with a macro variable"
    np.testing.assert_allclose(trees.predict(window.design), record.averaged, atol=1e-6)
    for fold, months in enumerate(window.folds):
        some = slice(10 * fold, 10 * fold + 10)
        alone = type(trees)(trees.feature[some], trees.threshold[some], 4 * trees.value[some], trees.cover[some])
        rows = window.rows_of(months)
        np.testing.assert_allclose(alone.predict(window.design)[rows], record.held_out[rows], atol=1e-6)


@pytest.mark.parametrize("sampled", [50, 10**6])
def test_the_units_slopes_are_plain_ridge_regressions_on_the_other_folds(sampled, monkeypatch):
    monkeypatch.setattr("premia_models.mix.window._SAMPLE_ROWS", sampled)
    rare = TRAINING.panel.characteristics.copy()
    rare[:, 4] = np.arange(len(rare)) % 500 == 7
    window = Window.of(replace(TRAINING, panel=replace(TRAINING.panel, characteristics=rare)), 48, with_past=True)
    network, record = fit_units(window, 16, np.random.default_rng(0))
    units = np.maximum(dense(window.design) @ network.weights[0] + network.biases[0], 0)
    both = np.column_stack([units, window.design.target])
    moments = np.array([both[rows].T @ inverse @ both[rows] for rows, inverse in precisions(window.noise)])
    for fold in window.folds:
        sums, rows = np.delete(moments, fold, axis=0).sum(axis=0), window.rows_of(fold)
        slopes = np.linalg.solve(sums[:-1, :-1] + 3 * units.shape[1] * np.eye(units.shape[1]), sums[:-1, -1])
        np.testing.assert_allclose(record.held_out[rows], units[rows] @ slopes, atol=2e-3)
    np.testing.assert_allclose(network.predict(window.design), record.averaged, atol=1e-5)


def test_weights_equal_a_convex_solvers_and_a_useless_learner_gets_none(window):
    c, random = window.design.panel.characteristics, np.random.default_rng(0)
    bend = 0.03 / window.unit * c[:, 1] * c[:, 2]
    made = np.array([2 * bend, random.normal(0, 0.3, len(c)) - bend], "f")
    prior, noise = np.array([0.6, 0.3]), window.noise_times(10)
    found = learner_weights(window, [Forecasts(values, values) for values in made], prior)
    grams = np.array([made[:, rows] @ inverse @ made[:, rows].T for rows, inverse in precisions(noise)])
    scores = np.array([made[:, rows] @ inverse @ window.design.target[rows] for rows, inverse in precisions(noise)])
    bet = grams @ prior @ prior
    surprises = scores @ prior - bet * (scores @ prior).sum() / bet.sum()
    years = [sum(surprises[first : first + 12]) for first in range(0, len(bet), 12)]
    dispersion = max(np.sum(surprises**2) / bet.sum(), np.sum(np.square(years)) / bet.sum(), noise.residual_variance)
    w, belief = cvxpy.Variable(2, nonneg=True), np.linalg.inv(0.1**2 * np.eye(2) + 0.16 * np.outer(prior, prior))
    fit = (cvxpy.quad_form(w, cvxpy.psd_wrap(grams.sum(axis=0))) - 2 * scores.sum(axis=0) @ w) / dispersion
    cvxpy.Problem(cvxpy.Minimize(fit + cvxpy.quad_form(w - prior, belief))).solve()
    assert found == pytest.approx(w.value, abs=2e-3)
    assert found == pytest.approx([0.5, 0], abs=0.1)


def test_on_pure_noise_it_forecasts_next_to_nothing():
    shares = []
    for seed in range(4):
        training, _, test = make_designs(seed=seed, demeaned=True, noise=5)
        shares.append(MIX.refit(training, {}, OPTIONS, 0).predict(test).var() / test.target.var())
    assert np.mean(shares) < 0.0015


def test_one_bad_tick_hardly_moves_it():
    returns = TRAINING.panel.returns.copy()
    returns[100] = 8000
    spoilt = replace(TRAINING, panel=replace(TRAINING.panel, returns=returns))
    clean, found = (r2(TEST, MIX.refit(design, {}, OPTIONS, 0).predict(TEST)) for design in (TRAINING, spoilt))
    assert found > clean - 1 > 10


def test_it_learns_from_the_past_unless_told_not_to():
    def with_past(design, seed):
        past = np.random.default_rng(seed).uniform(-1, 1, (len(design), len(PAST_SIGNALS))).astype("f")
        panel = replace(design.panel, returns=design.panel.returns + 0.08 * past[:, 8], read_past=lambda: past)
        return replace(design, panel=panel)

    training, test = with_past(TRAINING, 0), with_past(TEST, 1)
    fits = (MIX.refit(training, {}, OPTIONS.model_copy(update={"past": past}), 0) for past in (True, False))
    seeing, blind = (r2(test, fit.predict(test)) for fit in fits)
    assert seeing > blind + 20


def test_the_screen_keeps_the_characteristics_that_matter():
    training = make_designs(demeaned=True, width=12)[0]
    assert Window.of(training, 4, with_past=False).columns.tolist() == [0, 1, 2, 3]


def test_it_is_the_same_on_one_thread_and_on_three():
    def fitted(threads):
        with limited_to(threads):
            return MIX.refit(TRAINING, {}, OPTIONS, 0).to_bytes()

    assert fitted(1) == fitted(3)


def test_a_limit_on_rows_keeps_every_month_and_most_of_the_skill():
    options = OPTIONS.model_copy(update={"rows": len(TRAINING) // 2})
    thinned = TRAINING.thinned(options.rows)
    assert len(thinned.state) == len(TRAINING.state)
    assert len(thinned) == pytest.approx(options.rows, rel=0.05)
    whole, half = (r2(TEST, MIX.refit(TRAINING, {}, given, 0).predict(TEST)) for given in (OPTIONS, options))
    assert whole > half > 0.8 * whole


def test_of_characteristics_that_earn_nothing_it_keeps_and_tries_those_that_move_stocks_together():
    training = make_designs(demeaned=True, width=30, noise=1)[0]
    panel, random = training.panel, np.random.default_rng(0)
    risky = np.arange(16, 30)
    moves = random.normal(0, 0.3, (len(training.state), len(risky)))
    moves = np.repeat(moves - moves.mean(axis=0), np.diff(panel.starts), axis=0)
    returns = panel.returns + (moves * panel.characteristics[:, risky]).sum(axis=1)
    window = Window.of(replace(training, panel=panel.with_target(returns)), 22, with_past=False)
    assert set(risky) <= set(window.columns)
    promise = window.promise[: len(window.columns)]
    assert np.median(promise[np.isin(window.columns, risky)]) > 0.7 > 0.2 > np.median(promise[window.columns < 16])
