"""The real UI, daemon and sensor."""

import os
import shutil
import signal
import socket
from contextlib import suppress
from pathlib import Path

import pytest

from premia import OutOfDateWarning, Study
from tests.markets import make_study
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


@pytest.fixture(scope="module")
def backfill(market, chromium, tmp_path_factory):
    """Dagster moves a backfill on only twice a minute, so other tests use the time that it takes."""
    folder = tmp_path_factory.mktemp("backfill")
    with commands(folder) as start:
        ui = Ui(make_study(folder / "study", market), start, chromium)
        page = ui.visit("asset-groups")
        page.get_by_role("button", name="Materialize all").click()
        dialog = page.get_by_role("dialog")
        dialog.get_by_role("textbox", name="ex:").fill("[2015...2017]")
        dialog.get_by_role("textbox", name="ex:").press("Enter")
        assert not dialog.get_by_text("Warnings").is_visible()
        dialog.get_by_role("button", name="Launch backfill").click()
        dialog.wait_for(state="hidden")
        ui.look_away()
        yield ui


@pytest.mark.usefixtures("backfill")
def test_a_moved_study_follows_its_files(market, undisturbed, chromium, start, tmp_path):
    study = make_study(tmp_path / "first", market, first_test_year=2013, validation_years=2)
    cut_off_after(study, 201510)
    study.run(progress=False)
    study = Study(shutil.move(study.folder, tmp_path / "moved"))
    fits, ui = stored_fits(study), Ui(study, start, chromium)
    runs = len(ui.run_states())

    add_months_after(study, market, 201510)
    assert ui.wait_for_runs(runs + 1)[runs:] == ["SUCCESS"]
    assert study.table("forecasts").equals(undisturbed.table("forecasts"))
    assert {folder.parent.name for folder, _ in stored_fits(study).items() - fits.items()} == {"2016"}

    bad = add_disagreeing_returns(study)
    assert ui.wait_for_runs(runs + 2)[runs:] == ["SUCCESS", "FAILURE"]
    ui.visit("assets/features?view=checks&checkDetail=inputs_are_valid").get_by_text("again.csv").first.wait_for()
    ui.look_away()
    with pytest.warns(OutOfDateWarning, match="again.csv"):
        assert study.table("r2").equals(undisturbed.table("r2"))

    bad.unlink()
    add_model(study, "pcr")
    assert ui.wait_for_runs(runs + 3)[runs:] == ["SUCCESS", "FAILURE", "SUCCESS"]
    assert is_fresh(study)
    assert "pcr" in study.table("r2")["model"]
    ui.stop()


def test_a_killed_ui_neither_blocks_the_next_nor_leaves_its_run_going(market, chromium, start, cli, tmp_path):
    study = make_study(tmp_path / "study", market, models=["xgb"], model={"xgb": {"trials": 100_000}})
    first = Ui(study, start, chromium)
    status, _, message = cli("ui", study.folder, "--port", free_port())
    assert (status, "is open already" in message) == (1, True)
    first.launch_update(2013)
    eventually(lambda: len(stored_fits(study)) == 1, "the constant's fit")
    os.kill(first.command.process.pid, signal.SIGKILL)
    first.command.wait()

    second = Ui(study, start, chromium)
    assert first.command.family() == []
    second.launch_update(2014)
    eventually(lambda: len(stored_fits(study)) == 2, "the constant's next fit")
    assert second.run_states() in (["FAILURE", "STARTED"], ["CANCELED", "STARTED"])
    second.stop()


def test_a_busy_port_gets_one_message(finished, cli):
    with socket.create_server((HOST, 0)) as taken:
        status, _, message = cli("ui", finished.folder, "--port", taken.getsockname()[1])
    assert (status, message.count("\n"), "--port" in message) == (1, 1, True)


def test_dagster_dev_shows_the_demo(start, tmp_path, monkeypatch):
    for name in ("workspace.yaml", "dagster.yaml"):
        shutil.copy(ROOT / name, tmp_path)
    for name in ("DAGSTER_HOME", "PREMIA_STUDY"):
        monkeypatch.delenv(name, raising=False)
    server = start("dev", "--port", port := free_port(), module="dagster", cwd=tmp_path)

    def answer():
        assert not server.has_ended(), server.output
        with suppress(OSError):
            return ask(port, "{ assetNodes { assetKey { path } } }")

    assets = {node["assetKey"]["path"][0] for node in eventually(answer, "the server", pause=0.5)["assetNodes"]}
    assert {"features", "pls", "nn2", "report"} <= assets
    assert "telemetry" not in server.output.lower()


def test_a_backfill_launched_in_the_browser_finishes(backfill, undisturbed):
    def ended():
        query = "{ partitionBackfillsOrError { ... on PartitionBackfills { results { id status } } } }"
        (found,) = ask(backfill.port, query)["partitionBackfillsOrError"]["results"]
        return found["status"] != "REQUESTED" and found

    found = eventually(ended, "the backfill", pause=1)
    assert found["status"] == "COMPLETED_SUCCESS"
    backfill.visit(f"runs/b/{found['id']}").get_by_text("Succeeded").first.wait_for()
    page = backfill.visit("assets/pls?view=partitions&partition=2016")
    for name in ("r2_percent", "settings", "fit_seconds"):
        page.get_by_text(name, exact=True).first.wait_for()
    expected = undisturbed.table("forecasts")
    assert backfill.study.table("forecasts").equals(expected.filter(expected["month"].dt.year() >= 2015))
    backfill.stop()
