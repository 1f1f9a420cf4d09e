"""The real UI, daemon, sensors and schedule. The tests are one study's life, in order, and share its server."""

import os
import shutil
import signal
import socket
import time
from contextlib import suppress
from pathlib import Path

import dagster as dg
import pytest
from distributed import LocalCluster

from premia import OutOfDateWarning, Study
from premia.folder.workspace import writing
from tests.markets import make_study, set_setting
from tests.operation.browser import HOST, Ui, ask, free_port
from tests.operation.processes import commands, eventually
from tests.operation.studies import (
    add_disagreeing_returns,
    add_model,
    add_months_after,
    cut_off_after,
    is_fresh,
    stored_fits,
)

ROOT = Path(__file__).parents[2]


def fitted_years(study):
    return sorted(int(folder.parent.name) for folder in stored_fits(study) if folder.parts[-3] == "fit_pls")


@pytest.fixture(scope="module")
def ui(market, chromium, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ui")
    study = make_study(folder / "study", market, first_test_year=2013, validation_years=2)
    cut_off_after(study, 201510)
    with commands(folder) as start:
        yield Ui(study, start, chromium)


def test_latest_runs_the_last_year_with_data_on_the_cluster(ui, monkeypatch):
    # A worker in this process would leave its thread counts behind.
    monkeypatch.setattr(os, "environ", os.environ.copy())
    options = {"host": HOST, "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
    with LocalCluster(n_workers=1, processes=False, **options) as cluster:
        set_setting(ui.study, 'cluster = ""', f'cluster = "{cluster.scheduler_address}"')
        ui.materialize("locations/premia.definitions/jobs/update", "Latest")
        assert ui.wait_for_runs(1) == ["SUCCESS"]
        assert (cluster.workers[0].state.executed_count, fitted_years(ui.study)) == (2, [2015])
    ui.switch_sensor(on=False)
    set_setting(ui.study, cluster.scheduler_address, "")


def test_the_best_model_and_the_newest_forecast_are_shown_and_the_report_opens_with_a_click(ui):
    ui.visit("assets/evaluation").get_by_role("row").filter(has_text="best_model").get_by_text("pls").wait_for()
    ui.visit("assets/forecast").get_by_text("October 2015").first.wait_for()
    with ui.page.context.expect_page() as opened:
        ui.visit("assets/report").get_by_role("link", name="report.html").filter(has_text="http").click()
    opened.value.wait_for_load_state("domcontentloaded")
    assert opened.value.title().endswith("· premia")
    assert opened.value.goto(opened.value.url.replace("report.html", "study.toml")).status == 404
    opened.value.close()


def test_a_backfill_finishes_though_some_of_it_was_fresh(ui):
    runs = len(ui.run_states())
    ui.materialize("locations/premia.definitions/asset-groups/models", "[2014...2015]")
    query = "{ partitionBackfillsOrError { ... on PartitionBackfills { results { status } } } }"

    def ended():
        (found,) = ask(ui.port, query)["partitionBackfillsOrError"]["results"]
        return found["status"] != "REQUESTED" and found["status"]

    assert eventually(ended, "the backfill", pause=1) == "COMPLETED_SUCCESS"
    assert (ui.run_states()[runs:], fitted_years(ui.study)) == (["SUCCESS"], [2014, 2015])
    page = ui.visit("assets/pls?view=partitions&partition=2014")
    for name in ("r2_percent", "settings", "fit_seconds"):
        page.get_by_text(name, exact=True).first.wait_for()
    ui.look_away()


def test_a_changed_setting_and_a_bad_one_are_shown_with_the_sensor_off(ui):
    set_setting(ui.study, "max_components = ", "max_components = 1 # ")
    eventually(lambda: {"pls", "evaluation", "report"} == ui.red() & {"mean", "pls", "evaluation", "report"}, "red", 2)
    ui.visit("assets/pls?view=checks").get_by_text("changed: [model.pls] (2014-2015)").first.wait_for()
    ui.look_away()
    set_setting(ui.study, "max_components = 1 # ", "tres = 30\nmax_components = ")
    eventually(lambda: ui.red() == {"study_toml", "features"}, "the cause", 2)
    page = ui.visit("assets/inputs/study_toml?view=checks")
    page.get_by_text("unknown setting model.pls.tres").first.wait_for()
    ui.look_away()
    ui.reload()
    set_setting(ui.study, "tres = 30\n", "")


def test_new_files_update_the_study_and_a_bad_one_turns_only_its_own_part_red(ui, market, undisturbed):
    runs = len(ui.run_states())
    add_months_after(ui.study, market, 201510)
    ui.switch_sensor(on=True)
    assert ui.wait_for_runs(runs + 1)[runs:] == ["SUCCESS"]
    assert ui.study.table("forecasts").equals(undisturbed.table("forecasts"))
    assert fitted_years(ui.study) == [2013, 2014, 2015, 2016]
    eventually(lambda: "2016" in ui.partitions("pls"), "the new year's partition", 2)

    bad = add_disagreeing_returns(ui.study)
    assert ui.wait_for_runs(runs + 2)[runs:] == ["SUCCESS", "FAILURE"]
    eventually(lambda: ui.red() == {"again_csv", "crsp_csv", "features"}, "the cause", 2)
    ui.visit("assets/features?view=checks&checkDetail=inputs_are_valid").get_by_text("again.csv").first.wait_for()
    ui.look_away()
    ui.materialize("locations/premia.definitions/jobs/update", "All")
    assert ui.wait_for_runs(runs + 3)[-1] == "CANCELED"
    assert ui.red() == {"again_csv", "crsp_csv", "features"}
    with pytest.warns(OutOfDateWarning, match="again.csv"):
        assert ui.study.table("r2").equals(undisturbed.table("r2"))
    ui.switch_sensor(on=False)
    bad.unlink()


def test_a_killed_ui_leaves_no_run_going_and_the_next_makes_up_the_monthly_update(ui, chromium, start, cli, tmp_path):
    status, _, message = cli("ui", ui.study.folder, "--port", free_port())
    assert (status, "is open already" in message) == (1, True)
    runs = len(ui.run_states())
    with writing(ui.study.folder):
        ui.launch_update(2013)
        eventually(lambda: ui.run_states()[runs:] == ["STARTED"], "the run", 2)
        ui.check_it_stays_on_this_computer()
        os.kill(ui.command.process.pid, signal.SIGKILL)
        ui.command.wait()
        # It clears up before it finds that its port is taken.
        with socket.create_server((HOST, 0)) as taken:
            status, _, message = cli("ui", ui.study.folder, "--port", taken.getsockname()[1])
    assert (status, message.count("\n"), "--port" in message, ui.command.family()) == (1, 1, True, [])

    # The study moves, gains a model, and is next opened after the first of a month.
    study = Study(shutil.move(ui.study.folder, tmp_path / "moved"))
    add_model(study, "pcr")
    with dg.DagsterInstance.from_config(str(study.folder / ".premia/dagster")) as instance:
        (schedule,) = (state for state in instance.all_instigator_state() if state.instigator_name == "monthly_update")
        data = schedule.instigator_data
        instance.update_instigator_state(schedule.with_data(type(data)(data.cron_schedule, time.time() - 32 * 86400)))
    second = Ui(study, start, chromium)
    assert second.wait_for_runs(runs + 2)[runs:] in (["FAILURE", "SUCCESS"], ["CANCELED", "SUCCESS"])
    last = ask(second.port, "{ runsOrError(limit: 1) { ... on Runs { results { tags { key value } } } } }")
    assert {"key": "dagster/schedule_name", "value": "monthly_update"} in last["runsOrError"]["results"][0]["tags"]
    assert (is_fresh(study), "pcr" in study.table("r2")["model"], second.red()) == (True, True, set())
    second.stop()


def test_dagster_dev_shows_the_demo(finished, start, tmp_path, monkeypatch):
    for name in ("workspace.yaml", "dagster.yaml"):
        shutil.copy(ROOT / name, tmp_path)
    for name in ("DAGSTER_HOME", "PREMIA_STUDY"):
        monkeypatch.delenv(name, raising=False)
    # A small study stands where the demo would be set up.
    (finished.folder.rename(tmp_path / "premia-demo") / "market").mkdir()
    server = start("dev", "--port", port := free_port(), module="dagster", cwd=tmp_path)

    def answer():
        assert not server.has_ended(), server.output
        with suppress(OSError):
            return ask(port, "{ assetNodes { assetKey { path } } }")

    assets = {node["assetKey"]["path"][0] for node in eventually(answer, "the server", pause=0.5)["assetNodes"]}
    assert {"features", "pls", "report"} <= assets
    assert "telemetry" not in server.output.lower()
