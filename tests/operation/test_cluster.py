import os
import signal
import socket
import threading
import time
from concurrent.futures import Future

import numpy as np
import pytest
from distributed import Client, LocalCluster
from polars.testing import assert_frame_equal

from premia import PremiaError
from premia.scale_out import client as scale_out
from premia.scale_out.dispatch import Job, Worker, dispatch
from premia_features.threads import in_threads, limited_to
from tests.markets import make_study, set_setting

MODELS = ("pls", "rf", "blend")
SLOW_FOREST = {"rf": {"trees": 300, "features_per_split": [20]}}


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": "4GB", "silence_logs": 60}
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
    assert (len(killed), len(sent)) == (1, 3 * 4 + 1)
    assert sent[0][1:3] == ("rf", 2016)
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
    study, state = study_on(cluster.scheduler.address, tmp_path, market), scale_out.remote.StudyState
    monkeypatch.setattr(scale_out.remote, "StudyState", lambda folder, *rest: state(folder + "-elsewhere", *rest))
    with pytest.raises(PremiaError, match=r"The worker tcp://127.0.0.1:\d+ cannot see or write"):
        study.run(progress=False)


def test_a_worker_with_another_version_is_named(cluster, market, tmp_path, monkeypatch):
    monkeypatch.setattr(scale_out, "_OWN_VERSION", "99.0")
    with pytest.raises(PremiaError, match=r"The worker \S+ has premia \S+, and this is premia 99.0"):
        study_on(cluster.scheduler.address, tmp_path, market).run(progress=False)


def test_an_absent_scheduler_is_a_message_and_the_setting_refits_nothing(market, tmp_path, monkeypatch, cli):
    monkeypatch.setattr(scale_out, "CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        study = make_study(tmp_path, market)
        status, _, error = cli("run", study.folder, "--cluster", address)
        assert (status, f"No dask scheduler answers at {address}" in error) == (1, True)
        study.run(progress=False)
        set_setting(study, 'cluster = ""', f'cluster = "{address}"')
        assert study.run(progress=False).fitted == []


@pytest.mark.parametrize("threads", [1, 3])
def test_a_fit_gets_its_workers_threads_and_no_more(threads):
    with limited_to(threads):
        used = in_threads(lambda _: time.sleep(0.02) or threading.get_ident(), range(12))
    assert len(set(used)) == threads


class Done(Future):
    status = "finished"

    def __init__(self):
        super().__init__()
        self.set_result(None)


def test_big_fits_go_first_and_only_to_workers_that_hold_them():
    small, large, given = Worker("small", 1, 2e9), Worker("large", 1, 8e9), []
    jobs = [Job("a", 1, 1, 1e9), Job("b", 1, 9, 5e9), Job("c", 1, 5, 5e9), Job("d", 1, 3, 1e9)]
    done = dispatch(jobs, lambda: [small, large], lambda job, to: given.append((job.model, to.address)) or Done())
    assert set(done) == set(jobs)
    assert given == [("d", "small"), ("b", "large"), ("a", "small"), ("c", "large")]
    with pytest.raises(PremiaError, match=r"b for 1 needs about 5\.0 GB, and the largest worker has 2\.0 GB"):
        list(dispatch(jobs, lambda: [small], lambda *_: Done()))


def test_a_fit_that_keeps_killing_workers_fails_the_run():
    class Lost(Done):
        status = "cancelled"

    with pytest.raises(PremiaError, match="3 workers died while fitting rf for 1987"):
        list(dispatch([Job("rf", 1987, 1, 1)], lambda: [Worker("w", 1, 2)], lambda *_: Lost()))
