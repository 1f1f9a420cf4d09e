import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.manifold import trustworthiness

from premia_clusters import Rows, find_clusters
from premia_clusters.describing import adjusted_rand
from premia_clusters.gap import first_sufficient_k
from premia_clusters.maps import draw_map, principal_plane
from premia_schemas.cluster_settings import Grouping
from premia_schemas.errors import InputError


def clustered(points, labels=None, **options):
    points = np.asarray(points, float)
    names = pl.Series([f"r{row}" for row in range(len(points))])
    labels = pl.Series([None] * len(points) if labels is None else labels, dtype=pl.Int64)
    rows = Rows(points, [f"v{place}" for place in range(points.shape[1])], names, labels)
    return find_clusters(rows, Grouping(**{"maps": (), "max_k": 7} | options), seed=0)


@pytest.mark.parametrize(("k", "columns"), [(2, 1), (3, 2), (4, 10), (6, 30)])
def test_the_gap_statistic_finds_planted_blobs(k, columns):
    points, planted = make_blobs(240, columns, centers=k, cluster_std=0.3, random_state=1)
    record = clustered(points, planted).record
    assert (record.k, record.chosen_by, record.adjusted_rand) == (k, "gap", 1)


@pytest.mark.parametrize("columns", [1, 2, 10, 30])
def test_uniform_noise_is_one_cluster(columns):
    found = clustered(np.random.default_rng(columns).random((300, columns)), max_k=3)
    assert (found.record.k, found.record.explained) == (1, pytest.approx(0))


def test_correlation_does_not_pass_for_clusters():
    random = np.random.default_rng(0)
    assert clustered(random.normal(size=(300, 1)) + random.normal(0, 0.3, (300, 6)), max_k=3).record.k == 1


def test_the_rule_takes_the_first_sufficient_k_and_not_the_largest_gap():
    curve = pl.DataFrame({"k": [1, 2, 3, 4], "gap": [0.1, 0.5, 0.55, 0.9], "s": [0.5, 0.01, 0.06, 0.01]})
    assert first_sufficient_k(curve) == 2
    assert first_sufficient_k(curve.with_columns(s=0.01)) is None


def test_a_level_first_step_does_not_hide_far_tighter_clusters():
    assert first_sufficient_k(pl.DataFrame({"k": [1, 2, 3, 4], "gap": [0.1, 0.1, 3.0, 2.9], "s": 0.02})) == 3


def test_a_gap_that_still_rises_is_flagged():
    record = clustered(make_blobs(200, 10, centers=6, random_state=1)[0], k_limit=3).record
    assert (record.k, record.chosen_by) == (3, "limit")


@pytest.mark.parametrize(("planted", "columns", "max_k"), [(6, 10, 3), (35, 10, 10)])
def test_the_search_goes_on_while_the_gap_rises(planted, columns, max_k):
    record = clustered(make_blobs(10 * planted, columns, centers=planted, random_state=1)[0], max_k=max_k).record
    assert (record.k, record.chosen_by) == (planted, "gap")


def test_two_kinds_of_identical_rows_are_two_clusters():
    record = clustered([[0], [1]] * 20).record
    assert (record.k, record.chosen_by) == (2, "gap")


def test_a_case_worked_by_hand():
    tables = clustered([[20, 1], [0, 1], [1, 1], [5, 1], [22, 1]], [7, 3, 3, 7, None], k=2).tables
    assert tables["members"]["cluster"].to_list() == [2, 1, 1, 1, 2]
    assert tables["members"]["distance"].to_list() == pytest.approx([1, 2, 1, 3, 1])
    assert tables["summary"].rows() == [(1, 3, pytest.approx(0.6), "r2, r1, r3", 3, 2 / 3), (2, 2, 0.4, "r0, r4", 7, 1)]
    assert tables["cross"].rows() == [(1, 3, 2), (1, 7, 1), (2, 7, 1)]
    assert tables["gap"]["log_w"].to_list() == pytest.approx(np.log([449.2, 16]))
    assert tables["profiles"]["mean"].to_list() == [2, 1, 21, 1]
    assert tables["profiles"]["standing"].to_list() == pytest.approx(np.array([-7.6, 0, 11.4, 0]) / np.sqrt(44.92))


def test_adjusted_rand_by_hand_leaves_out_the_unlabelled():
    members = pl.DataFrame({"cluster": [1, 1, 1, 2, 2, 2, 1], "label": [*"aabbcc", None]})
    assert adjusted_rand(members) == pytest.approx((2 - 1.2) / (4.5 - 1.2))
    assert adjusted_rand(members.with_columns(label=pl.lit("a"))) is None


def test_starting_from_a_sample_matches_k_means_on_every_row():
    points, _ = make_blobs(3000, 5, centers=4, cluster_std=2, random_state=1)
    found = clustered(points, sample=100, k=4, max_k=2, maps=["pca"])
    plain = KMeans(4, n_init=10, random_state=0).fit(points)
    assert (found.tables["members"]["distance"] ** 2).sum() == pytest.approx(plain.inertia_, rel=1e-4)
    assert (found.record.rows, found.record.sample, len(found.tables["maps"])) == (3000, 100, 100)


@settings(max_examples=15)
@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 1)), min_size=4, max_size=14).filter(
        lambda rows: len(set(rows)) > 1
    )
)
def test_repeated_rows_share_a_cluster_and_the_largest_comes_first(rows):
    tables = clustered(rows, max_k=4).tables
    assert len(set(zip(rows, tables["members"]["cluster"], strict=True))) == len(set(rows))
    assert tables["summary"]["rows"].is_sorted(descending=True)
    assert tables["gap"]["gap"].is_finite().all()


@pytest.mark.parametrize(
    ("points", "k", "cause"),
    [([[1], [2], [3]], None, "4 rows or more"), ([[1]] * 9, None, "all the same"), ([[1], [2]] * 5, 3, "only 2")],
)
def test_what_cannot_be_clustered_is_refused(points, k, cause):
    with pytest.raises(InputError, match=cause):
        clustered(points, k=k)


def test_the_principal_plane_equals_scikit_learn():
    points, _ = make_blobs(80, 6, random_state=0)
    plane, share = principal_plane(points)
    outside = PCA(2).fit(points)
    assert plane == pytest.approx(outside.transform(points))
    assert share == pytest.approx(outside.explained_variance_ratio_.sum())


def test_t_sne_keeps_neighbours_that_pca_loses():
    points, _ = make_blobs(120, 20, centers=20, cluster_std=3, random_state=0)
    pca, tsne = (trustworthiness(points, draw_map(name, points, 0)) for name in ("pca", "tsne"))
    assert tsne > 0.99 > pca
