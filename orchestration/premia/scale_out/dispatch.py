"""Deals fits to workers: the biggest first, one at a time to each, and only where they fit in memory.

Dask's own scheduling cannot do this unless every worker is started with resource labels.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from premia.scale_out import ClusterError
from premia_schemas.errors import FitError

PATIENCE_SECONDS = 60
_LOOK_EVERY_SECONDS = 0.05
_MOST_DEATHS = 3


@dataclass(frozen=True)
class Job:
    model: str
    year: int
    effort: float
    memory: float
    """An estimate of its peak, in bytes."""
    design: str = ""
    """In a sweep, the settings to fit it under, as JSON."""


@dataclass(frozen=True)
class Worker:
    address: str
    threads: int
    memory: float


def dispatch(
    jobs: Sequence[Job], workers: Callable[[], list[Worker]], submit: Callable[[Job, Worker], Any]
) -> Iterator[Job]:
    """Yields each job as it finishes. `workers` lists those alive now, and `submit` gives a future."""
    waiting, deaths = list(jobs), Counter[Job]()
    running: dict[Worker, tuple[Job, Any]] = {}
    last_busy = time.monotonic()
    while waiting or running:
        alive = workers()
        for worker, (job, future) in list(running.items()):
            if future.done() and future.status != "cancelled":
                del running[worker]
                future.result()
                yield job
            elif worker not in alive or future.done():
                del running[worker]
                future.cancel()
                waiting.append(job)
                deaths[job] += 1
                if deaths[job] == _MOST_DEATHS:
                    raise FitError(
                        f"{_MOST_DEATHS} workers died while fitting {job.model} for {job.year}, probably for lack of "
                        "memory. Finished fits are kept. Give the workers more."
                    )
        waiting.sort(key=lambda job: -job.effort)
        for worker in (worker for worker in alive if worker not in running):
            if chosen := next((job for job in waiting if job.memory <= worker.memory), None):
                waiting.remove(chosen)
                running[worker] = chosen, submit(chosen, worker)
        if running:
            last_busy = time.monotonic()
        # A worker may yet join, or be restarted; but there is no waiting on workers that are simply too small.
        elif waiting and ((alive and not deaths) or time.monotonic() - last_busy > PATIENCE_SECONDS):
            raise _no_room(waiting[0], alive)
        time.sleep(_LOOK_EVERY_SECONDS)


def _no_room(job: Job, alive: list[Worker]) -> ClusterError:
    if not alive:
        return ClusterError(f"The cluster has had no workers for {PATIENCE_SECONDS} s. Start some, and run again.")
    return ClusterError(
        f"Fitting {job.model} for {job.year} needs about {job.memory / 1e9:.1f} GB, and the largest worker has "
        f"{max(worker.memory for worker in alive) / 1e9:.1f} GB. "
        "Finished fits are kept. Raise a worker's --memory-limit."
    )
