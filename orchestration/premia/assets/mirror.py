"""The events that bring Dagster's picture into line with the store, whichever run or command changed it."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import dagster as dg

from premia.assets import checks
from premia.assets.checks import Verdict
from premia.assets.metadata import describe
from premia.assets.shape import GraphShape, input_key
from premia.folder.workspace import SETTINGS_FILE, Workspace
from premia.steps.features import FEATURES
from premia.steps.plan import Task, plan
from premia.steps.results import EVALUATION
from premia.steps.step import Year
from premia_schemas.errors import LeakError, PremiaError, SettingsError
from premia_schemas.result_tables import tables_of
from premia_sources.input_names import name_inputs
from premia_store.artefact import Artefact
from premia_store.fingerprints import fingerprint

Event = dg.AssetMaterialization | dg.AssetObservation | dg.AssetCheckEvaluation
_VERSION, _TOLD, _EVENTS_READ = "dagster/data_version", "premia/stored_as", 1000


class Mirror:
    """Record each event before asking for the next: a check is dated against its asset's last event."""

    def __init__(self, instance: dg.DagsterInstance, workspace: Workspace) -> None:
        self._instance, self._workspace, self._shape = instance, workspace, GraphShape.of(workspace)
        self._shown, self._told = cache(self._read_shown), set[tuple[str, Year]]()
        self._latest: dict[str, Sequence[dg.EventLogRecord]] = {}

    def report(self) -> None:
        """Outside any run."""
        for event in self.events():
            self._instance.report_runless_asset_event(event)
        self._workspace.digests.save()

    def events(self, failure: PremiaError | None = None, owed: Collection[tuple[str, Year]] = ()) -> Iterator[Event]:
        """`failure` is why the features could not be built just now. What is `owed` gets an event though reused."""
        try:
            tasks, error = plan(self._workspace), None
        except PremiaError as refusal:
            tasks, error = [], refusal
        yield from self._observations()
        for asset in self._shape.steps:
            for year in self._years(asset):
                yield from self.built(asset, year, again=(asset, year) in owed and (asset, year) not in self._told)
        yield from self._validity(error, failure)
        yield from self._results(tasks, error)

    def built(self, asset: str, year: Year, again: bool = False) -> Iterator[Event]:
        """Nothing for a result that Dagster shows already, so that what was reused does not look refitted."""
        if (step := self._shape.steps.get(asset)) is None:
            return
        store, partition = self._workspace.store, str(year) if year else None
        shown, fresh = self._shown(asset), self._fresh(asset, year)
        if not (artefact := fresh or (None if partition in shown else store.latest(step.name, step.partition(year)))):
            return
        # A view lies in its source's folder, so it is told anew when that changes, though its own version may stay.
        told = fingerprint([artefact.folder.name, artefact.address]) if fresh else "stale"
        if shown.get(partition) == told and not again:
            return
        tags = {_VERSION: artefact.address.fingerprint, _TOLD: told}
        tags |= {} if step is FEATURES else {"dagster/code_version": "premia"}
        for parent in self._shape.parents(step):
            for parents_year in [year] if year and self._shape.steps[parent].by_year else self._years(parent):
                yield from self.built(parent, parents_year)
            # What Dagster would record of the parent had it emitted this event. It judges `Unsynced` by these.
            if parent not in self._latest:
                self._latest[parent] = self._instance.fetch_materializations(dg.AssetKey(parent), 1).records
            for record in self._latest[parent]:
                tags[f"dagster/input_data_version/{parent}"] = _tag(record, _VERSION)
                tags[f"dagster/input_event_pointer/{parent}"] = str(record.storage_id)
        shown[partition] = told
        self._told.add((asset, year))
        self._latest.pop(asset, None)
        metadata = describe(asset, year, artefact, self._workspace) if fresh else {}
        yield dg.AssetMaterialization(asset, "Reused: nothing was built." if again else None, metadata, partition, tags)

    def _years(self, asset: str) -> Iterable[Year]:
        return self._shape.years if self._shape.steps[asset].by_year else [None]

    def _fresh(self, asset: str, year: Year = None) -> Artefact | None:
        with suppress(PremiaError):
            if FEATURES.fresh(self._workspace) and (year is None or year in FEATURES.splits(self._workspace)):
                return self._shape.steps[asset].fresh(self._workspace, year)
        return None

    def _read_shown(self, asset: str) -> dict[str | None, str]:
        """Each partition's version. It is blank where a failed run has left the partition red."""
        key, instance = dg.AssetKey(asset), self._instance
        records = instance.fetch_materializations(key, _EVENTS_READ).records
        shown = {record.partition_key: _tag(record, _TOLD) for record in reversed(records)}
        if self._shape.steps[asset].by_year:
            states = instance.get_status_by_partition(key, list(filter(None, shown)), self._shape.partitions) or {}
            return shown | {year: "" for year, state in states.items() if state == dg.AssetPartitionStatus.FAILED}
        for failed in instance.get_run_records(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]), limit=1):
            was_selected = key in (failed.dagster_run.asset_selection or [key])
            if was_selected and records and records[0].timestamp < (failed.start_time or failed.end_time or 0):
                return {None: ""}
        return shown

    def _observations(self) -> Iterator[Event]:
        paths = {SETTINGS_FILE: self._workspace.folder / SETTINGS_FILE}
        with suppress(PremiaError):
            paths |= {name: Path(entry.path) for name, entry in name_inputs(self._workspace.input_files).items()}
        for name, path in paths.items():
            seen = self._instance.fetch_observations(input_key(name), 1).records
            if path.exists() and [digest := self._workspace.digests.of(path)] != [_tag(one, _VERSION) for one in seen]:
                metadata = {"path": dg.MetadataValue.path(path)}
                yield dg.AssetObservation(input_key(name), metadata=metadata, tags={_VERSION: digest})

    def _validity(self, error: PremiaError | None, failure: PremiaError | None) -> Iterator[Event]:
        """While the features are merely stale, nothing is known of the inputs, and their last verdicts stand."""
        key, failure = dg.AssetKey(FEATURES.asset), failure or error
        valid, failed, of_settings = Verdict(), Verdict(False, str(failure)), isinstance(error, SettingsError)
        yield from self._check(input_key(SETTINGS_FILE), checks.VALID, failed if of_settings else valid)
        if isinstance(failure, LeakError):
            yield from self._check(key, checks.INPUTS_VALID, valid)
            yield from self._check(key, checks.NO_LEAK, failed)
        elif failure and not of_settings:
            yield from self._check(key, checks.INPUTS_VALID, failed)
            for name in (name for name in self._shape.inputs[1:] if checks.is_named(name, failure)):
                yield from self._check(input_key(name), checks.VALID, failed)
        elif features := self._fresh(FEATURES.asset):
            yield from self._check(key, checks.INPUTS_VALID, valid)
            yield from self._check(key, checks.NO_LEAK, checks.without_leak(features))
            for name in self._shape.inputs[1:]:
                yield from self._check(input_key(name), checks.VALID, checks.as_read(name, features))

    def _results(self, tasks: list[Task], error: PremiaError | None) -> Iterator[Event]:
        for asset, step in self._shape.steps.items():
            key = dg.AssetKey(asset)
            on_hold = Verdict(False, f"Updates are on hold: {error}", is_error=step is FEATURES)
            if self._shown(asset):
                yield from self._check(key, checks.UP_TO_DATE, on_hold if error else checks.up_to_date(step, tasks))
            if tables_of(asset) and (artefact := self._fresh(asset)):
                yield from self._check(key, checks.SCHEMAS, partial(checks.meets_schemas, asset, artefact))
                if step is EVALUATION:
                    simulated = FEATURES.panel(self._workspace).record.simulated
                    yield from self._check(key, checks.PLAUSIBLE, checks.is_plausible(artefact, simulated))

    def _check(self, asset: dg.AssetKey, name: str, verdict: Verdict | Callable[[], Verdict]) -> Iterator[Event]:
        """Nothing if Dagster has this verdict. One given as a function is slow, and is reached once for each result."""
        record = self._instance.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(asset, name))
        if record and record.event and isinstance(last := record.evaluation, dg.AssetCheckEvaluation):
            built = self._instance.get_latest_materialization_event(asset)
            is_same = callable(verdict) or last.metadata.get("why") == dg.MetadataValue.text(verdict.why)
            if is_same and (built is None or built.timestamp < record.event.timestamp):
                return
        passed, why, is_error = verdict() if callable(verdict) else verdict
        severity = dg.AssetCheckSeverity.ERROR if is_error else dg.AssetCheckSeverity.WARN
        # A description is Markdown, and a user's text in it must make no link, picture or tag.
        description = re.sub(r"(?<=\])[(\[:]|<", r"\\\g<0>", why)
        yield dg.AssetCheckEvaluation(asset, name, passed, {"why": why}, None, severity, description)


def _tag(record: dg.EventLogRecord, name: str) -> str:
    return (record.event_log_entry.tags or {}).get(name, "")
