import os
import signal
import socket
import threading
import time

import numpy as np
import pytest
from distributed import Client, LocalCluster
from polars.testing import assert_frame_equal

from premia import PremiaError
from premia.scale_out import cluster as scale_out
from premia.scale_out import jobs
from premia_features.threads import in_threads, limited_to
from tests.markets import make_study, set_setting
from tests.operation.processes import PATIENCE, eventually

MODELS = ("pls", "rf", "blend")
SLOW_FOREST = {"rf": {"trees": 100, "features_per_split": [20]}}


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": "4GB", "silence_logs": 60}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as local, Client(local) as client:
        yield client


def study_on(address, folder, market):
    return make_study(folder, market, models=MODELS, model=SLOW_FOREST, compute={"cluster": address})


def kill_a_worker_mid_fit(cluster, killed):
    pids, deadline = cluster.run(os.getpid), time.monotonic() + 120
    while not killed and time.monotonic() < deadline:
        for address in [address for address, tasks in cluster.processing().items() if tasks][:1]:
            os.kill(pids[address], signal.SIGKILL)
            killed.append(address)
        time.sleep(0.02)


def test_workers_give_the_local_forecasts_though_one_is_killed(cluster, market, tmp_path, monkeypatch):
    local = study_on("", tmp_path / "local", market)
    local.run(progress=False)
    study, killed, sent = study_on(cluster.scheduler.address, tmp_path / "remote", market), [], []
    submit = Client.submit
    monkeypatch.setattr(Client, "submit", lambda *call, **named: sent.append(call[2:]) or submit(*call, **named))
    monkeypatch.setattr("premia_study.fits.fit_year", lambda *_: pytest.fail("It was fitted here."))
    killer = threading.Thread(target=kill_a_worker_mid_fit, args=(cluster, killed))
    killer.start()
    study.run(progress=False)
    killer.join()
    np.testing.assert_allclose(study.table("forecasts")["forecast"], local.table("forecasts")["forecast"], atol=1e-12)
    assert (len(killed), len(sent)) == (1, 3 * 4)
    assert sent[0][1][:2] == ("rf", 2016)
    assert max(len(repr(arguments)) for arguments in sent) < 20_000


def test_a_sweep_sends_each_distinct_fit_once_and_gives_the_local_table(cluster, market, tmp_path, monkeypatch):
    vary = {"seed": [0, 1], "fitting.target": ["excess", "rank"], "universe.min_price": [0, 5]}
    local, remote = (make_study(tmp_path / name, market, split={"last_test_year": 2013}) for name in "ab")
    expected = local.sweep(vary, progress=False)
    monkeypatch.setattr("premia_study.fits.fit_year", lambda *_: pytest.fail("It was fitted here."))
    found = remote.sweep(vary, cluster=cluster.scheduler.address, progress=False)
    assert_frame_equal(found.table(), expected.table())
    assert found.fitted == 4


def test_a_worker_that_cannot_see_the_study_is_named(cluster, market, tmp_path, monkeypatch):
    study, state = study_on(cluster.scheduler.address, tmp_path, market), jobs.StudyState
    monkeypatch.setattr(jobs, "StudyState", lambda folder, *rest: state(folder + "-elsewhere", *rest))
    with pytest.raises(PremiaError, match=r"The worker tcp://127.0.0.1:\d+ cannot see or write"):
        study.run(progress=False)


def test_a_worker_with_another_version_is_named(cluster, market, tmp_path, monkeypatch):
    monkeypatch.setattr(scale_out, "_OWN_VERSION", "99.0")
    with pytest.raises(PremiaError, match=r"The worker \S+ has premia \S+, and this is premia 99.0"):
        study_on(cluster.scheduler.address, tmp_path, market).run(progress=False)


def test_an_absent_scheduler_is_a_message_and_the_setting_refits_nothing(market, finished, tmp_path, monkeypatch, cli):
    monkeypatch.setattr(scale_out, "CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        study = make_study(tmp_path / "new", market)
        status, _, error = cli("run", study.folder, "--cluster", address)
        assert (status, f"No dask scheduler answers at {address}" in error) == (1, True)
        set_setting(finished, 'cluster = ""', f'cluster = "{address}"')
        assert finished.run(progress=False).fitted == []


@pytest.mark.parametrize("threads", [1, 3])
def test_a_fit_gets_its_workers_threads_and_no_more(threads):
    with limited_to(threads):
        used = in_threads(lambda _: time.sleep(0.02) or threading.get_ident(), range(12))
    assert len(set(used)) == threads


def test_a_fit_that_no_worker_can_hold_is_refused_at_once_with_its_need(cluster, market, tmp_path, monkeypatch):
    monkeypatch.setattr("premia.steps.forecasts._BYTES_OF_LIBRARIES", 4.4e9)
    monkeypatch.setattr(Client, "submit", lambda *_, **__: pytest.fail("It was sent."))
    with pytest.raises(
        PremiaError, match=r"for 2016 needs a --memory-limit of 4.9 GB, and the largest worker has 4.00"
    ):
        study_on(cluster.scheduler.address, tmp_path, market).run(progress=False)


def test_workers_that_are_short_of_memory_do_not_pause_for_ever(cluster, market, tmp_path):
    def nearly_full(dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = 0.001

    if "premia" in cluster.cluster.scheduler.worker_plugins:
        cluster.unregister_worker_plugin("premia")
    cluster.run(nearly_full)
    eventually(lambda: not cluster.cluster.scheduler.running, "every worker to pause")
    study = make_study(tmp_path, market, compute={"cluster": cluster.scheduler.address})
    assert study.forecast(drivers=0, progress=False).model == "pls"


def test_a_cluster_without_workers_and_a_fit_that_kills_them_each_end_the_run(market, tmp_path, monkeypatch):
    monkeypatch.setattr(scale_out, "PATIENCE_SECONDS", 0.5)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 60, "memory_limit": "4GB"}
    with LocalCluster(n_workers=0, scheduler_kwargs={"allowed_failures": 0}, **options) as empty:
        study = make_study(tmp_path, market, compute={"cluster": empty.scheduler_address})
        with pytest.raises(PremiaError, match="the cluster has no workers"):
            study.forecast("mean", progress=False)
        # This one joins while the run waits.
        monkeypatch.setattr(scale_out, "PATIENCE_SECONDS", PATIENCE)
        monkeypatch.setattr(scale_out, "_fit", lambda *_: os._exit(1))
        threading.Timer(0.5, empty.scale, [1]).start()
        with pytest.raises(PremiaError, match="Workers kept dying while fitting mean for 2016"):
            study.forecast("mean", progress=False)
