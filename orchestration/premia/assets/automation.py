"""Keeps a study up to date while its UI is open: when files arrive, and once a month."""

import time
from pathlib import Path

import dagster as dg

from premia.plan import plan
from premia.settings_file import SETTINGS_FILE
from premia.workspace import Workspace
from premia_schemas.errors import PremiaError
from premia_store.digests import stamps
from premia_store.fingerprints import fingerprint

_LOOK_EVERY_SECONDS = 5
# A file that has changed this recently may still be on its way.
QUIET_SECONDS = 15


def range_tags(first: int | str, last: int | str) -> dict[str, str]:
    return {"dagster/asset_partition_range_start": str(first), "dagster/asset_partition_range_end": str(last)}


def automation(folder: Path, partitions: dg.TimeWindowPartitionsDefinition) -> dg.Definitions:
    job = dg.define_asset_job(
        "update", description="Brings the whole study up to date, doing only what is stale."
    )

    def request() -> dg.RunRequest | dg.SkipReason:
        if _is_up_to_date(folder):
            return dg.SkipReason("The study is up to date.")
        years = partitions.get_partition_keys()
        return dg.RunRequest(tags=range_tags(years[0], years[-1]))

    @dg.sensor(
        job=job,
        minimum_interval_seconds=_LOOK_EVERY_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description=f"Updates the study once its files have changed and then been still for {QUIET_SECONDS} seconds.",
    )
    def input_files_changed(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        now = _file_stamps(folder)
        seen = fingerprint(now)
        if context.cursor == seen:
            return dg.SkipReason("No file has changed.")
        if _are_changing(now):
            return dg.SkipReason("A file is still changing.")
        never_run = context.cursor is None and not Workspace(folder).store.root.exists()
        context.update_cursor(seen)
        # Opening the UI on a new study should not set hours of fitting off unasked.
        return dg.SkipReason("The study has not been run yet.") if never_run else request()

    @dg.schedule(
        job=job,
        cron_schedule="0 6 1 * *",
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="On the first of each month, does whatever is stale.",
    )
    def monthly_update() -> dg.RunRequest | dg.SkipReason:
        return (
            dg.SkipReason("A file is still changing.") if _are_changing(_file_stamps(folder)) else request()
        )

    return dg.Definitions(jobs=[job], sensors=[input_files_changed], schedules=[monthly_update])


def _file_stamps(folder: Path) -> list[list[int]]:
    try:
        paths = [Path(entry.path) for entry in Workspace(folder).input_files]
    except PremiaError:
        # The run that follows reports the cause, where the user will see it.
        paths = []
    return [stamp for path in (folder / SETTINGS_FILE, *paths) for stamp in stamps(path)]


def _are_changing(file_stamps: list[list[int]]) -> bool:
    now = time.time_ns()
    return any(
        0 <= now - moment < QUIET_SECONDS * 1e9 for _, *moments, _ in file_stamps for moment in moments
    )


def _is_up_to_date(folder: Path) -> bool:
    try:
        return all(task.state == "fresh" for task in plan(Workspace(folder)))
    except PremiaError:
        return False
