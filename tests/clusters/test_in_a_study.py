import shutil

import polars as pl
import pytest

from premia import PremiaError, Study
from tests.markets import make_study, rewrite, set_setting

QUICK = {"max_k": 3, "sample": 50, "maps": ["pca"]}


def hide_codes(folder):
    for name, column in (("datashare.csv", "sic2"), ("crsp.csv", "SICCD")):
        stock = pl.col("^(permno|PERMNO)$").cast(int)
        rewrite(folder / name, lambda rows, c=column, s=stock: rows.with_columns(pl.when(s % 5 > 0).then(c)))
    return folder


@pytest.fixture(scope="module")
def study(market, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clustered")
    files = hide_codes(shutil.copytree(market, folder / "market"))
    settings = {"features": {"fill_industries": True}, "fitting": {"industry_dummies": True}}
    study = make_study(
        folder / "study", files, models=["ols"], first_test_year=2016, clusters=QUICK | {"k": 2}, **settings
    )
    study.run(progress=False)
    return study


@pytest.fixture
def copy(study, tmp_path):
    return Study(shutil.copytree(study.folder, tmp_path / "copy"))


def test_the_latest_month_is_clustered_twice(study):
    members, panel = study.table("clusters"), study.table("panel").filter(pl.col("month") == pl.col("month").max())
    by_traits, by_shap = members.filter(space="characteristics"), members.filter(space="shap")
    assert by_traits["stock"].equals(panel["stock"])
    assert len(by_shap) == 50 < len(panel)
    forecasts = members.join(study.table("forecasts").filter(model="ols"), ["stock", "month"])
    assert (forecasts["forecast"] == forecasts["forecast_right"]).sum() == len(members)
    assert study.table("cluster_summary")["stocks"].sum() == len(members)
    assert study.table("cluster_maps").join(members, ["space", "stock"]).height == 100


def test_profiles_are_mean_ranks_and_mean_contributions(study):
    profiles, members = study.table("cluster_profiles"), study.table("clusters").filter(space="characteristics")
    rows = members.join(study.table("panel"), ["stock", "month"]).filter(cluster=1)
    mean_size = profiles.filter(space="characteristics", cluster=1, variable="mvel1")["mean"].item()
    assert mean_size == pytest.approx(rows["mvel1"].mean(), abs=1e-6)
    explained = profiles.filter(space="shap").group_by("cluster").agg(pl.col("mean").sum()).sort("cluster")["mean"]
    forecasts = study.table("cluster_summary").filter(space="shap")["forecast"]
    assert explained.diff()[1] == pytest.approx(forecasts.diff()[1], abs=1e-6)


def test_nothing_made_from_industries_is_compared_with_them(study):
    last = study.table("panel").filter(pl.col("month") == pl.col("month").max())
    assert last["industry_filled"].any()
    compared = study.table("cluster_industries").filter(space="characteristics")["stocks"].sum()
    assert compared == (~last["industry_filled"]).sum()
    assert "indmom" not in study.table("cluster_profiles").filter(space="characteristics")["variable"]


def test_the_report_shows_both_and_the_filling(study):
    page = study.report_path.read_text()
    for text in ("By their characteristics", "SHAP values in ols", "adjusted Rand", "vote was right"):
        assert text in page


def test_the_audit_passes_with_filled_codes(study):
    audit = study.audit(["2016-03"], progress=False)
    assert audit.passed
    assert audit.table.filter(part="weights and industries")["later_moved"].item()


def test_new_settings_refit_nothing_and_the_constant_alone_still_gets_clusters(copy):
    fits = copy.table("fits").filter(model="mean")
    set_setting(copy, '"mean", "ols"', '"mean"')
    set_setting(copy, "\nk = 2", "\nk = 1")
    set_setting(copy, "# month =", 'month = "2016-02"')
    copy.run(progress=False)
    assert copy.table("fits").equals(fits)
    members = copy.table("clusters").select("space", pl.col("month").dt.month(), "cluster")
    assert members.unique().rows() == [("characteristics", 2, 1)]
    assert "no clusters of SHAP vectors" in copy.report_path.read_text()


def test_a_month_outside_the_test_years_says_so(copy):
    set_setting(copy, "# month =", 'month = "1990-02"')
    copy.run(progress=False)
    with pytest.raises(PremiaError, match="1990-02, which is not among the test months"):
        copy.table("clusters")
