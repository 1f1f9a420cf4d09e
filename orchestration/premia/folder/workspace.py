"""A study's folder, as it stands at one moment: its settings, input files and store."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import get_args

from premia.folder.settings_file import parse_toml, read_settings_text, resolve_settings
from premia.process.progress import Observer
from premia_schemas.compute_settings import ComputeSettings, Device
from premia_schemas.errors import InputError, SettingsError
from premia_schemas.file_names import is_data_file
from premia_schemas.input_settings import InputFile
from premia_schemas.inputs import Inputs
from premia_schemas.settings import Settings
from premia_store.artefact import Artefact
from premia_store.digests import Digests, stamps
from premia_store.features import FeatureStore
from premia_store.store import Store


def absolute(path: str | os.PathLike[str], start: Path = Path()) -> Path:
    # Path.expanduser raises on a name like Excel's ~$Book.xlsx.
    return (start / os.path.expanduser(path)).resolve()  # noqa: PTH111


class Workspace:
    """It remembers what it has read, so make a new one for each command or run."""

    def __init__(self, folder: Path, observer: Observer | None = None) -> None:
        self.folder, self.observer = folder, observer or Observer()
        self.report_path = folder / "report.html"
        self.private_folder = folder / ".premia"
        self.digests = Digests(self.private_folder / "digests.json")
        self._feature_store: FeatureStore | None = None
        self.known_fresh: dict[tuple[str, str], Artefact] = {}
        """By step and partition. It saves working the same fingerprints out again and again."""

    @cached_property
    def settings_text(self) -> str:
        # A newer premia's study has settings unknown here. Its store gives the better message, so it is opened first.
        _ = self.store
        return read_settings_text(self.folder)

    @cached_property
    def settings(self) -> Settings:
        return resolve_settings(parse_toml(self.settings_text))

    @cached_property
    def compute(self) -> ComputeSettings:
        return self.settings.compute

    def compute_on(self, cluster: str | None, device: str | None) -> None:
        """For this run only. None leaves a setting as it is."""
        if device not in (None, *get_args(Device)):
            raise SettingsError(f"There is no device {device!r}. Choose cpu or gpu.")
        chosen = {name: value for name, value in (("cluster", cluster), ("device", device)) if value is not None}
        self.compute = self.compute.model_copy(update=chosen)

    @cached_property
    def store(self) -> Store:
        return Store(self.folder / "store", self.digests)

    @cached_property
    def input_files(self) -> list[InputFile]:
        """Those named in the settings, then the others in inputs/, with absolute paths."""
        listed = [(self._locate(entry.path), entry) for entry in self.settings.inputs]
        for path, _ in listed:
            if not path.exists():
                raise InputError(f"The input file {path} does not exist. Correct its path, or put it there.")
        known = {path for path, _ in listed}
        for path in sorted((self.folder / "inputs").glob("*")):
            if is_data_file(path.name) and path.exists() and path.resolve() not in known:
                listed.append((path.resolve(), InputFile(path=str(path))))
        if not listed:
            raise InputError(f"The study has no input files. Name some, or put them in {self.folder / 'inputs'}.")
        return [entry.model_copy(update={"path": str(path)}) for path, entry in listed]

    @cached_property
    def input_stamps(self) -> list[list[list[int]]]:
        return [stamps(Path(entry.path)) for entry in self.input_files]

    @cached_property
    def input_hashes(self) -> list[str]:
        # Stamped first, so that a change between hashing a file and reading it is noticed.
        _ = self.input_stamps
        return [self.digests.of(Path(entry.path)) for entry in self.input_files]

    def is_input(self, path: Path) -> bool:
        """Whether a file at this absolute path would be read as an input."""
        places = ("inputs", *(entry.path for entry in self.settings.inputs))
        return any(path.is_relative_to(self._locate(place)) for place in places)

    def read_inputs(self) -> Inputs:
        from premia_sources import read_inputs

        wanted = self.settings.features.characteristics
        return read_inputs(
            self.input_files,
            self.settings.reading,
            None if wanted == "all" else wanted,
            on_file=lambda name: self.observer.note(f"Reading {name}"),
        )

    def feature_store(self, index: Artefact) -> FeatureStore:
        """Shared between steps, so that each year's rows and moments are loaded once."""
        if self._feature_store is None or self._feature_store.index.address != index.address:
            self._feature_store = FeatureStore(self.store, index)
        return self._feature_store

    def _locate(self, path: str) -> Path:
        return absolute(path, self.folder)


def writing(folder: Path, observer: Observer | None = None) -> AbstractContextManager[Workspace]:
    read_settings_text(folder)
    return locked(Workspace(folder, observer))


@contextmanager
def locked(workspace: Workspace) -> Iterator[Workspace]:
    """No other run can change it meanwhile. The lock dies with its process, so it never goes stale."""
    from filelock import FileLock, Timeout

    store = workspace.store  # A newer format is refused before anything is written.
    workspace.private_folder.mkdir(exist_ok=True)
    lock = FileLock(workspace.private_folder / "lock", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        workspace.observer.note("Waiting for another run of this study to finish")
        lock.acquire()
    try:
        store.clear_staging()
        yield workspace
    finally:
        workspace.digests.save()
        lock.release()
