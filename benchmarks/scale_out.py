"""Times the same forests in one process, in several on this computer, and on loopback dask workers.

The last two give each fit one core. Only on four cores or more would `premia run` choose several processes itself.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from distributed import LocalCluster

from benchmarks.markets import FILES
from premia import Study
from premia_simulate import simulate_market
from premia_study.system import usable_cores

SETTINGS = {
    "preset": "quick",
    "models": ["rf"],
    "model": {"rf": {"trees": 600, "features_per_split": [5, 20, 50]}},
    "explain": {"enabled": False},
    "clusters": {"enabled": False},
}


def timed_run(market, name, **compute):
    study = Study.init(market / name, [market / file for file in FILES], progress=False, compute=compute, **SETTINGS)
    study.build_features(progress=False)
    started = time.perf_counter()
    study.run(progress=False)
    print(f"{name}: {time.perf_counter() - started:.1f} s")
    return study.table("forecasts")


def main():
    cores = usable_cores()
    with TemporaryDirectory() as scratch:
        simulate_market(market := Path(scratch))
        expected = timed_run(market, "one process on all cores", processes=1)
        assert timed_run(market, f"{cores} processes", processes=cores).equals(expected)
        for workers in (1, cores):
            with LocalCluster(
                n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
            ) as dask:
                assert timed_run(market, f"{workers} dask workers", cluster=dask.scheduler_address).equals(expected)


if __name__ == "__main__":
    main()
