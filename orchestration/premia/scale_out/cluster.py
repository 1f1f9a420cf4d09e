"""Hands fits to dask, which orders them, places them where they fit, and retries them when a worker dies."""

import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from distributed import Client, KilledWorker, Status, Worker, WorkerPlugin, get_worker

from premia.scale_out import ClusterError
from premia.scale_out.worker import Job, StudyState, fit, opened
from premia_schemas.compute_settings import ComputeSettings

CONNECT_SECONDS, PATIENCE_SECONDS = 10, 60
_OWN_VERSION = version("premia")
_USABLE = 0.9  # Dask kills a worker at 95% of its limit.


class _FitRoom(WorkerPlugin):
    """Gives each worker, present or future, room for one fit at a time within its memory."""

    name, idempotent = "premia", True

    async def setup(self, worker: Worker) -> None:
        # A fit's memory is not dask's to spill, so a worker that paused for it would never resume.
        worker.memory_manager.memory_pause_fraction = False
        await worker.set_resources(premia_fits=1, premia_bytes=worker.memory_manager.memory_limit or math.inf)
        # The scheduler offers waiting tasks to a worker only as it starts or resumes.
        worker.status = Status.paused
        worker.status = Status.running


def fit_all(study: StudyState, jobs: Sequence[Job], compute: ComputeSettings) -> Iterator[Job]:
    try:
        client = Client(compute.cluster, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        start = "Start one with `dask scheduler`, and give the address that it prints, such as tcp://head:8786."
        raise ClusterError(f"No dask scheduler answers at {compute.cluster}. {start}") from error
    with client:
        try:
            _check_workers(client, study)
            if (limits := _limits(client)) and (refusal := _refusal(jobs, limits)):
                raise refusal
            client.register_plugin(_FitRoom())
            yield from _finished(client, {_submit(client, study, job): job for job in jobs})
        except OSError as error:
            raise ClusterError(f"The connection to {compute.cluster} was lost. Finished fits are kept.") from error
        finally:
            with suppress(OSError):
                client.run(lambda: opened.cache_clear(), on_error="ignore")


def _submit(client: Client, study: StudyState, job: Job) -> Any:
    needs = {"premia_fits": 1, "premia_bytes": job.memory / _USABLE}
    return client.submit(_fit, study, job, resources=needs, priority=int(job.effort), pure=False)


def _fit(study: StudyState, job: Job) -> None:
    fit(study, job, get_worker().state.nthreads)


def _finished(client: Client, waiting: dict[Any, Job]) -> Iterator[Job]:
    """Dask would wait for ever for a worker that is large enough."""
    had_room = time.monotonic()
    while waiting:
        if not (refusal := _refusal(list(waiting.values()), _limits(client))):
            had_room = time.monotonic()
        elif time.monotonic() - had_room > PATIENCE_SECONDS:
            raise refusal
        for future in [future for future in waiting if future.done()]:
            try:
                future.result()
            except KilledWorker as error:
                what = f"Workers kept dying while fitting {waiting[future].model} for {waiting[future].year}"
                raise ClusterError(f"{what}, probably for lack of memory. Finished fits are kept.") from error
            yield waiting.pop(future)
        time.sleep(0.2)


def _refusal(jobs: Sequence[Job], limits: Sequence[float]) -> ClusterError | None:
    job = max(jobs, key=lambda job: job.memory)
    needed = math.ceil(job.memory / _USABLE / 1e8) / 10
    has = f"the largest worker has {max(limits) / 1e9:.2f} GB" if limits else "the cluster has no workers"
    refusal = ClusterError(f"Fitting {job.model} for {job.year} needs a --memory-limit of {needed} GB, and {has}.")
    return refusal if job.memory / _USABLE > max(limits, default=0) else None


def _limits(client: Client) -> list[float]:
    if client.status != "running" or client.scheduler is None:
        raise ConnectionError
    # Not `scheduler_info`, which answers from a stale copy when the scheduler is gone.
    workers = client.sync(client.scheduler.identity, n_workers=-1)["workers"]
    return [about["memory_limit"] or math.inf for about in workers.values()]


def _check_workers(client: Client, study: StudyState) -> None:
    for address, theirs in client.run(version, "premia", on_error="return").items():
        if theirs != _OWN_VERSION and not isinstance(theirs, OSError):
            has = "no premia" if isinstance(theirs, Exception) else f"premia {theirs}"
            raise ClusterError(f"The worker {address} has {has}, and this is premia {_OWN_VERSION}. Install the same.")
    for address, can in client.run(os.access, f"{study.folder}/store", os.W_OK, on_error="return").items():
        if can is False:
            remedy = "Keep the study in a folder that every worker has at that same path."
            raise ClusterError(f"The worker {address} cannot see or write {study.folder}. {remedy}")
