"""Each study has its own Dagster home, which holds the history of its runs and nothing of its results."""

import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import dagster as dg
import psutil
from filelock import FileLock
from sqlalchemy.exc import DatabaseError

from premia.folder.workspace import Workspace
from premia_schemas.errors import StoreError
from premia_store.atomic import write_atomically

_UNFINISHED = [
    dg.DagsterRunStatus.QUEUED,
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
    dg.DagsterRunStatus.CANCELING,
]
# A run names its process only once it has started.
_LONGEST_START_SECONDS = 120
# A process's creation time is derived from the boot time, which moves when the clock is corrected.
_CLOCK_SLACK_SECONDS = 60


def close_dead_runs(instance: dg.DagsterInstance) -> list[dg.DagsterRun]:
    """Marks the runs whose process is gone as failed. Returns those that really are unfinished."""
    alive = []
    for record in instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED)):
        if _is_alive(instance, record):
            alive.append(record.dagster_run)
        # Read again, since it may have ended well a moment ago.
        elif (run := instance.get_run_by_id(record.dagster_run.run_id)) and not run.is_finished:
            instance.report_run_failed(run, "The run's process was stopped. Finished fits are kept.")
    return alive


def _is_alive(instance: dg.DagsterInstance, record: dg.RunRecord) -> bool:
    if record.dagster_run.status == dg.DagsterRunStatus.QUEUED:
        return True
    for start in instance.all_logs(record.dagster_run.run_id, of_type=dg.DagsterEventType.RUN_START):
        try:
            process = psutil.Process(start.get_dagster_event().pid)
            reuses_the_id = process.create_time() > start.timestamp + _CLOCK_SLACK_SECONDS
            return not reuses_the_id and process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False
    return time.time() - record.update_timestamp.timestamp() < _LONGEST_START_SECONDS


_CONFIGURATION = Path(__file__).with_name("dagster.yaml")


@contextmanager
def dagster_home(workspace: Workspace) -> Iterator[Path]:
    """Made aside and renamed, since a database that is killed half made cannot be opened again."""
    workspace.private_folder.mkdir(exist_ok=True)
    with _plain_path(workspace.private_folder) as private:
        home = private / "dagster"
        with FileLock(home.with_suffix(".lock")), _explaining_database_errors(workspace):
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
        yield home


@contextmanager
def dagster_instance(workspace: Workspace) -> Iterator[dg.DagsterInstance]:
    """The study's history, with the runs that were killed marked as failed."""
    with (
        dagster_home(workspace) as home,
        _explaining_database_errors(workspace),
        dg.DagsterInstance.from_config(str(home)) as instance,
    ):
        close_dead_runs(instance)
        yield instance


@contextmanager
def _plain_path(folder: Path) -> Iterator[Path]:
    """Dagster puts its path into a database's URL unescaped, so one with %, ? or # is reached through a link."""
    if not set("%?#") & set(str(folder)):
        yield folder
        return
    with TemporaryDirectory(prefix="premia-") as temporary:
        link = Path(temporary, "study")
        link.symlink_to(folder, target_is_directory=True)
        yield link


def _configure(home: Path) -> None:
    write_atomically(home / _CONFIGURATION.name, _CONFIGURATION.read_bytes())


@contextmanager
def _explaining_database_errors(workspace: Workspace) -> Iterator[None]:
    home = workspace.private_folder / "dagster"
    try:
        yield
    except (DatabaseError, sqlite3.DatabaseError) as error:
        raise StoreError(
            f"Dagster could not keep its history of runs: {getattr(error, 'orig', error)}. If the disk is full, free "
            f"some space and run again; if not, delete {home}, which holds no results. Finished fits are kept."
        ) from error
