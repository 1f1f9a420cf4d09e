"""What is refitted after each kind of change, and that the tables then equal a fresh study's."""

import os
import shutil

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from premia import PartialResultsWarning, Study
from tests.markets import FILES, month_of, rewrite, set_setting

MODELS = ("mean", "pls", "pcr", "rf", "xgb", "nn1", "nn2")
YEARS = (2013, 2014, 2015, 2016)


def refitted(study, **choice):
    """Judged by the fits table, and checked against what the run says of itself."""
    before = study.table("fits") if (study.status()["state"] == "fresh").all() else stale_fits(study)
    summary = study.run(progress=False, **choice)
    new = study.table("fits").join(before, ["model", "test_year", "fitted_at"], "anti")
    assert sorted(summary.fitted) == sorted(new.select("model", "test_year").rows())
    return set(summary.fitted)


def stale_fits(study):
    with pytest.warns(UserWarning, match="Out of date"):
        return study.table("fits")


def fresh_copy(study):
    ignored = shutil.ignore_patterns("store", ".premia", "report.html")
    return Study(shutil.copytree(study.folder, study.folder.with_name("fresh"), ignore=ignored))


def assert_same_tables(study, fresh):
    for name in ("accounting", "panel", "macro", "forecasts", "r2", "dm", "fits"):
        ours, theirs = (one.table(name).drop("fitted_at", "seconds", strict=False) for one in (study, fresh))
        assert_frame_equal(ours, theirs, check_exact=True)


def assert_equals_a_fresh_study(study):
    fresh = fresh_copy(study)
    fresh.run(progress=False)
    assert_same_tables(study, fresh)


def keep_months_before(study, market, end):
    for name in FILES:
        shutil.copy(market / name, study.folder / "inputs")
        rewrite(study.folder / "inputs" / name, lambda rows: rows.filter(month_of(rows) < end))


def halve(study, name, column, first, last):
    def change(rows):
        halved = (pl.col(column).cast(float, strict=False) / 2).cast(pl.String)
        return rows.with_columns(pl.when(month_of(rows).is_between(first, last)).then(halved).otherwise(column))

    rewrite(study.folder / "inputs" / name, change)


def test_a_second_run_in_a_moved_folder_with_touched_files_does_nothing(study):
    for name in FILES:
        os.utime(study.folder / "inputs" / name)
    assert (study.status()["state"] == "fresh").all()
    assert study.run(progress=False).was_up_to_date


def test_appending_a_month_refits_nothing_and_a_new_year_gets_only_its_own_fits(study, market, finished):
    shutil.rmtree(study.folder / "store")
    keep_months_before(study, market, 201601)
    study.run(progress=False)
    keep_months_before(study, market, 201612)
    assert refitted(study) == {(model, 2016) for model in MODELS}
    keep_months_before(study, market, 201701)
    assert refitted(study) == set()
    assert_same_tables(study, finished)


@pytest.mark.parametrize(("name", "column"), [("crsp.csv", "RET"), ("goyal.csv", "svar")])
def test_revising_a_year_refits_only_later_test_years(study, name, column):
    halve(study, name, column, 201403, 201405)
    assert study.status().row(0) == ("features", None, "stale", f"changed: input {name}")
    study.build_features(progress=False)
    assert study.status().filter(asset="pls").select("state", "reason").rows() == [
        ("fresh", ""),
        *[("stale", "changed: the data of 2014")] * 3,
    ]
    assert refitted(study) == {(model, year) for model in MODELS for year in (2015, 2016)}
    assert_equals_a_fresh_study(study)


def test_changing_one_models_settings_refits_only_that_model(study):
    set_setting(study, "trees = 5", "trees = 6")
    assert set(study.status().filter(state="stale").select("asset", "reason").rows()) == {("rf", "changed: [model.rf]")}
    assert refitted(study) == {("rf", year) for year in YEARS}
    assert_equals_a_fresh_study(study)
    set_setting(study, "trees = 6", "trees = 5")
    assert study.run(progress=False).fitted == []


def test_no_data_from_a_test_year_on_touches_its_fit(finished, study):
    fresh = fresh_copy(study)
    for name, columns in {
        "crsp.csv": ["RET", "PRC"],
        "datashare.csv": ["mom1m"],
        "goyal.csv": ["svar", "tbl"],
    }.items():
        for column in columns:
            halve(fresh, name, column, 201401, 209912)
    rewrite(
        fresh.folder / "inputs/datashare.csv",
        lambda rows: rows.with_columns(agr=pl.when(month_of(rows) >= 201401).then("ep").otherwise("agr")).filter(
            (month_of(rows) < 201401) | ~pl.col("permno").str.ends_with("7")
        ),
    )
    fresh.run(years=[2014], progress=False)

    def model_files(one):
        return {
            path.relative_to(one.folder): path.read_bytes() for path in one.folder.glob("store/fit_*/2014/*/model.*")
        }

    assert len(model_files(fresh)) == len(MODELS)
    assert model_files(fresh) == model_files(finished)
    assert (
        fresh.table("forecasts").height < finished.table("forecasts").filter(pl.col("month").dt.year() == 2014).height
    )


def test_the_order_of_running_changes_nothing_and_partial_results_say_what_they_lack(finished, study):
    fresh = fresh_copy(study)
    summary = fresh.run(models=["nn2", "xgb"], years=[2016, 2014], progress=False)
    assert set(summary.fitted) == {(model, year) for model in ("mean", "xgb", "nn2") for year in (2014, 2016)}
    assert "pls, pcr, rf, nn1" in summary.notes[0]
    assert "2013, 2015" in summary.notes[1]
    with pytest.warns(PartialResultsWarning, match="2013, 2015"):
        assert fresh.table("r2_by_year")["test_year"].unique().sort().to_list() == [2014, 2016]
    fresh.run(progress=False)
    assert_same_tables(fresh, finished)
