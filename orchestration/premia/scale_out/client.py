"""Connects to the cluster, checks each worker, and has the stale fits made there."""

import math
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from premia.folder.workspace import Workspace
from premia.scale_out import ClusterError
from premia.scale_out import worker as remote
from premia.scale_out.dispatch import Job, Worker, dispatch
from premia.steps.designs import SharedFit, SweepStore
from premia.steps.features import FEATURES
from premia.steps.forecasts import FitStep
from premia_models.registry import MODELS
from premia_store.artefact import Address
from premia_store.store import Store
from premia_study.fits import fit_label

if TYPE_CHECKING:
    from distributed import Client

CONNECT_SECONDS = 10
_OWN_VERSION = version("premia")
# Network file systems remember for up to a minute that a file was not there.
_VISIBLE_WITHIN_SECONDS = 70


def fit_on_cluster(workspace: Workspace, models: Sequence[str], years: Sequence[int]) -> None:
    """Ensembles and forecasts are quick, and stay on this computer."""
    steps = [FitStep(model) for model in models if model in MODELS]
    years = [year for year in years if year in FEATURES.splits(workspace)]
    stale = ((step, year) for step in steps for year in years if not step.fresh(workspace, year))
    _make(workspace, workspace.store, dict(_job(step, workspace, year) for step, year in stale))


def fit_designs_on_cluster(study: Workspace, fits: Iterable[tuple[Workspace, str, int]]) -> None:
    """A sweep's fits: each is a design, a model and a test year."""
    jobs = (
        _job(step, design, year, design.settings.model_dump_json(exclude_defaults=True))
        for design, model, year in fits
        if not (step := SharedFit(model, design, study.settings.seed)).fresh(design, year)
    )
    _make(study, SweepStore(study), dict(jobs))


def _job(step: FitStep, workspace: Workspace, year: int, design: str = "") -> tuple[Job, Address]:
    job = Job(step.asset, year, step.effort(workspace, year), step.memory(workspace, year), design)
    return job, step.address(workspace, year)


def _make(workspace: Workspace, store: Store, jobs: Mapping[Job, Address]) -> None:
    if not jobs:
        return
    with _shared(workspace) as study, _connected(workspace.settings.compute.cluster) as client:
        checked: set[str] = set()

        def submit(job: Job, worker: Worker) -> Any:
            if worker.address not in checked:
                _check(client, worker.address, study)
                checked.add(worker.address)
            arguments = (study, job.model, job.year, jobs[job].fingerprint, worker.threads, job.design)
            return client.submit(remote.fit, *arguments, workers=[worker.address], pure=False)

        for job in dispatch(list(jobs), lambda: _workers(client), submit):
            workspace.observer.finished_elsewhere(fit_label(job.model, job.year))
    deadline = time.monotonic() + _VISIBLE_WITHIN_SECONDS
    while unseen := [job for job, address in jobs.items() if not store.find(address)]:
        if time.monotonic() > deadline:
            raise ClusterError(f"A worker stored {unseen[0].model} for {unseen[0].year}, but it is not visible here.")
        time.sleep(1)


@contextmanager
def _connected(address: str) -> Iterator["Client"]:
    if not find_spec("distributed"):
        raise ClusterError("Using a cluster needs dask. Install premia with its `cluster` extra.")
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"No dask scheduler answers at {address}. Start one with `dask scheduler`, and give the address that it "
            "prints, such as tcp://head:8786."
        ) from error
    with client:
        try:
            yield client
        except OSError as error:
            raise ClusterError(f"The connection to {address} was lost. Finished fits are kept. Run again.") from error
        finally:
            with suppress(Exception):
                client.run(remote.forget, on_error="ignore")


@contextmanager
def _shared(workspace: Workspace) -> Iterator[remote.StudyState]:
    token = workspace.private_folder / f"cluster-{uuid.uuid4().hex}"
    inputs = tuple(
        zip((entry.model_dump_json() for entry in workspace.input_files), workspace.input_hashes, strict=True)
    )
    token.touch()
    try:
        yield remote.StudyState(
            str(workspace.folder), token.name, workspace.settings_text, workspace.settings.compute.device, inputs
        )
    finally:
        token.unlink()


def _workers(client: "Client") -> list[Worker]:
    if client.status != "running" or client.scheduler is None:
        raise ConnectionError
    # Not `scheduler_info`, which answers from a stale copy when the scheduler is gone.
    described = client.sync(client.scheduler.identity, n_workers=-1)["workers"]
    return [
        Worker(address, about["nthreads"], about["memory_limit"] or math.inf) for address, about in described.items()
    ]


def _check(client: "Client", address: str, study: remote.StudyState) -> None:
    def ask(*call: Any) -> Any:
        return client.run(*call, workers=[address], on_error="return")[address]

    theirs = ask(version, "premia")
    if isinstance(theirs, OSError):
        return  # It has just died, and `dispatch` will see that.
    if theirs != _OWN_VERSION:
        has = "no premia" if isinstance(theirs, Exception) else f"premia {theirs}"
        raise ClusterError(
            f"The worker {address} has {has}, and this is premia {_OWN_VERSION}. Install the same on both."
        )
    if ask(remote.sees_store, study.folder, study.token) is False:
        raise ClusterError(
            f"The worker {address} cannot see or write {study.folder}. Keep the study in a folder that every "
            "worker has at that same path."
        )
