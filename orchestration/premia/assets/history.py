"""Dagster's record of runs, which a killed process leaves saying that its run goes on."""

import time

import dagster as dg
import psutil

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
