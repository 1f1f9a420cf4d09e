"""Tells whether a study's files are still on their way, so that half a file is never read."""

import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from premia.folder.settings_file import SETTINGS_FILE
from premia.folder.workspace import Workspace
from premia.process.progress import Observer
from premia_schemas.errors import PremiaError
from premia_schemas.file_names import files_under

# How long files must have been still before a run that nobody is watching reads them.
QUIET_SECONDS = 10


def study_files(folder: Path) -> list[Path]:
    """The settings and every input file. If they cannot be listed, the run that follows will say why."""
    files = [folder / SETTINGS_FILE]
    with suppress(PremiaError, OSError):
        files += [file for entry in Workspace(folder).input_files for file in files_under(Path(entry.path))]
    return files


def arriving_file(folder: Path, quiet_seconds: float = 0) -> Path | None:
    """A file that a program has open for writing, or that changed within `quiet_seconds`."""
    for file in study_files(folder):
        with suppress(OSError):
            if 0 <= time.time() - file.stat().st_ctime < quiet_seconds or _has_writer(file):
                return file
    return None


def wait_for_files(folder: Path, observer: Observer, quiet_seconds: float = 0) -> None:
    announced = None
    while file := arriving_file(folder, quiet_seconds):
        if file != announced:
            observer.note(f"Waiting for {file.name}, which is still being written")
            announced = file
        time.sleep(0.5)


def _has_writer(file: Path) -> bool:
    """Linux refuses a read lease on a file that is open for writing. That exposes even a stalled copy."""
    if sys.platform != "linux" or not file.is_file():
        return False
    import fcntl

    with file.open("rb") as opened:
        # Should a writer come during this instant, the default signal would end the process.
        fcntl.fcntl(opened, fcntl.F_SETSIG, signal.SIGURG)
        try:
            fcntl.fcntl(opened, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except BlockingIOError:
            # NFS gives the same refusal whenever the server has not delegated the file.
            return _is_on_a_local_disk(file)
    return False


def _is_on_a_local_disk(file: Path) -> bool:
    import psutil

    mounts = [mount for mount in psutil.disk_partitions(all=True) if file.is_relative_to(mount.mountpoint)]
    innermost = max(mounts, key=lambda mount: len(mount.mountpoint), default=None)
    return innermost is not None and not innermost.fstype.startswith(("nfs", "cifs", "smb"))
