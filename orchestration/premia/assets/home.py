"""Each study has its own Dagster home, which holds the history of its runs and nothing of its results."""

import shutil
from pathlib import Path

import dagster as dg

from premia.workspace import Workspace

_CONFIGURATION = """\
telemetry:
  enabled: false
nux:
  enabled: false
# Runs of one study take turns anyway, under its lock.
concurrency:
  runs:
    max_concurrent_runs: 1
"""


def dagster_home(workspace: Workspace) -> Path:
    """Made aside and renamed, since a database that is killed half made cannot be opened again."""
    home = workspace.private_folder / "dagster"
    if not home.exists():
        unfinished = home.with_suffix(".new")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        (unfinished / "dagster.yaml").write_text(_CONFIGURATION)
        with dg.DagsterInstance.from_config(str(unfinished)) as instance:
            # Each of the three databases is created on first use.
            _ = instance.run_storage, instance.event_log_storage, instance.schedule_storage
        unfinished.rename(home)
    return home
