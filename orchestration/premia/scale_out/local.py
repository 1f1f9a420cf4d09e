"""Fits several years at once on this computer, each in a process of its own."""

import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from multiprocessing import current_process

import psutil

from premia.scale_out.worker import Job, StudyState, fit
from premia_schemas.compute_settings import ComputeSettings
from premia_schemas.errors import FitError
from premia_study.system import free_memory, usable_cores

# Roughly half a minute of fitting. Less does not repay the processes' start.
_LEAST_EFFORT = 3e7


def most_processes(compute: ComputeSettings) -> int:
    """One fit keeps two cores busy, or a GPU. A worker of the user's own pool may start no processes."""
    if current_process().daemon:
        return 1
    return compute.processes or (usable_cores() // 2 if compute.device == "cpu" else 1)


def process_count(jobs: Sequence[Job], compute: ComputeSettings) -> int:
    if not compute.processes and sum(job.effort for job in jobs) < _LEAST_EFFORT:
        return 1
    return min(most_processes(compute), len(jobs), int(0.8 * free_memory() / max(job.memory for job in jobs)))


def fit_all(study: StudyState, jobs: Sequence[Job], compute: ComputeSettings) -> Iterator[Job]:
    # Unlike multiprocessing's, these processes do not run the user's script again.
    from joblib.externals.loky import ProcessPoolExecutor

    if (count := process_count(jobs, compute)) > 1:
        pool = ProcessPoolExecutor(count, initializer=_serve, initargs=(os.getpid(),))
        try:
            futures = {pool.submit(fit, study, job, max(1, usable_cores() // count)): job for job in jobs}
            for future in as_completed(futures):
                future.result()
                yield futures[future]
        except BrokenExecutor as error:
            remedy = f"Set processes = {count - 1} under [compute], and run again. Finished fits are kept."
            raise FitError(f"A fit's process died, perhaps for lack of memory. {remedy}") from error
        finally:
            pool.shutdown(kill_workers=True)


def _serve(parent: int) -> None:
    """Ctrl-C is the run's to act on, and no process outlives a run that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=lambda: (psutil.Process(parent).wait(), os._exit(1)), daemon=True).start()
