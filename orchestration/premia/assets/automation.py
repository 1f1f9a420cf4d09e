"""While a study's UI is open, keeps its picture true, and updates it when files arrive and once a month.

Dagster's automation conditions go by events alone: they know nothing of a changed setting or a half-copied file.
"""

import json
import time
import uuid
from collections.abc import Sequence
from pathlib import Path

import dagster as dg

from premia.assets.mirror import Mirror
from premia.assets.shape import GraphShape, range_tags
from premia.folder.arrivals import QUIET_SECONDS, arriving_file, file_stamps
from premia.folder.workspace import Workspace
from premia.steps.plan import has_stale_forecasts, plan
from premia.steps.results import EVALUATION, REPORT
from premia_schemas.errors import PremiaError
from premia_store.fingerprints import fingerprint

JOB = "update"
SCOPE_TAG = "premia/scope"
"""With `study` a run builds all that is stale, whatever was selected, and with `results` all but the models."""
_LOOK_EVERY_SECONDS, _LOOK_FOR_DAMAGE_SECONDS = 3, 300


def unfinished_runs(instance: dg.DagsterInstance) -> Sequence[dg.DagsterRun]:
    going = [status for status in dg.DagsterRunStatus if status.name not in ("SUCCESS", "FAILURE", "CANCELED")]
    return instance.get_runs(dg.RunsFilter(statuses=going))


def automation(folder: Path, shape: GraphShape) -> dg.Definitions:
    job = dg.define_asset_job(JOB, description="Brings the whole study up to date, doing only what is stale.")
    # So that an update which was cut short is taken up when the UI is opened again.
    session, running = uuid.uuid4().hex, dg.DefaultSensorStatus.RUNNING

    @dg.sensor(minimum_interval_seconds=_LOOK_EVERY_SECONDS, default_status=running)
    def show_status(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        """Shows what `premia status` says, and what commands have built. It never starts a run."""
        # Dagster's databases are slow to open, so they are left shut until something has changed.
        written = [path.stat().st_mtime_ns for name in ("store", ".premia/lock") for path in folder.glob(name)]
        state = fingerprint([session, file_stamps(folder), written, time.time() // _LOOK_FOR_DAMAGE_SECONDS])
        if state == context.cursor:
            return dg.SkipReason("Nothing has changed.")
        if unfinished_runs(context.instance) or arriving_file(folder):
            return dg.SkipReason("Waiting for a run or a copy to finish.")
        Mirror(context.instance, Workspace(folder)).report()
        context.update_cursor(state)
        return dg.SkipReason("The assets show the store as it is.")

    @dg.sensor(job=job, minimum_interval_seconds=_LOOK_EVERY_SECONDS, default_status=running)
    def input_files_changed(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Updates the study once its files have changed and then been still. Each change is tried once."""
        files, cursor = fingerprint([session, file_stamps(folder)]), json.loads(context.cursor or "{}")
        if files not in cursor:
            context.update_cursor(json.dumps(cursor := {files: time.time()}))
        if cursor[files] is None:
            return dg.SkipReason("No file has changed.")
        if time.time() - cursor[files] < QUIET_SECONDS or arriving_file(folder):
            return dg.SkipReason("Waiting for the files to be complete.")
        if unfinished_runs(context.instance):
            return dg.SkipReason("Waiting for a run to finish.")
        context.update_cursor(json.dumps({files: None}))
        return _request(Workspace(folder), shape, fill_gaps=False)

    @dg.schedule(job=job, cron_schedule="0 6 1 * *", default_status=dg.DefaultScheduleStatus.RUNNING)
    def monthly_update() -> dg.RunRequest | dg.SkipReason:
        """On the first of each month, does whatever is stale or missing."""
        return _request(Workspace(folder), shape, fill_gaps=True)

    return dg.Definitions(jobs=[job], sensors=[show_status, input_files_changed], schedules=[monthly_update])


def _request(workspace: Workspace, shape: GraphShape, fill_gaps: bool) -> dg.RunRequest | dg.SkipReason:
    """Without `fill_gaps`, a study that was run on some models or years only is left so until its fits go stale."""
    if not workspace.store.versions(REPORT.name, REPORT.partition(None)):
        # Hours of fitting must not start unasked.
        return dg.SkipReason("The study has not been run yet.")
    try:
        tasks = [task for task in plan(workspace) if task.state != "fresh"]
    except PremiaError as error:
        return dg.SkipReason(f"Updates are on hold: {error}")
    scope = "study" if fill_gaps or not EVALUATION.fresh(workspace) or has_stale_forecasts(workspace) else "results"
    if not tasks or (scope == "results" and REPORT.fresh(workspace)):
        return dg.SkipReason("The study is up to date.")
    # A failed run turns all that it selected red. So it selects the first stale asset, and then goes on.
    first = tasks[0].step.asset if scope == "study" else REPORT.asset
    years = [task.year for task in tasks if task.step.asset == first and task.year in shape.years and task.year]
    if first not in shape.steps or (shape.steps[first].by_year and not years):
        first = REPORT.asset
    tags = {SCOPE_TAG: scope} | (range_tags(years[0], years[-1]) if shape.steps[first].by_year else {})
    return dg.RunRequest(asset_selection=[dg.AssetKey(first)], tags=tags)
