"""Whatever ends a run, the next gives the same forecasts and repeats no finished fit."""

import os
import random
import resource
import shutil
import signal
import subprocess
import time

import pytest

from premia.folder.workspace import Workspace, writing
from premia.ui.history import catch_up
from tests.markets import make_study
from tests.operation.browser import free_port
from tests.operation.processes import eventually
from tests.operation.studies import YEARS, copy_of, is_fresh, stored_fits

# Set PREMIA_KILLS=30 to kill a run at thirty seeded moments.
KILLS = int(os.environ.get("PREMIA_KILLS", "4"))
MODELS = ("pls", "rf", "xgb")
# Each appears in turn, from the taking of the lock to the report.
MILESTONES = [
    ".premia/lock",
    "store",
    "store/features",
    *(f"store/fit_{model}/{year}" for model in ("mean", *MODELS) for year in YEARS[::2]),
    "store/forecasts_xgb/2016",
    "store/evaluation",
    "report.html",
]
ENDLESS = {
    "rf": {"trees": 2000, "pilot_trees": 2000, "features_per_split": list(range(20, 100))},
    "xgb": {"trials": 100_000},
    "nn1": {"trials": 100_000},
}


@pytest.fixture(scope="module")
def expected(market, tmp_path_factory):
    study = make_study(tmp_path_factory.mktemp("expected"), market, models=MODELS)
    study.run(progress=False)
    return study.table("forecasts")


def assert_recovers(study, forecasts):
    kept = stored_fits(study)
    fitted = study.run(progress=False).fitted
    assert study.table("forecasts").equals(forecasts)
    assert kept.items() <= stored_fits(study).items()
    assert len(kept) + len(fitted) == forecasts["model"].n_unique() * len(YEARS)
    assert is_fresh(study)


def assert_stopped_for_space(run):
    assert run.wait() == 1
    assert "Traceback" not in run.output
    assert "Exception" not in run.output
    assert "space" in run.output.splitlines()[-1]
    assert run.output.count("Error:") == 1


@pytest.mark.parametrize("seed", range(KILLS))
def test_a_killed_run_is_taken_up_where_it_stopped(seed, market, expected, start, tmp_path):
    study, chance = make_study(tmp_path / "study", market, models=MODELS), random.Random(seed)
    # Counted from a milestone and not from the start, so that kills spread evenly on any machine.
    reached = MILESTONES[int((seed + chance.random()) / KILLS * len(MILESTONES)) :]
    run = start("run", study.folder)
    eventually(
        lambda: run.has_ended() or any(any(study.folder.glob(path)) for path in reached),
        reached[0],
        pause=0.005,
    )
    time.sleep(chance.uniform(0, 0.1))
    run.kill()
    assert run.process.returncode in (-signal.SIGKILL, 0), run.output
    assert_recovers(study, expected)


def test_two_runs_at_once_take_turns(market, undisturbed, start, tmp_path):
    study = make_study(tmp_path / "study", market)
    with writing(study.folder):
        runs = [start("run", study.folder) for _ in range(2)]
        for run in runs:
            run.wait_for("Waiting for another run")
    assert [run.wait() for run in runs] == [0, 0]
    verdicts = sorted(run.output.partition("\nReport: ")[0].splitlines()[-1] for run in runs)
    assert verdicts == ["Everything was up to date.", "Made 8 fits."]
    assert_recovers(study, undisturbed.table("forecasts"))


@pytest.mark.parametrize("model", ENDLESS)
def test_ctrl_c_stops_a_fit_and_keeps_the_finished_ones(model, market, start, tmp_path):
    study = make_study(tmp_path / "study", market, models=[model], model=ENDLESS)
    run = start("run", study.folder)
    eventually(lambda: (study.folder / "store/forecasts_mean/2016").exists() or run.has_ended(), "the constant")
    time.sleep(3)
    run.signal_all(signal.SIGINT)
    # Python ends by the signal itself if that fell in generated code, as during an import. A shell shows 130 for both.
    assert run.process.wait(60) in (130, -signal.SIGINT)
    assert run.output.endswith("Stopped. Finished fits are kept; run again to go on.\n")
    assert "Traceback" not in run.output
    assert len(stored_fits(study)) == len(YEARS)
    assert not run.family()


def test_a_limit_on_file_size_reads_as_a_lack_of_space(finished, undisturbed, start):
    shutil.rmtree(finished.folder / "store/fit_pls/2015")
    finished.report_path.unlink()
    limit = (undisturbed.report_path.stat().st_size - 10_000,) * 2
    assert_stopped_for_space(
        start("run", finished.folder, before_start=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
    )
    assert not finished.report_path.exists()
    assert_recovers(finished, undisturbed.table("forecasts"))


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a tmpfs cannot be mounted here")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


# No room for the features; and room for them, but not for the whole run.
@pytest.mark.parametrize("free_kb", [100, 1500])
def test_a_full_disk_gets_one_message(free_kb, market, undisturbed, small_disk, start, tmp_path):
    study = copy_of(make_study(tmp_path / "study", market), small_disk / "study")
    ballast = small_disk / "ballast"
    ballast.write_bytes(bytes(shutil.disk_usage(small_disk).free - free_kb * 1024))
    assert_stopped_for_space(start("run", study.folder))
    ballast.unlink()
    assert_recovers(study, undisturbed.table("forecasts"))


def test_a_damaged_history_gets_a_remedy_that_works(finished, cli):
    (home := finished.folder / ".premia/dagster/history").mkdir(parents=True)
    (home / "runs.db").write_bytes(b"rubbish" * 1000)
    status, _, message = cli("ui", finished.folder, "--port", free_port())
    assert (status, f"delete {home.parent}" in message) == (1, True)
    shutil.rmtree(home.parent)
    catch_up(Workspace(finished.folder), home.parent)
    assert (home / "runs.db").read_bytes().startswith(b"SQLite")
