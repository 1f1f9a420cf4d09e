"""The histogram grower and its bins, against the dense design, scikit-learn and XGBoost."""

from dataclasses import replace

import numpy as np
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeRegressor

from premia_models.losses.huber import huber_influence
from premia_models.trees.binned_boosting import BinnedBoosting
from premia_models.trees.bins import BINS, Bins, bin_design
from premia_models.trees.growing import EVERY_CUT, add_trees, as_trees, grow_tree, room_for_places
from premia_models.trees.histograms import histograms, sample_of
from tests.models.designs import dense, make_designs


def changed(design, **fields):
    return replace(design, panel=replace(design.panel, **fields))


def skewed(design):
    """As `minmax` leaves them: most values near −1, and a third missing and so tied."""
    values = design.panel.characteristics
    return changed(design, characteristics=np.where(values[:, ::-1] < -0.33, np.float32(-0.9), 2 * values**12 - 1))


def weighted(design):
    return changed(design, weights=(w := np.random.default_rng(0).lognormal(0, 1, len(design))) / w.mean())


PLAIN, VALIDATION, _ = make_designs(months=16, industries=4)
DESIGNS = {
    "plain": PLAIN,
    "skewed": skewed(PLAIN),
    "weighted": weighted(PLAIN),
    "wide": make_designs(months=12, width=14, industries=70)[0],
    "no macro": make_designs(months=12, macro=0)[0],
    "few stocks": make_designs(stocks=20, industries=3)[0],
}


def expanded(bins):
    """Rows × inputs, by the definition of `Bins`."""
    periods = np.repeat(np.arange(len(bins.table)), np.diff(bins.starts))
    return bins.table[periods[:, None], np.arange(len(bins.column)), bins.by_row[:, bins.column]]


def searched(design, bins):
    return np.transpose([edges.searchsorted(z, "right") for edges, z in zip(bins.edges, dense(design).T, strict=True)])


def one_period(codes):
    width = codes.shape[1]
    table, edges = np.tile(np.arange(BINS, dtype="u1"), (1, width, 1)), np.tile(np.arange(1, BINS), (width, 1))
    places, starts = np.arange(width), np.array([0, len(codes)])
    return Bins(places, edges.astype("f"), places, table, starts, codes.T.copy(), codes.copy())


def grown(bins, errors, weights, depth, inputs, cuts=EVERY_CUT, least_leaf=1.0, penalty=0.0):
    sample = sample_of(errors, weights, 0.0)
    root = histograms(bins, sample, inputs[0])
    return grow_tree(bins, sample, root, depth, inputs, cuts, least_leaf, penalty)


def leaves(bins, tree, depth):
    sums, heap = np.zeros(len(bins.by_row)), (part[None] for part in tree[:3])
    add_trees(bins, 0, len(sums), *heap, sums, room_for_places(depth))
    return sums


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_bins_with_a_column_each_equal_a_search_of_the_dense_design(design):
    bins = bin_design(design, np.random.default_rng(0), factored_from=10**6)
    np.testing.assert_array_equal(expanded(bins), searched(design, bins))
    np.testing.assert_array_equal(bins.by_column[:, : len(design)], bins.by_row.T)


@pytest.mark.parametrize("name", ["plain", "skewed", "wide"])
def test_with_shared_columns_a_threshold_misplaces_only_part_of_one_bin_a_month(name):
    design = DESIGNS[name]
    bins, width = bin_design(design, np.random.default_rng(0), factored_from=1), design.panel.width
    ours, exact, months = expanded(bins), searched(design, bins), design.panel.months_of(np.arange(len(design)))
    assert bins.by_row.shape[1] <= width + 2
    for inputs in (slice(width), slice(design.interactions, None)):
        np.testing.assert_array_equal(ours[:, inputs], exact[:, inputs])
    for k in range(width, design.interactions):
        for cut in (0, 20, 31, 62):
            wrong = (ours[:, k] > cut) != (exact[:, k] > cut)
            assert len({*zip(months[wrong], bins.by_row[wrong, k % width], strict=True)}) == len({*months[wrong]})
            assert wrong.mean() < 1.5 / BINS


@given(
    st.integers(0, 999), st.integers(1, 4), st.sampled_from([1, 2, 3, 5, 13]), st.booleans(), st.sampled_from([1, 9])
)
def test_a_tree_equals_scikit_learns_on_the_same_bins_and_weights(seed, depth, width, shared, least_leaf):
    random = np.random.default_rng(seed)
    codes, target = random.integers(BINS, size=(400, width), dtype="u1"), random.normal(size=400)
    weights, bins = random.poisson(1, 400).astype("u4"), one_period(codes)
    inputs = np.array([random.permutation(width) for _ in range(1 if shared else 2**depth - 1)])
    tree = grown(bins, target, weights, depth, inputs, least_leaf=float(least_leaf))
    outside = DecisionTreeRegressor(max_depth=depth, min_weight_fraction_leaf=(least_leaf - 0.5) / weights.sum())
    drawn = weights > 0
    outside.fit(codes[drawn], target[drawn], sample_weight=weights[drawn])
    np.testing.assert_allclose(leaves(bins, tree, depth)[drawn], outside.predict(codes[drawn]), atol=1e-9)
    assert tree.cover[2**depth - 1 :].sum() == weights.sum()


