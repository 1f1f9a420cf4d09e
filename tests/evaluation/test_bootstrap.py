import numpy as np
import pytest

from premia_evaluation import evaluate
from premia_evaluation.r2 import r2_interval, resampled_months
from tests.evaluation.frames import MODELS, market


def test_resamples_are_blocks_of_neighbouring_months_that_reach_every_month_equally():
    draws = resampled_months(125)
    assert (np.diff(draws.reshape(-1, 5)) % 125 == 1).all()
    assert np.bincount(draws.ravel()) == pytest.approx(len(draws), rel=0.1)


def test_the_interval_has_the_width_that_theory_gives_for_independent_months():
    errors = np.random.default_rng(0).normal(0.99, 0.05, 1000)
    low, high = r2_interval(errors, np.ones(1000))
    assert (low + high) / 2 == pytest.approx(100 * (1 - errors.mean()), abs=0.03)
    assert high - low == pytest.approx(2 * 1.96 * 100 * 0.05 / np.sqrt(1000), rel=0.12)


def test_persistent_months_widen_the_interval():
    random = np.random.default_rng(0)
    errors = np.repeat(random.normal(0.99, 0.05, 30), 12)
    widths = [np.ptp(r2_interval(series, np.ones(360))) for series in (errors, random.permutation(errors))]
    assert widths[0] > 1.8 * widths[1]


def test_intervals_tell_signal_from_noise_and_ignore_the_other_models():
    scored = market(120)
    constant, good, noise = evaluate(scored, MODELS, False)["r2_over_mean"].to_dicts()
    assert constant == {"model": "mean", "r2": 0, "low": 0, "high": 0}
    assert 0 < good["low"] < good["r2"] < good["high"]
    assert noise["low"] < noise["r2"] < noise["high"] < 0
    assert evaluate(scored, ["noise", "mean"], False)["r2_over_mean"].row(0, named=True) == noise


def test_under_a_year_there_is_no_interval():
    table = evaluate(market(11), MODELS, False)["r2_over_mean"]
    assert table.null_count().row(0) == (0, 0, 3, 3)
