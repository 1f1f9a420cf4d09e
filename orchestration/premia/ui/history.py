"""Each study has its own Dagster home, which holds the history of its runs and nothing of its results."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import dagster as dg
from sqlalchemy.exc import DatabaseError

from premia.assets.automation import unfinished_runs
from premia.assets.mirror import Mirror
from premia.folder.workspace import Workspace
from premia_schemas.errors import StoreError
from premia_store.atomic import write_atomically

_CONFIGURATION = Path(__file__).with_name("dagster.yaml")


@contextmanager
def dagster_home(workspace: Workspace) -> Iterator[Path]:
    """Dagster puts its path into a database's URL unescaped, so one with %, ? or # is reached through a link."""
    if not set("%?#") & set(str(workspace.private_folder)):
        yield workspace.private_folder / "dagster"
        return
    with TemporaryDirectory(prefix="premia-") as temporary:
        (link := Path(temporary, "study")).symlink_to(workspace.private_folder, target_is_directory=True)
        yield link / "dagster"


def catch_up(workspace: Workspace, home: Path) -> None:
    """Records what has happened since the UI was last open. No server may be running."""
    try:
        if not home.exists():
            _create(home)
        write_atomically(home / _CONFIGURATION.name, _CONFIGURATION.read_bytes())
        with dg.DagsterInstance.from_config(str(home)) as instance:
            for run in unfinished_runs(instance):
                instance.report_run_failed(run, "The run's process was stopped. Finished fits are kept.")
            Mirror(instance, workspace).report()
    except (DatabaseError, sqlite3.DatabaseError) as error:
        raise StoreError(
            f"Dagster could not keep its history of runs: {getattr(error, 'orig', error)}. If the disk is full, free "
            f"some space; if not, delete {workspace.private_folder / home.name}, which holds no results."
        ) from error


def _create(home: Path) -> None:
    """Made aside and renamed, since a database that is killed half made cannot be opened again."""
    unfinished = home.with_suffix(".new")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir()
    shutil.copy(_CONFIGURATION, unfinished)
    with dg.DagsterInstance.from_config(str(unfinished)) as instance:
        # Each of the three databases is created on first use.
        _ = instance.run_storage, instance.event_log_storage, instance.schedule_storage
    unfinished.rename(home)
