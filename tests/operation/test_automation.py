"""The sensor's and the schedule's decisions, without the daemon."""

import dagster as dg

from premia.folder.arrivals import QUIET_SECONDS
from tests.markets import make_study, set_setting
from tests.operation.studies import add_disagreeing_returns, add_model

WAITING, FRESH = "Waiting for the files to be complete.", "The study is up to date."


def asked(request):
    return request.tags["premia/scope"], *(key.to_user_string() for key in request.asset_selection)


def test_nothing_starts_unasked_before_the_first_report_nor_on_a_study_run_in_part(market, tmp_path, deploy):
    dagster = deploy(study := make_study(tmp_path, market, models=("pls", "pcr")))
    dagster.settle()
    set_setting(study, "seed = 0", "seed = 0 # My comment.")
    assert dagster.settle() == dagster.first_of_the_month() == "The study has not been run yet."
    study.run(years=[2013], progress=False)
    dagster.reload()
    assert dagster.settle() == FRESH
    assert asked(dagster.first_of_the_month())[0] == "study"
    set_setting(study, "My comment", "Another")
    assert asked(dagster.settle()) == ("results", "report")

    # A report that went without a stale model is not up to date.
    set_setting(study, "max_components = ", "max_components = 1 # ")
    study.run(["pcr"], [2013], progress=False)
    assert asked(dagster.settle())[0] == "study"


def test_a_fresh_study_is_left_alone(finished, deploy):
    dagster = deploy(finished)
    assert dagster.first_of_the_month() == dagster.settle() == FRESH
    (finished.folder / "inputs/crsp.csv").touch()
    (finished.folder / "inputs/next.csv.crdownload").write_text("PERMNO,da")
    assert dagster.settle() == FRESH


def test_a_growing_file_is_waited_for_and_then_tried_once(finished, deploy):
    dagster, path = deploy(finished), finished.folder / "inputs/growing.csv"
    for lines in range(1, 4):
        path.write_text("rubbish\n" * lines)
        assert dagster.tick(later=QUIET_SECONDS) == WAITING
    assert asked(dagster.tick(later=QUIET_SECONDS)) == ("study", "features")
    assert dagster.settle() == "No file has changed."


def test_a_file_that_is_away_for_a_moment_starts_nothing(finished, deploy, tmp_path):
    dagster, path = deploy(finished), finished.folder / "inputs/goyal.csv"
    dagster.settle()
    away = path.rename(tmp_path / "away")
    assert dagster.tick(later=QUIET_SECONDS) == WAITING
    away.rename(path)
    assert dagster.settle() == FRESH


def test_a_file_that_vanishes_while_it_is_looked_at_does_no_harm(finished, deploy, monkeypatch):
    dagster = deploy(finished)
    monkeypatch.setattr("premia.folder.arrivals.files_under", lambda path: [path, path.with_name("gone.csv")])
    assert dagster.settle() == FRESH


def test_runs_do_not_pile_up(finished, deploy):
    dagster = deploy(finished)
    run = dagster.instance.add_run(dg.DagsterRun("update"))
    add_disagreeing_returns(finished)
    assert dagster.settle() == "Waiting for a run to finish."
    dagster.instance.report_run_failed(run)
    assert asked(dagster.tick()) == ("study", "features")


def test_an_update_that_was_cut_short_is_taken_up_after_a_restart(finished, deploy):
    dagster = deploy(finished)
    set_setting(finished, "seed = 0", "seed = 1")
    assert asked(dagster.settle()) == ("study", "mean")
    dagster.reload()
    assert asked(dagster.settle()) == ("study", "mean")


def test_a_bad_setting_is_shown_and_updates_go_on_once_it_is_mended_though_reloaded_meanwhile(finished, deploy):
    dagster = deploy(finished)
    assets = dagster.graph.get_all_asset_keys()
    set_setting(finished, "max_components = ", "tres = 30\nmax_components = ")
    dagster.reload()
    dagster.show_status()
    assert dagster.graph.get_all_asset_keys() == assets
    failing = dagster.failing()
    for cause in (dagster.settle(), failing["study_toml", "is_valid"], failing["report", "is_up_to_date"]):
        assert "tres" in cause

    set_setting(finished, "tres = 30\n", "")
    add_model(finished, "pcr")
    dagster.run(dagster.settle())
    assert (dagster.years("pcr"), dagster.failing()) == ([2013, 2014, 2015, 2016], {})
