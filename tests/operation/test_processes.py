"""Several fits at once on this computer."""

import multiprocessing
import os
import signal

import psutil
import pytest

from premia.scale_out import local
from premia.scale_out.worker import Job
from premia_schemas.compute_settings import ComputeSettings
from tests.markets import make_study
from tests.operation.processes import eventually


@pytest.mark.parametrize(
    ("cores", "gigabytes", "effort", "settings", "expected"),
    [
        (2, 64, 1e8, {}, 1),
        (16, 64, 1e8, {}, 8),
        (16, 16, 1e8, {}, 3),
        (64, 640, 1e8, {}, 10),
        (16, 64, 1e5, {}, 1),
        (16, 64, 1e8, {"device": "gpu"}, 1),
        (16, 64, 1e8, {"processes": 1}, 1),
        (2, 64, 1e5, {"processes": 4}, 4),
    ],
)
def test_the_number_of_processes_follows_cores_memory_and_work(
    cores, gigabytes, effort, settings, expected, monkeypatch
):
    monkeypatch.setattr(local, "usable_cores", lambda: cores)
    monkeypatch.setattr(local, "free_memory", lambda: gigabytes * 1e9)
    jobs = [Job("rf", year, "", effort, 4e9, "") for year in range(10)]
    assert local.process_count(jobs, ComputeSettings(**settings)) == expected


def test_a_study_in_a_users_own_pool_starts_no_processes(monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    assert local.most_processes(ComputeSettings(processes=4)) == 1


def test_the_forecasts_are_the_same_to_the_bit(market, tmp_path, monkeypatch):
    """That no model's fit depends on its number of threads is tested with the models."""
    models = ("pls", "rf", "blend")
    one, several = (
        make_study(tmp_path / str(count), market, models=models, first_test_year=2015, compute={"processes": count})
        for count in (1, 2)
    )
    one.run(progress=False)
    monkeypatch.setattr("premia_study.fits.fit_year", lambda *_: pytest.fail("It was fitted here."))
    several.run(progress=False)
    assert several.table("forecasts").equals(one.table("forecasts"))


@pytest.mark.parametrize("ending", ["ctrl-c", "run killed", "fit killed"])
def test_no_process_outlives_the_run(ending, market, start, tmp_path):
    endless = {"rf": {"trees": 2000, "pilot_trees": 2000, "features_per_split": list(range(20, 100))}}
    study = make_study(tmp_path / "study", market, models=["rf"], model=endless, compute={"processes": 2})
    run = start("run", study.folder, "--years", "2015-2016")

    def fitting():
        children = psutil.Process(run.process.pid).children()
        return len(found := [child for child in children if child.cpu_times().user > 0.5]) == 2 and found

    workers = eventually(fitting, "both fits")
    if ending == "ctrl-c":
        run.signal_all(signal.SIGINT)
    else:
        os.kill(run.process.pid if ending == "run killed" else workers[0].pid, signal.SIGKILL)
    assert run.wait() == {"ctrl-c": 130, "run killed": -signal.SIGKILL, "fit killed": 1}[ending]
    eventually(lambda: not run.family(), "its processes to go")
    assert "Traceback" not in run.output
    assert ("Set processes = 1" in run.output) == (ending == "fit killed")
