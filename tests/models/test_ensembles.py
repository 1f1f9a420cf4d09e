from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from premia_models.ensembles import average_weights, majority, overrule, rank_average, stack_classifiers
from premia_models.ensembles.ranks import in_order_of, ranks
from premia_models.ensembles.votes import above_median, hits
from premia_models.registry import COMBINERS
from premia_schemas.errors import SettingsError
from tests.models.designs import make_panel

ROWS = make_panel(0)
QUICK = settings(max_examples=30, derandomize=True, deadline=None, database=None)
TIED_SCORES = st.lists(st.tuples(*[st.integers(-4, 4)] * 3), min_size=2, max_size=25).map(
    lambda rows: dict(zip("abc", np.array(rows, float).T, strict=True))
)
VOTES = {
    "best": np.array([1.0, 1, 1, -1, 0, 1]),
    "b": np.array([1.0, -1, -1, 1, -1, 0]),
    "c": np.array([1.0, -1, -1, 1, -1, 0]),
    "d": np.array([-1.0, 1, -1, 1, 1, -1]),
}


def noisy_members(rows=ROWS):
    random = np.random.default_rng(0)
    noisy = {name: 0.1 * rows.returns + random.normal(0, 0.03, len(rows.returns)) for name in "abc"}
    return noisy | {"mean": np.full(len(rows.returns), 0.01)}


def learn(name, forecasts, **options):
    return COMBINERS[name].learn(list(forecasts), forecasts, ROWS, COMBINERS[name].options(**options))


def test_the_users_weights_are_scaled_to_sum_to_one():
    assert average_weights("abc", {"a": 3, "c": 1, "b": 0}) == {"a": 0.75, "c": 0.25}


@pytest.mark.parametrize("weights", [{"z": 1}, {"a": 0}, {"a": 2, "b": -1}, {"a": np.inf}, {"a": np.nan}])
def test_unusable_weights_are_refused(weights):
    with pytest.raises(SettingsError):
        average_weights("ab", weights)


@QUICK
@given(TIED_SCORES)
def test_ranks_equal_scipys_within_each_month(scores):
    values, cut = scores["a"], len(scores["a"]) // 2
    expected = [(rankdata(month) - 0.5) / len(month) for month in (values[:cut], values[cut:])]
    np.testing.assert_allclose(ranks(values, np.array([0, cut, len(values)])), np.concatenate(expected))


@QUICK
@given(TIED_SCORES, st.floats(0.01, 100))
def test_rank_averaging_is_unchanged_when_a_member_is_rescaled(scores, scale):
    np.testing.assert_array_equal(rank_average(scores | {"b": scale * np.exp(scores["b"]) - 3}), rank_average(scores))


@QUICK
@given(TIED_SCORES)
def test_dealing_values_out_again_keeps_their_mean_and_follows_the_scores(scores):
    dealt = in_order_of(scores["a"], scores["b"], np.array([0, len(scores["a"])]))
    assert dealt.mean() == pytest.approx(scores["b"].mean())
    assert (np.subtract.outer(dealt, dealt)[np.greater_equal.outer(scores["a"], scores["a"])] >= -1e-12).all()


def test_values_are_dealt_out_as_worked_by_hand():
    dealt = in_order_of(np.array([5.0, 1, 5, 9, 2]), np.array([10.0, 40, 20, 1, 7]), np.array([0, 3, 5]))
    assert dealt.tolist() == [30, 10, 30, 7, 1]


def test_votes_match_cases_worked_by_hand():
    assert majority(VOTES, "best").tolist() == [1, 1, -1, 1, -1, 1]
    assert majority(VOTES, "b").tolist() == [1, -1, -1, 1, -1, 0]
    assert overrule(VOTES, "best", 1).tolist() == [1, 1, -1, 1, -1, 1]
    assert overrule(VOTES, "best", 2 / 3).tolist() == [1, -1, -1, 1, -1, 1]
    assert overrule(VOTES, "best", 0.3).tolist() == [-1, -1, -1, 1, -1, -1]
    assert overrule({"best": VOTES["best"]}, "best", 0.5).tolist() == VOTES["best"].tolist()