def test_with_a_penalty_a_node_takes_the_best_of_its_own_cuts():
    random = np.random.default_rng(0)
    codes, target = random.integers(BINS, size=(900, 4), dtype="u1"), random.normal(size=900)
    inputs, cuts = np.array([[3, 0, 2]]), random.integers(BINS - 1, size=(7, 3, 2))
    tree = grown(one_period(codes), target, np.ones(900, "u4"), 3, inputs, cuts, penalty=50.0)
    reaching = [np.ones(900, bool)]
    for node in range(7):
        here = reaching[node]
        sides = {(k, cut): codes[:, k] > cut for k, own in zip(inputs[0], cuts[node], strict=True) for cut in own}
        children = {split: [here & ~right, here & right] for split, right in sides.items()}
        gains = {
            split: sum(target[rows].sum() ** 2 / (rows.sum() + 50) for rows in both)
            for split, both in children.items()
            if all(rows.any() for rows in both)
        }
        assert (tree.split[node], tree.cut[node]) == max(gains, key=gains.get)
        reaching += children[max(gains, key=gains.get)]
    np.testing.assert_allclose(tree.value, [target[rows].sum() / (rows.sum() + 50) for rows in reaching], atol=1e-9)


@pytest.mark.parametrize(("name", "depth", "drawn"), [("plain", 8, 3), ("skewed", 4, 6), ("wide", 4, 60)])
def test_a_tree_on_shared_columns_is_the_tree_on_their_expansion(name, depth, drawn):
    design, random = DESIGNS[name], np.random.default_rng(0)
    bins, weights = bin_design(design, random, factored_from=1), random.poisson(1, len(design)).astype("u4")
    inputs, plain = random.random((2**depth - 1, design.predictors)).argsort()[:, :drawn].copy(), expanded(bins)
    ours, twin = (grown(given, design.target, weights, depth, inputs) for given in (bins, one_period(plain)))
    np.testing.assert_equal(ours, twin)
    nodes = np.zeros(len(design), int)
    for _ in range(depth):
        nodes = 2 * nodes + 1 + (plain[np.arange(len(design)), ours.split[nodes]] > ours.cut[nodes])
    np.testing.assert_array_equal(leaves(bins, ours, depth), ours.value[nodes])
    assert np.mean(as_trees(bins, [ours]).predict(design) == ours.value[nodes]) > 1 - depth / BINS


@pytest.mark.parametrize("huber", [False, True])
@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_boosting_equals_xgboost_on_the_same_bins(design, huber):
    design = changed(design, returns=np.append([0.9, -0.7, 0.8], design.panel.returns[3:]))
    influence = huber_influence(design) if huber else np.asarray
    boosting = BinnedBoosting(design, 0, influence if huber else None)
    ours, codes = boosting.grown({"depth": 3, "eta": 0.3, "min_child_weight": 4}, 6), expanded(boosting._bins)
    matrix, weights = xgboost.DMatrix(codes), design.panel.weighted(np.ones(len(design)))
    settings = {"max_depth": 3, "eta": 0.3, "min_child_weight": 4, "lambda": 0, "base_score": design.target_mean}
    outside = xgboost.train(
        settings | {"nthread": 1}, matrix, 6, obj=lambda made, _: (weights * influence(made - design.target), weights)
    )
    # Each predictor at the lower edge of its bin.
    z = np.pad(boosting._bins.edges, ((0, 0), (1, 0)), constant_values=-np.inf)[np.arange(design.predictors), codes]
    nodes, trees = np.zeros((len(z), 6), int), np.arange(6)
    for _ in range(3):
        nodes = 2 * nodes + 1 + (np.take_along_axis(z, ours.feature[trees, nodes], 1) >= ours.threshold[trees, nodes])
    np.testing.assert_allclose(ours.value[trees, nodes].sum(axis=1), outside.predict(matrix), atol=2e-6)
    assert ours.cover[:, 0] == pytest.approx(len(design), rel=1e-5)


@pytest.mark.parametrize("design", [PLAIN, DESIGNS["weighted"]], ids=["plain", "weighted"])
def test_after_the_first_tree_the_largest_leaf_is_not_counted_again(design, monkeypatch):
    counted = []

    def counting(bins, sample, inputs):
        counted.append(len(sample.rows))
        return histograms(bins, sample, inputs)

    monkeypatch.setattr("premia_models.trees.binned_boosting.histograms", counting)
    BinnedBoosting(design, 0, huber_influence(design)).grown({"depth": 1, "eta": 0.05}, 30)
    assert counted[0] == len(design) > 2 * np.mean(counted[1:])


def test_each_rounds_error_is_that_of_the_trees_as_they_are_stored():
    boosting = BinnedBoosting(PLAIN, seed=0)
    for checkpoint in list(boosting.rounds({"depth": 2, "eta": 0.2}, 5, VALIDATION)):
        forecasts = boosting.tuned(checkpoint).forecaster.predict(VALIDATION)
        assert checkpoint.error == pytest.approx(VALIDATION.mean_squared_error(forecasts), rel=1e-12)


def test_equal_returns_and_equal_characteristics_give_a_constant():
    for fields in ({"returns": np.full(len(PLAIN), 0.01)}, {"characteristics": 0 * PLAIN.panel.characteristics}):
        design = replace(changed(PLAIN, **fields), industries=())
        forecasts = BinnedBoosting(design, seed=0).grown({"depth": 2, "eta": 0.5}, 3).predict(design)
        np.testing.assert_allclose(forecasts, design.target_mean, atol=1e-12)
