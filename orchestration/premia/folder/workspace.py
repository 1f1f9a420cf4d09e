"""A study's folder, as it stands at one moment: its settings, input files and store."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self, get_args

from premia_schemas.compute_settings import Device
from premia_schemas.errors import InputError, SettingsError
from premia_schemas.file_names import is_data_file
from premia_schemas.input_settings import InputFile
from premia_schemas.inputs import Inputs
from premia_schemas.records import PanelRecord
from premia_schemas.settings import Settings
from premia_store.artefact import Address, Artefact
from premia_store.atomic import is_premia_page
from premia_store.digests import Digests, stamps
from premia_store.store import Store
from premia_study.entries import read_files
from premia_study.panel import Panel
from premia_study.progress import Observer
from premia_study.settings import ModelSpec, changed, model_specs, resolve_settings
from premia_study.system import absolute

SETTINGS_FILE = "study.toml"
_REPORT_NAMES = ("report.html", "premia-report.html")


class Lineup(NamedTuple):
    """What decides which steps a study has."""

    models: tuple[str, ...]
    added: tuple[str, ...] = ()
    """Those of them that the user added."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.models, tuple(name for name in settings.models if "own" in settings.model[name]))


class Workspace:
    """It remembers what it has read, so make a new one for each command or run."""

    def __init__(self, folder: Path, observer: Observer | None = None) -> None:
        self.folder, self.observer = folder, observer or Observer()
        self.private_folder = folder / ".premia"
        self.digests = Digests(self.private_folder / "digests.json")
        self._panels: dict[Address, Panel] = {}
        self.known_fresh: dict[tuple[str, str], Artefact] = {}
        """By step and partition. It saves working the same fingerprints out again and again."""

    @cached_property
    def settings_text(self) -> str:
        # A newer premia's study has settings unknown here. Its store gives the better message, so it is opened first.
        _ = self.store
        return read_settings_text(self.folder)

    @cached_property
    def settings(self) -> Settings:
        return settings_of(self.settings_text)

    @cached_property
    def specs(self) -> dict[str, ModelSpec]:
        return model_specs(self.settings)

    @property
    def lineup(self) -> Lineup:
        return Lineup.of(self.settings)

    def compute_on(self, cluster: str | None, device: str | None) -> None:
        """For this run only. None leaves a setting as it is."""
        if device not in (None, *get_args(Device)):
            raise SettingsError(f"There is no device {device!r}. Choose cpu or gpu.")
        chosen = {name: value for name, value in (("cluster", cluster), ("device", device)) if value is not None}
        self.settings = changed(self.settings, "compute", **chosen)

    @cached_property
    def store(self) -> Store:
        return Store(self.folder / "store", self.digests)

    @property
    def report_path(self) -> Path:
        """report.html, unless that is a file of the user's own."""
        for path in (self.folder / name for name in _REPORT_NAMES):
            if not path.exists() or (path.is_file() and (is_premia_page(path) or not path.stat().st_size)):
                return path
        raise SettingsError(f"premia wrote neither of {' and '.join(_REPORT_NAMES)} in {self.folder}. Move one away.")

    @cached_property
    def input_files(self) -> list[InputFile]:
        """Those named in the settings, then the others in inputs/, with absolute paths."""
        listed = [(self._locate(entry.path), entry) for entry in self.settings.inputs]
        for path, entry in listed:
            if not path.exists():
                raise InputError(f"The input file {path} does not exist. Correct its path, or put it there.")
            if Path(entry.path).is_absolute() and not self.settings.made_in:
                self._refuse_an_originals_file(path)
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
        return read_files(self.input_files, self.settings, lambda name: self.observer.note(f"Reading {name}"))

    def panel(self, index: Artefact) -> Panel:
        """The panel that `index` lists the years of. It is shared, so that each year's rows are loaded once."""
        if index.address not in self._panels:
            record = PanelRecord.model_validate(index.record)

            def read_year(year: int, name: str, columns: list[str] | None) -> Any:
                return self.store.part(Address(*record.years[year].address)).table(name, columns)

            self._panels = {index.address: Panel(record, index.tables, read_year)}
        return self._panels[index.address]

    def _locate(self, path: str) -> Path:
        return absolute(path, self._first_folder if path.startswith("..") else self.folder)

    @cached_property
    def _first_folder(self) -> Path:
        """Where paths that lead out of the study start: here, unless it was moved without any of those files."""
        outside = [entry.path for entry in self.settings.inputs if entry.path.startswith("..")]
        came_along = any(absolute(path, self.folder).exists() for path in outside)
        return self.folder if came_along or not self.settings.made_in else Path(self.settings.made_in)

    def _refuse_an_originals_file(self, path: Path) -> None:
        """premia 0.1 wrote absolute paths, which in a copy of a project still lead to the original's data."""
        for here in self.folder.parents:
            for there in (parent for parent in path.parents if parent != here):
                twin, original = here / path.relative_to(there), there / self.folder.relative_to(here)
                if twin.exists() and (original / SETTINGS_FILE).is_file() and not twin.samefile(path):
                    raise SettingsError(
                        f"This study is a copy of {original} and reads that project's {path}, though {twin} lies "
                        f"beside it. In {SETTINGS_FILE}, give the path of the one that you mean relative to the study."
                    )


def read_settings_text(folder: Path) -> str:
    path = folder / SETTINGS_FILE
    if not path.is_file():
        raise SettingsError(f"{folder} is not a study: {_where_else(folder)}")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise SettingsError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def _where_else(folder: Path) -> str:
    if above := next((parent for parent in folder.parents if (parent / SETTINGS_FILE).is_file()), None):
        return f"name the study's own folder, {above}."
    cause = f"it has no {SETTINGS_FILE}" if folder.exists() else "there is no such folder"
    return f"{cause}. Check the name, or start a study with `premia init`."


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = f" That line is `{text.splitlines()[int(place[1]) - 1].strip()}`." if place else ""
        raise SettingsError(
            f"{SETTINGS_FILE} is not valid TOML: {error}.{line} Text goes in quotes, true and false are in lower "
            "case, decimals take a point, and paths take / and not \\."
        ) from error


def settings_of(text: str) -> Settings:
    written = parse_toml(text)
    try:
        return resolve_settings(written)
    except SettingsError as error:
        raise SettingsError(f"{SETTINGS_FILE}: {error}") from error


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
        Path(lock.lock_file).touch()  # By this the UI sees that a run has begun.
        yield workspace
    finally:
        workspace.digests.save()
        lock.release()
