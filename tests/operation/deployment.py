"""A study's definitions and a Dagster instance in this process, with the daemon's part played by the test."""

import time

import dagster as dg
from dagster._core.definitions.data_version import CachingStaleStatusResolver, StaleStatus
from dagster._core.loader import LoadingContextForTest

from premia.assets.graph import study_definitions
from premia.assets.shape import range_tags
from premia.folder.arrivals import QUIET_SECONDS


class Deployment:
    def __init__(self, study, monkeypatch):
        self.study, self.instance, self._cursors, self._ahead = study, dg.DagsterInstance.ephemeral(), {}, 0
        clock = time.time
        monkeypatch.setattr("premia.assets.automation.time", type("Clock", (), {"time": lambda: clock() + self._ahead}))
        monkeypatch.setattr("premia.assets.graph.QUIET_SECONDS", 0)
        self.reload()

    def reload(self):
        self._repository = study_definitions(self.study.folder).get_repository_def()
        self.graph = self._repository.asset_graph

    def tick(self, later=0, sensor="input_files_changed"):
        """The run requested, or else the reason for none."""
        self._ahead += later
        context = dg.build_sensor_context(self.instance, self._cursors.get(sensor), repository_def=self._repository)
        result = self._repository.get_sensor_def(sensor).evaluate_tick(context)
        self._cursors[sensor] = result.cursor
        return result.run_requests[0] if result.run_requests else result.skip_message

    def settle(self):
        self.tick()
        return self.tick(later=QUIET_SECONDS)

    def show_status(self):
        assert self.tick(sensor="show_status") == "The assets show the store as it is."

    def first_of_the_month(self):
        context = dg.build_schedule_context(self.instance, repository_def=self._repository)
        result = self._repository.get_schedule_def("monthly_update").evaluate_tick(context)
        return result.run_requests[0] if result.run_requests else result.skip_message

    def run(self, request, fails=False, job="update"):
        job = self._repository.get_job(job)
        quiet = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
        result = job.execute_in_process(
            quiet, self.instance, raise_on_error=not fails, asset_selection=request.asset_selection, tags=request.tags
        )
        assert result.success != fails
        return result

    def materialize(self, *assets, years=None, fails=False, backfill=False):
        """These assets, or all."""
        tags = (range_tags(*years) if years else {}) | ({"dagster/backfill": "waiting"} if backfill else {})
        request = dg.RunRequest(asset_selection=list(map(dg.AssetKey, assets)) or None, tags=tags)
        return self.run(request, fails, "__ASSET_JOB" if assets else "update")

    def events(self, asset):
        """Its materializations, oldest first."""
        records = self.instance.fetch_materializations(dg.AssetKey(asset), 1000, ascending=True).records
        return [record.asset_materialization for record in records]

    def years(self, asset):
        return [int(event.partition) for event in self.events(asset)]

    def state(self, asset, year):
        partitions = self.graph.get(key := dg.AssetKey(asset)).partitions_def
        return self.instance.get_status_by_partition(key, [str(year)], partitions)[str(year)].name

    def metadata(self, asset):
        """Of its last event. A table is a list of rows."""
        entries = self.events(asset)[-1].metadata.items()
        is_table = dg.TableMetadataValue.__instancecheck__
        return {name: [row.data for row in one.records] if is_table(one) else one.value for name, one in entries}

    def failing(self, severities=("WARN", "ERROR")):
        """What each check says that does not pass. An error turns its asset red."""
        records = map(self.instance.get_latest_asset_check_evaluation_record, self.graph.asset_check_keys)
        verdicts = (record.evaluation for record in records if record and record.status.name == "FAILED")
        chosen = (one for one in verdicts if one.severity.name in severities)
        return {(one.asset_key.path[-1], one.check_name): one.description for one in chosen}

    def unsynced(self):
        """What Dagster's own reckoning calls stale, as (asset, partition)."""
        resolver = CachingStaleStatusResolver(self.instance, self.graph, LoadingContextForTest(self.instance))
        return {
            (node.key.path[-1], year)
            for node in self.graph.asset_nodes
            for year in (node.partitions_def.get_partition_keys() if node.is_partitioned else [None])
            if resolver.get_status(node.key, year) == StaleStatus.STALE
        }


def built_by(result):
    return {(event.asset_key.path[-1], event.partition) for event in result.get_asset_materialization_events()}
