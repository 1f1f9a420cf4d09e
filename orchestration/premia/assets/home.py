"""Each study has its own Dagster home, which holds the history of its runs and nothing of its results."""

import shutil
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any, TextIO, cast

import dagster as dg
from filelock import FileLock
from sqlalchemy.exc import DatabaseError

from premia.assets.history import close_dead_runs
from premia.folder.workspace import Workspace
from premia_schemas.errors import StoreError
from premia_store.atomic import write_atomically

_CONFIGURATION = Path(__file__).with_name("dagster.yaml")


def dagster_home(workspace: Workspace) -> Path:
    """Made aside and renamed, since a database that is killed half made cannot be opened again."""
    home = workspace.private_folder / "dagster"
    workspace.private_folder.mkdir(exist_ok=True)
    with FileLock(home.with_suffix(".lock")), _explaining_database_errors(home):
        if not home.exists():
            unfinished = home.with_suffix(".new")
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            _configure(unfinished)
            with dg.DagsterInstance.from_config(str(unfinished)) as instance:
                # Each of the three databases is created on first use.
                _ = instance.run_storage, instance.event_log_storage, instance.schedule_storage
            unfinished.rename(home)
        _configure(home)
    return home


@contextmanager
def dagster_instance(workspace: Workspace) -> Iterator[dg.DagsterInstance]:
    """The study's history, with the runs that were killed marked as failed."""
    home = dagster_home(workspace)
    with _explaining_database_errors(home), dg.DagsterInstance.from_config(str(home)) as instance:
        close_dead_runs(instance)
        yield instance


def _configure(home: Path) -> None:
    write_atomically(home / _CONFIGURATION.name, _CONFIGURATION.read_bytes())


class _WithoutFailedWrites:
    """Dagster prints each event that it could not store, SQL and all, before it raises the error."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return len(text) if text.startswith("Exception while writing logger call") else self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def _explaining_database_errors(home: Path) -> Iterator[None]:
    try:
        with redirect_stderr(cast(TextIO, _WithoutFailedWrites(sys.stderr))):
            yield
    except (DatabaseError, sqlite3.DatabaseError) as error:
        raise StoreError(
            f"Dagster could not keep its history of runs: {getattr(error, 'orig', error)}. If the disk is full, free "
            f"some space and run again; if not, delete {home}, which holds no results. Finished fits are kept."
        ) from error
