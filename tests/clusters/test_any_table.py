import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

from premia import PremiaError, cluster

QUICK = {"maps": ["pca"], "max_k": 4, "progress": False}


def shipped(name):
    return pl.DataFrame(getattr(datasets, f"load_{name}")(as_frame=True).frame)


@pytest.fixture(scope="module")
def wine():
    return shipped("wine")


def test_the_command_finds_wines_three_cultivars_and_fills_the_hidden_ones(wine, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hidden = pl.Series(np.arange(len(wine)) % 6 == 0)
    names = pl.Series([f"=</script>{row}" for row in range(len(wine))])
    wine.with_columns(pl.when(~hidden).then("target"), name=names).write_csv("wine.csv", separator=";")
    status, printed, _ = cli("cluster", "wine.csv", "--label", "Target", "--maps", "pca,t-SNE", "--max-k", 5)
    rows, page = pl.read_csv("wine-clusters.csv"), (tmp_path / "wine-clusters.html").read_text()
    assert status == 0
    assert "finds 3 clusters" in printed
    assert "filled target in 30 rows" in page
    assert adjusted_rand_score(wine["target"], rows["cluster"]) > 0.85
    assert (rows["target_filled"] == hidden).all()
    assert (rows["target"] == wine["target"]).filter(~hidden).all()
    assert (rows["target"] == wine["target"]).filter(hidden).mean() >= 0.9
    assert rows["tsne_x"].count() == len(wine)
    assert rows["name"][0] == "'=</script>0"
    assert "</script>0" not in page


@pytest.mark.parametrize("name", ["iris", "breast_cancer", "digits"])
def test_real_tables(name):
    found = cluster(shipped(name), "target", sample=500, **QUICK)
    assert found.k > 1
    assert found.fill_accuracy > 0.92
    assert found.rows["cluster"].count() == len(shipped(name))


def test_text_is_left_out_unless_named_and_gaps_are_counted(wine):
    messy = wine.drop("target").with_columns(
        pl.when(pl.int_range(pl.len()) % 9 > 0).then("ash"), region=pl.Series(["north", "south"] * 89)
    )
    found = cluster(messy, **QUICK)
    assert "Text, and left out: region." in found.notes
    assert any(note.startswith("Missing cells (20)") for note in found.notes)
    named = cluster(messy, columns=["region", "hue"], **QUICK)
    assert set(named.profiles["variable"]) == {"hue", "region = north", "region = south"}


@pytest.mark.parametrize(
    ("labels", "said"),
    [(["a", None] * 89, "has the same sic"), ([None] * 178, "sic is empty"), (range(178), "its own sic")],
)
def test_a_label_that_names_no_groups_is_not_filled(wine, labels, said, tmp_path):
    found = cluster(wine.with_columns(sic=pl.Series(labels)), "sic", **QUICK)
    found.write_page(tmp_path / "page.html")
    assert said in (tmp_path / "page.html").read_text()
    assert found.fill_accuracy is None
    assert not found.rows["sic_filled"].any()


def test_a_firms_other_years_do_not_flatter_the_accuracy():
    random, firm = np.random.default_rng(0), np.repeat(np.arange(40), 8)
    table = pl.DataFrame(random.normal(size=(40, 3))[firm]).with_columns(sic=random.integers(4, size=40)[firm])
    assert cluster(table, "sic", **QUICK).fill_accuracy > 0.9
    assert cluster(table.with_columns(permno=firm), "sic", **QUICK).fill_accuracy < 0.5
    assert cluster(table.with_columns(cik=firm, filing_id=np.arange(320)), "sic", **QUICK).fill_accuracy < 0.5
    assert cluster(table.with_columns(Filer=firm), "sic", id="filer", **QUICK).fill_accuracy < 0.5


def test_ranks_ignore_an_outlier(wine):
    spoiled = wine.with_columns(pl.col("proline").replace(wine["proline"].max(), 1e12))
    before, after = (cluster(table, "target", scale="rank", **QUICK).rows for table in (wine, spoiled))
    assert before.equals(after)


def test_one_cluster_reads_well_and_the_users_columns_keep_their_names(tmp_path):
    table = pl.DataFrame(np.random.default_rng(0).random((200, 4))).with_columns(cluster=np.arange(200) % 3)
    found = cluster(table, "cluster", **QUICK)
    found.write_page(tmp_path / "page.html")
    assert "form one cloud" in found.findings[0]
    assert "Profiles by cluster" not in (tmp_path / "page.html").read_text()
    assert (found.rows["cluster"].n_unique(), found.rows["premia_cluster"].n_unique()) == (3, 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"label": "sic"}, "no column sic"), ({"maps": ["mds"]}, "maps cannot be 'mds'"), ({"k": 0}, "k cannot be 0")],
)
def test_bad_options_are_named(wine, options, cause):
    with pytest.raises(PremiaError, match=cause):
        cluster(wine, **QUICK | options)


def test_a_value_too_large_to_square_is_located():
    with pytest.raises(PremiaError, match="column a, row 3"):
        cluster({"a": [1.5, 2.5, 1e300, 0.5]}, **QUICK)


def test_the_table_is_never_overwritten(wine, cli, tmp_path):
    wine.write_csv(path := tmp_path / "wine.csv")
    status, _, error = cli("cluster", path, "--out", path)
    assert (status, "the table itself" in error) == (1, True)
    assert pl.read_csv(path).equals(wine)


def test_umap_keeps_two_blobs_apart():
    script = (
        "import numpy as np; from premia_clusters.maps import draw_map\n"
        "points = np.random.default_rng(0).normal(size=(32, 3)) + 20 * (np.arange(32) % 2)[:, None]\n"
        "plane = draw_map('umap', points, 0)\n"
        "apart = np.linalg.norm(plane[:, None] - plane, axis=2)\n"
        "assert max(apart[::2, ::2].max(), apart[1::2, 1::2].max()) < apart[::2, 1::2].min()"
    )
    # Interpreted, these few points take seconds; compiling UMAP takes a minute.
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True)


def test_only_a_named_file_or_premias_own_is_replaced(wine, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wine.write_csv("wine.csv")
    command = ("cluster", "wine.csv", "--k", 3, "--maps", "none")
    assert cli(*command)[0] == cli(*command)[0] == 0
    for mine, options in (("x.html", ["--out", "x.csv"]), ("wine-clusters.csv", [])):
        (tmp_path / mine).write_text("mine")
        status, _, errors = cli(*command, *options)
        assert status and "premia did not write" in " ".join(errors.split())
        assert (tmp_path / mine).read_text() == "mine"
    assert cli(*command, "--out", "wine-clusters.csv")[0] == 0
