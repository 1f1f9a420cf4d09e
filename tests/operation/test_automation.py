"""The sensor's and the schedule's decisions, without the daemon."""

import time

import dagster as dg
import pytest

from premia.assets.graph import study_definitions
from premia.folder.arrivals import QUIET_SECONDS
from premia.folder.workspace import Workspace
from tests.markets import make_study, set_setting
from tests.operation.studies import add_disagreeing_returns, add_model


class Daemon:
    """Evaluates a study's sensor as Dagster's daemon would, by a clock that the test moves on."""

    def __init__(self, study, instance, monkeypatch):
        self._study, self.instance, self._cursor, self._ahead = study, instance, None, 0
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + self._ahead)
        self.reload()

    def reload(self):
        self._repository = study_definitions(Workspace(self._study.folder)).get_repository_def()

    def tick(self, later=0):
        """The runs requested, or else the reason for none."""
        self._ahead += later
        context = dg.build_sensor_context(self.instance, self._cursor, repository_def=self._repository)
        result = self._repository.get_sensor_def("input_files_changed").evaluate_tick(context)
        self._cursor = result.cursor
        return len(result.run_requests) or result.skip_message

    def settle(self):
        self.tick()
        return self.tick(later=QUIET_SECONDS)

    def first_of_the_month(self):
        context = dg.build_schedule_context(self.instance, repository_def=self._repository)
        return self._repository.get_schedule_def("monthly_update").evaluate_tick(context).run_requests


@pytest.fixture
def watch(monkeypatch):
    with dg.DagsterInstance.ephemeral() as instance:
        yield lambda study: Daemon(study, instance, monkeypatch)


def test_opening_the_ui_starts_nothing_unasked(market, tmp_path, watch):
    study = make_study(tmp_path, market)
    assert watch(study).settle() == "No file has changed."
    assert watch(study).first_of_the_month() == []
    study.run(years=[2013], progress=False)
    assert watch(study).settle() == "The study is up to date."
    (request,) = watch(study).first_of_the_month()
    assert request.tags["dagster/asset_partition_range_start"] == "2013"


def test_a_report_that_went_without_a_stale_model_is_not_up_to_date(market, tmp_path, watch):
    study = make_study(tmp_path, market, models=("pls", "pcr"), first_test_year=2016)
    study.run(progress=False)
    set_setting(study, "max_components = ", "max_components = 1 # ")
    study.run(["pcr"], progress=False)
    assert watch(study).settle() == 1


def test_a_fresh_study_is_left_alone(finished, watch):
    daemon = watch(finished)
    assert daemon.first_of_the_month() == []
    daemon.settle()
    (finished.folder / "inputs/crsp.csv").touch()
    (finished.folder / "inputs/next.csv.crdownload").write_text("PERMNO,da")
    assert daemon.settle() == "The study is up to date."


def test_a_growing_file_is_waited_for_and_then_tried_once(finished, watch):
    daemon, path = watch(finished), finished.folder / "inputs/growing.csv"
    for lines in range(1, 4):
        path.write_text("rubbish\n" * lines)
        assert daemon.tick(later=QUIET_SECONDS) == "Waiting for the files to be complete."
    assert daemon.tick(later=QUIET_SECONDS) == 1
    assert daemon.settle() == "No file has changed."


def test_a_file_that_is_away_for_a_moment_starts_nothing(finished, watch, tmp_path):
    daemon, path = watch(finished), finished.folder / "inputs/goyal.csv"
    daemon.settle()
    away = path.rename(tmp_path / "away")
    assert daemon.tick(later=QUIET_SECONDS) == "Waiting for the files to be complete."
    away.rename(path)
    assert daemon.settle() == "The study is up to date."


def test_a_file_that_vanishes_while_it_is_looked_at_does_no_harm(finished, watch, monkeypatch):
    daemon = watch(finished)
    monkeypatch.setattr("premia.folder.arrivals.files_under", lambda path: [path, path.with_name("gone.csv")])
    assert daemon.settle() == "The study is up to date."


def test_runs_do_not_pile_up_nor_wait_for_one_that_never_started(finished, watch):
    daemon = watch(finished)
    run = daemon.instance.add_run(dg.DagsterRun("update"))
    add_disagreeing_returns(finished)
    assert daemon.settle() == "Waiting for a run to finish."
    assert daemon.tick(later=3600) == 1
    assert daemon.instance.get_run_by_id(run.run_id).status == dg.DagsterRunStatus.FAILURE


def test_an_update_that_was_cut_short_is_taken_up_after_a_restart(finished, watch):
    daemon = watch(finished)
    set_setting(finished, "seed = 0", "seed = 1")
    assert daemon.settle() == 1
    daemon.reload()
    assert daemon.settle() == 1


def test_changed_settings_wait_until_they_are_valid_and_loaded(finished, watch):
    daemon = watch(finished)
    add_model(finished, "pcrr")
    assert "There is no model 'pcrr'" in daemon.settle()
    set_setting(finished, "pcrr", "pcr")
    assert "Reload definitions" in daemon.settle()
    daemon.reload()
    assert daemon.settle() == 1
