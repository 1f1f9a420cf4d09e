"""Keeps a study up to date while its UI is open: when files arrive, and once a month."""

import json
import time
import uuid
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import dagster as dg

from premia.assets.features import has_failed_check
from premia.assets.instance import close_dead_runs
from premia.assets.resources import GraphShape, range_tags
from premia.folder.arrivals import QUIET_SECONDS, arriving_file, study_files
from premia.folder.workspace import Workspace
from premia.steps.plan import has_stale_forecasts, plan
from premia.steps.results import REPORT
from premia_schemas.errors import PremiaError
from premia_store.digests import stamps
from premia_store.fingerprints import fingerprint

_LOOK_EVERY_SECONDS = 3
_UP_TO_DATE = "The study is up to date."


@dataclass(frozen=True)
class _Sighting:
    """The sensor's cursor. Each state of the files is acted on once, so a bad file cannot cause a loop."""

    session: str
    files: str
    since: float
    acted_on: bool


class _Updates:
    """Decides when to update. A new one, as after a restart, takes up an update that was cut short."""

    def __init__(self, folder: Path, shape: GraphShape) -> None:
        self._folder, self._shape, self._session = folder, shape, uuid.uuid4().hex

    def on_files(self, context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        unfinished, seen = close_dead_runs(context.instance), self._look(context.cursor)
        context.update_cursor(json.dumps(asdict(seen)))
        if seen.acted_on:
            return dg.SkipReason("No file has changed.")
        if time.time() - seen.since < QUIET_SECONDS or arriving_file(self._folder):
            return dg.SkipReason("Waiting for the files to be complete.")
        if unfinished:
            return dg.SkipReason("Waiting for a run to finish.")
        if obstacle := self._obstacle():
            return dg.SkipReason(obstacle)
        context.update_cursor(json.dumps(asdict(replace(seen, acted_on=True))))
        # The report, not the whole plan: a study that was run on some years only is left so until it changes.
        with suppress(PremiaError, OSError):
            workspace = Workspace(self._folder)
            if (
                REPORT.fresh(workspace)
                and not has_stale_forecasts(workspace)
                and not has_failed_check(context.instance)
            ):
                return dg.SkipReason(_UP_TO_DATE)
        return self._request()

    def monthly(self) -> dg.RunRequest | dg.SkipReason:
        if not self._has_been_run():
            return dg.SkipReason("The study has not been run yet.")
        if obstacle := self._obstacle():
            return dg.SkipReason(obstacle)
        with suppress(PremiaError, OSError):
            if all(task.state == "fresh" for task in plan(Workspace(self._folder))):
                return dg.SkipReason(_UP_TO_DATE)
        return self._request()

    def _look(self, cursor: str | None) -> _Sighting:
        files = fingerprint(_stamps_by_name(self._folder))
        last = _Sighting(**json.loads(cursor)) if cursor else None
        if last is None or last.session != self._session:
            # Opening the UI on a new study should not set hours of fitting off unasked.
            return _Sighting(self._session, files, time.time(), acted_on=not self._has_been_run())
        return last if last.files == files else _Sighting(self._session, files, time.time(), acted_on=False)

    def _has_been_run(self) -> bool:
        return bool(Workspace(self._folder).store.versions(REPORT.name, REPORT.partition(None)))

    def _obstacle(self) -> str | None:
        """Why a run could not even start."""
        try:
            if GraphShape.of(Workspace(self._folder).settings) == self._shape:
                return None
        except (PremiaError, OSError) as error:
            return str(error)
        return "The models or test years in study.toml have changed. Waiting for `Reload definitions`."

    def _request(self) -> dg.RunRequest:
        years = self._shape.partitions().get_partition_keys()
        return dg.RunRequest(tags=range_tags(years[0], years[-1]))


def _stamps_by_name(folder: Path) -> dict[str, list[list[int]]]:
    found = {}
    for file in study_files(folder):
        # A file can vanish between being listed and being looked at.
        with suppress(OSError):
            found[str(file)] = stamps(file)
    return found


def automation(folder: Path, shape: GraphShape) -> dg.Definitions:
    updates = _Updates(folder, shape)
    job = dg.define_asset_job("update", description="Brings the whole study up to date, doing only what is stale.")

    @dg.sensor(
        job=job,
        minimum_interval_seconds=_LOOK_EVERY_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description=f"Updates the study once its files have changed and then been still for {QUIET_SECONDS} seconds.",
    )
    def input_files_changed(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        return updates.on_files(context)

    @dg.schedule(
        job=job,
        cron_schedule="0 6 1 * *",
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="On the first of each month, does whatever is stale or missing.",
    )
    def monthly_update() -> dg.RunRequest | dg.SkipReason:
        return updates.monthly()

    return dg.Definitions(jobs=[job], sensors=[input_files_changed], schedules=[monthly_update])
