"""Tells whether a study's files are still on their way, so that half a file is never read."""

import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from premia.folder.workspace import SETTINGS_FILE, Workspace
from premia_schemas.errors import PremiaError
from premia_schemas.file_names import files_under
from premia_store.digests import changed_ns, stamps
from premia_study.progress import Observer

# How long files must have been still before a run that nobody is watching reads them.
QUIET_SECONDS = 10


def study_files(folder: Path) -> list[Path]:
    """The settings and every input file. If they cannot be listed, the run that follows will say why."""
    files = [folder / SETTINGS_FILE]
    with suppress(PremiaError, OSError):
        files += [file for entry in Workspace(folder).input_files for file in files_under(Path(entry.path))]
    return files


def file_stamps(folder: Path) -> dict[str, list[list[int]]]:
    """They change whenever any of the study's files does."""
    found = {}
    for file in study_files(folder):
        # A file can vanish between being listed and being looked at.
        with suppress(OSError):
            found[str(file)] = stamps(file)
    return found


def arriving_file(folder: Path, quiet_seconds: float = 0) -> Path | None:
    """A file that a program has open for writing, or that changed within `quiet_seconds`."""
    being_written = _open_for_writing()
    for file in study_files(folder):
        with suppress(OSError):
            if str(file) in being_written or 0 <= time.time() - changed_ns(file.stat()) / 1e9 < quiet_seconds:
                return file
    return None


def wait_for_files(folder: Path, observer: Observer, quiet_seconds: float = 0) -> None:
    announced = None
    while file := arriving_file(folder, quiet_seconds):
        if file != announced:
            observer.note(f"Waiting for {file.name}, which is still being written")
            announced = file
        time.sleep(0.5)


def _open_for_writing() -> set[str]:
    """This exposes even a stalled copy. Only Linux says how a file was opened."""
    if sys.platform != "linux":
        return set()
    files = (file for process in psutil.process_iter(["open_files"]) for file in process.info["open_files"] or ())
    return {file.path for file in files if file.mode != "r"}
