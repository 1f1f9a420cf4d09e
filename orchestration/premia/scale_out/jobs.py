"""Has stale fits made on the cluster, or several at once on this computer where that pays."""

import time
import uuid
from collections.abc import Iterable, Iterator
from importlib.util import find_spec

from premia.folder.workspace import Workspace
from premia.scale_out import ClusterError, local
from premia.scale_out.worker import Job, StudyState
from premia.steps.designs import SharedFit
from premia.steps.forecasts import FitStep
from premia_models.registry import MODELS
from premia_study.fits import fit_label

# Network file systems remember for up to a minute that a file was not there.
_VISIBLE_WITHIN_SECONDS = 70


def fit_elsewhere(study: Workspace, fits: Iterable[tuple[FitStep, Workspace, int]]) -> Iterator[tuple[str, int]]:
    """Yields each model and year as it is stored. What it leaves, such as ensembles, is for the caller to make."""
    compute, places = study.settings.compute, {}
    for step, design, year in fits if compute.cluster or local.most_processes(compute) > 1 else ():
        if step.asset in MODELS and not step.fresh(design, year):
            settings = design.settings.model_dump_json(exclude_defaults=True) if isinstance(step, SharedFit) else ""
            address, sizes = step.address(design, year), (step.effort(design, year), step.memory(design, year))
            places[Job(step.asset, year, address.fingerprint, *sizes, settings)] = design.store, address
    if not (jobs := sorted(places, key=lambda job: -job.effort)):
        return
    inputs = tuple(zip((entry.model_dump_json() for entry in study.input_files), study.input_hashes, strict=True))
    state = StudyState(str(study.folder), uuid.uuid4().hex, study.settings_text, compute.device, inputs)
    if compute.cluster:
        if not find_spec("distributed"):
            raise ClusterError("Using a cluster needs dask. Install premia with its `cluster` extra.")
        from premia.scale_out import cluster
    for job in (cluster if compute.cluster else local).fit_all(state, jobs, compute):
        (store, address), deadline = places[job], time.monotonic() + _VISIBLE_WITHIN_SECONDS
        while not store.find(address):
            if time.monotonic() > deadline:
                raise ClusterError(f"A worker stored {job.model} for {job.year}, but it is not visible here.")
            time.sleep(1)
        study.observer.finished_elsewhere(fit_label(job.model, job.year))
        yield job.model, job.year
