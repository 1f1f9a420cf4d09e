"""What runs on a worker. Nothing heavy is imported until the thread counts are set."""

import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from premia.scale_out import ClusterError

if TYPE_CHECKING:
    from premia.folder.workspace import Workspace
    from premia.steps.designs import Designs

_THREAD_COUNTS = ("POLARS_MAX_THREADS", "OMP_NUM_THREADS")


@dataclass(frozen=True)
class StudyState:
    """All that a worker is sent. It reads the rows from the store, and never opens the input files."""

    folder: str
    token: str
    """The name of a file that this run has put in the study's private folder."""
    settings_text: str
    device: str
    inputs: tuple[tuple[str, str], ...]
    """Each input's entry, as JSON, and its hash."""


def sees_store(folder: str, token: str) -> bool:
    return Path(folder, ".premia", token).is_file() and os.access(Path(folder, "store"), os.W_OK)


def fit(study: StudyState, model: str, year: int, fingerprint: str, threads: int, design: str = "") -> None:
    # For the libraries still to be loaded. Dask starts each at one thread, expecting many tasks at once.
    os.environ.update(dict.fromkeys(_THREAD_COUNTS, str(threads)))
    from premia.steps.designs import SharedFit
    from premia.steps.features import FEATURES
    from premia.steps.forecasts import FitStep
    from premia_features.threads import limited_to
    from premia_schemas.settings import Settings
    from premia_study.system import explaining_os_errors

    with explaining_os_errors(), limited_to(threads):
        workspace, step = _workspace(study), FitStep(model)
        if design:
            seed, workspace = workspace.settings.seed, _designs(study).open(Settings.model_validate_json(design))
            step = SharedFit(model, workspace, seed)
        if not FEATURES.fresh(workspace) or step.address(workspace, year).fingerprint != fingerprint:
            raise ClusterError("A worker has another build of premia than this one. Install the same on all of them.")
        step.ensure(workspace, year)


def forget() -> None:
    """Frees the rows that the run's fits shared."""
    _workspace.cache_clear()
    _designs.cache_clear()


@lru_cache(maxsize=1)
def _designs(study: StudyState) -> "Designs":
    from premia.steps.designs import Designs

    return Designs(_workspace(study))


@lru_cache(maxsize=1)
def _workspace(study: StudyState) -> "Workspace":
    from premia.folder.workspace import Workspace
    from premia_schemas.input_settings import InputFile

    workspace = Workspace(Path(study.folder))
    entries = [InputFile.model_validate_json(entry) for entry, _ in study.inputs]
    workspace.settings_text, workspace.input_files = study.settings_text, entries
    workspace.input_hashes = [digest for _, digest in study.inputs]
    workspace.compute_on(cluster="", device=study.device)
    return workspace
