"""Times the same forests on one and on two loopback workers of one thread each."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from distributed import LocalCluster

from benchmarks.markets import FILES
from premia import Study
from premia_simulate import simulate_market

SETTINGS = {
    "models": ["rf"],
    "model": {"rf": {"trees": 600, "features_per_split": [5, 20, 50]}},
    "explain": {"enabled": False},
    "clusters": {"enabled": False},
}


def main():
    with TemporaryDirectory() as scratch:
        simulate_market(Path(scratch))
        seconds = {}
        for workers in (1, 2):
            files = [Path(scratch, name) for name in FILES]
            study = Study.init(Path(scratch, str(workers)), files, preset="quick", progress=False, **SETTINGS)
            study.run(["mean"], progress=False)
            with LocalCluster(
                n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
            ) as dask:
                started = time.perf_counter()
                study.run(cluster=dask.scheduler_address, progress=False)
                seconds[workers] = time.perf_counter() - started
            fits = study.table("fits").filter(model="rf")["seconds"]
            print(f"{workers} workers: {seconds[workers]:.1f} s for the run; {len(fits)} fits of {fits.mean():.1f} s")
        print(f"ratio: {seconds[1] / seconds[2]:.2f}x")


if __name__ == "__main__":
    main()
