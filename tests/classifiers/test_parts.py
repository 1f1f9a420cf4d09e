"""The solver, the AUC and the folds, each against an outside answer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import LinearSVC

from premia_models.classifiers.folds import LabelledRows
from premia_models.classifiers.linear import LOGISTIC, SQUARED_HINGE
from premia_models.classifiers.newton import coefficient_path
from premia_models.classifiers.roc import auc, caught
from premia_models.classifiers.students import distilled, stack_with_predictors

ROWS = 400
RANDOM = np.random.default_rng(0)
PREDICTORS = (RANDOM.normal(size=(ROWS, 6)) + RANDOM.normal(size=(ROWS, 1))).astype(np.float32)
LABELS = (PREDICTORS[:, 0] - PREDICTORS[:, 1] + RANDOM.logistic(size=ROWS) > 2).astype(float)


@pytest.mark.parametrize(("l1", "l2"), [(0, 0.01), (0.02, 0), (0.02, 0.02)])
def test_the_logits_equal_scikit_learns(l1, l2):
    (ours,) = coefficient_path(PREDICTORS, LABELS, LOGISTIC, [(l1, l2)])
    options = {"C": 1 / (ROWS * (l1 + l2)), "l1_ratio": l1 / (l1 + l2), "tol": 1e-9, "max_iter": 10_000}
    theirs = LogisticRegression(solver="saga", **options).fit(PREDICTORS.astype(float), LABELS)
    np.testing.assert_allclose(ours, [*theirs.intercept_, *theirs.coef_[0]], atol=1e-4)
    assert (ours[1:] == 0).tolist() == (theirs.coef_[0] == 0).tolist()


def test_the_svc_equals_scikit_learns():
    (ours,) = coefficient_path(PREDICTORS, LABELS, SQUARED_HINGE, [(0, 0.01)])
    # Scaled up, liblinear's constant is all but free of the penalty, as ours is.
    svc = LinearSVC(C=1 / (ROWS * 0.01), class_weight="balanced", dual=False, tol=1e-10, intercept_scaling=100)
    svc.fit(PREDICTORS, LABELS)
    np.testing.assert_allclose(ours, [*svc.intercept_, *svc.coef_[0]], atol=1e-3)


@pytest.mark.parametrize("loss", [LOGISTIC, SQUARED_HINGE])
def test_twin_columns_and_separable_classes_converge(loss):
    twins, labels = np.repeat(PREDICTORS, 2, axis=1), (PREDICTORS[:, 0] > 0).astype(float)
    for coefficients in coefficient_path(twins, labels, loss, [(1e-4, 0), (0, 1e-6)]):
        assert roc_auc_score(labels, twins @ coefficients[1:]) == 1


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), max_size=30))
def test_auc_equals_scikit_learns_with_ties(rows):
    labels, scores = np.array([(True, 2), (False, 3), *rows], float).T
    assert auc(labels, scores)[0] == pytest.approx(roc_auc_score(labels, scores))


def test_the_standard_error_is_delongs_over_all_pairs():
    scores = PREDICTORS[:, 0].round(1)
    wins = (1 + np.sign(scores[LABELS == 1, None] - scores[LABELS == 0]).astype(float)) / 2
    variance = sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
    assert auc(LABELS, scores)[1] == pytest.approx(variance**0.5)


def test_copies_of_a_firms_row_do_not_narrow_the_interval():
    once, firms = auc(LABELS, PREDICTORS[:, 0])[1], np.tile(np.arange(len(LABELS)), 9)
    labels, scores = LABELS[firms], PREDICTORS[firms, 0]
    assert auc(labels, scores, firms)[1] == pytest.approx(once, rel=0.02)
    assert auc(labels, scores)[1] == pytest.approx(once / 3, rel=0.02)


def test_events_caught_count_tied_rows_in_part():
    labels = np.array([1.0, 1, 0, 0])
    assert caught(labels, np.array([3.0, 2, 2, 1]), top=0.5) == 0.75
    assert caught(labels, np.zeros(4), top=0.1) == pytest.approx(0.1)


def test_folds_share_the_events_evenly_and_never_part_a_group():
    folds = LabelledRows(LABELS, np.arange(ROWS), None, 0, 0).test_folds(5)
    assert sorted(np.concatenate([fold.held_out for fold in folds])) == list(range(ROWS))
    assert np.ptp([LABELS[fold.held_out].sum() for fold in folds]) <= 1
    sample = LabelledRows(LABELS, np.arange(ROWS) // 7, None, 0, 0)
    for fold in (*sample.test_folds(5), *sample.tuning_folds(np.arange(200))):
        assert set(fold.training // 7).isdisjoint(fold.held_out // 7)


def test_a_walk_forward_trains_on_the_periods_before_the_gap():
    periods = np.arange(ROWS) % 10
    folds = LabelledRows(LABELS, np.arange(ROWS), periods, 1, 0).test_folds(3)
    spans = [(periods[fold.training].max(), sorted(set(periods[fold.held_out]))) for fold in folds]
    assert spans == [(3, [5, 6]), (5, [7, 8]), (7, [9])]


def test_the_student_recovers_its_teachers_probabilities_in_the_far_tail():
    rows, others = np.random.default_rng(0).normal(size=(2, 3000, 4)).astype("f")
    known, new = (-6 + x[:, 0] + 1.5 * (x[:, 1] > 0.5) * (x[:, 2] > 0) for x in (rows, others))
    assert np.sqrt(np.mean(np.square(logit(distilled(known, rows, others)) - new))) < 0.15


def test_the_stack_on_the_data_equals_a_ridge_logit_and_finds_what_the_members_missed():
    random = np.random.default_rng(0)
    score, rows = random.normal(size=4000), random.normal(size=(4000, 2)).astype("f")
    labels = (random.random(4000) < expit(score + rows[:, 0])).astype(float)
    ours = stack_with_predictors({"a": score}, rows, labels, {"a": score}, rows, ridge=5)
    columns = np.column_stack([score / score.std(), 0.1 * rows])
    outside = LogisticRegression(tol=1e-8).fit(columns, labels, np.full(4000, 1 / 5))
    np.testing.assert_allclose(ours, outside.predict_proba(columns)[:, 1], atol=2e-3)
    assert roc_auc_score(labels, ours) > roc_auc_score(labels, score) + 0.04