def test_the_median_stock_and_a_flat_forecast_abstain_and_score_a_half():
    votes = above_median(np.array([3.0, 1, 2, 7, 7]), np.array([0, 3, 5]))
    assert votes.tolist() == [1, -1, 0, 0, 0]
    assert hits(votes, np.array([1.0, 1, -1, 1, -1])).tolist() == [1, 0, 0.5, 0.5, 0.5]


def test_a_votes_forecast_holds_the_verdict_and_nothing_finer():
    forecasts = noisy_members()
    rule, month = learn("vote", forecasts), slice(*ROWS.starts[:2])
    forecast = COMBINERS["vote"].apply(rule, forecasts, ROWS)[month]
    verdict = majority({name: above_median(forecasts[name], ROWS.starts) for name in "abc"}, rule["best"])[month]
    assert (np.sign(np.subtract.outer(forecast, forecast)) == np.sign(np.subtract.outer(verdict, verdict))).all()


@pytest.mark.parametrize("features", [False, True])
def test_the_stack_equals_scikit_learns_ridge_around_equal_weights(features):
    forecasts = noisy_members()
    rule = learn("stack", forecasts, features=features)
    views = np.column_stack([forecasts[name] - forecasts["mean"] for name in "abc"])
    relative = np.concatenate([month - month.mean() for month in np.split(ROWS.returns, ROWS.starts[1:-1])])
    characteristics = ROWS.characteristics.astype(float)
    columns = [views * np.sqrt(3) / np.linalg.norm(views), characteristics / np.linalg.norm(characteristics, axis=0)]
    columns = np.hstack(columns[: 1 + features])
    ridge = Ridge(rule["penalty"], fit_intercept=False).fit(columns, relative - views.mean(axis=1))
    expected = forecasts["mean"] + views.mean(axis=1) + ridge.predict(columns)
    np.testing.assert_allclose(COMBINERS["stack"].apply(rule, forecasts, ROWS), expected, atol=1e-9)


def test_the_stack_drops_a_member_that_is_noise():
    forecasts = noisy_members() | {"c": np.random.default_rng(1).normal(0, 0.2, len(ROWS.returns))}
    assert abs(learn("stack", forecasts)["weights"]["c"]) < 0.05


@pytest.mark.parametrize("flat", ["c", "abc"])
def test_the_stack_does_not_magnify_members_that_are_nearly_flat(flat):
    forecasts = noisy_members()
    forecasts |= {name: forecasts["mean"] + 1e-4 * forecasts[name] for name in flat}
    assert abs(learn("stack", forecasts)["weights"]["c"]) < 1


def test_stacked_classifiers_equal_scikit_learns_pipeline():
    scores, labels = noisy_members(), (ROWS.returns > 0).astype(float)
    columns = np.column_stack(list(scores.values()))
    expected = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10)).fit(columns, labels)
    np.testing.assert_allclose(
        stack_classifiers(scores, labels)(scores), expected.predict_proba(columns)[:, 1], atol=1e-3
    )


@pytest.mark.parametrize("members", [("mean",), ("a", "mean"), ("a", "b", "c", "mean")])
@pytest.mark.parametrize("name", COMBINERS)
def test_every_combiner_forecasts_without_the_rows_returns(name, members):
    forecasts = {member: noisy_members()[member] for member in members}
    rule, blind = learn(name, forecasts), replace(ROWS, returns=np.full_like(ROWS.returns, np.nan))
    combined = COMBINERS[name].apply(rule, forecasts, blind)
    assert np.isfinite(combined).all()
    np.testing.assert_array_equal(combined, COMBINERS[name].apply(rule, forecasts, ROWS))
    assert members != ("mean",) or (combined == 0.01).all()
