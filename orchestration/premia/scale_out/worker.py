"""What a worker is sent, and does. Nothing heavy is imported until the thread counts are set."""

import os
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from premia.scale_out import ClusterError

if TYPE_CHECKING:
    from premia.folder.workspace import Workspace
    from premia.steps.designs import Designs


class StudyState(NamedTuple):
    folder: str
    run: str  # So that a worker keeps nothing from an earlier run.
    settings_text: str
    device: str
    inputs: tuple[tuple[str, str], ...]  # Each one's entry, as JSON, and its hash: a worker opens only the store.


class Job(NamedTuple):
    model: str
    year: int
    fingerprint: str
    effort: float
    memory: float  # An estimate of its peak, in bytes.
    design: str  # In a sweep, the settings to fit it under, as JSON.


def fit(study: StudyState, job: Job, threads: int) -> None:
    os.environ.update(POLARS_MAX_THREADS=str(threads), OMP_NUM_THREADS=str(threads))
    from premia.steps.designs import SharedFit
    from premia.steps.features import FEATURES
    from premia.steps.forecasts import FitStep
    from premia_features.threads import limited_to
    from premia_schemas.settings import Settings
    from premia_study.system import explaining_os_errors

    with explaining_os_errors(), limited_to(threads):
        (workspace, designs), step = opened(study), FitStep(job.model)
        if job.design:
            seed, workspace = workspace.settings.seed, designs.open(Settings.model_validate_json(job.design))
            step = SharedFit(job.model, workspace, seed)
        if not FEATURES.fresh(workspace) or step.address(workspace, job.year).fingerprint != job.fingerprint:
            raise ClusterError("A worker has another build of premia than this one. Install the same on all of them.")
        step.ensure(workspace, job.year)


@lru_cache(maxsize=1)
def opened(study: StudyState) -> tuple["Workspace", "Designs"]:
    """Kept, so that a run's fits share its rows."""
    from premia.folder.workspace import Workspace
    from premia.steps.designs import Designs
    from premia_schemas.input_settings import InputFile

    workspace = Workspace(Path(study.folder))
    workspace.settings_text, workspace.input_hashes = study.settings_text, [digest for _, digest in study.inputs]
    workspace.input_files = [InputFile.model_validate_json(entry) for entry, _ in study.inputs]
    workspace.compute_on(cluster="", device=study.device)
    return workspace, Designs(workspace)
