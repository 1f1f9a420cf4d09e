"""A study's Dagster definitions. One op builds every asset, so that the models share rows, cores and workers."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg

from premia import running
from premia.assets.automation import JOB, SCOPE_TAG, automation
from premia.assets.checks import asset_checks, input_checks
from premia.assets.mirror import Event, Mirror
from premia.assets.shape import SPLIT, TRADES, GraphShape, input_key
from premia.folder.arrivals import QUIET_SECONDS, wait_for_files
from premia.folder.workspace import Workspace, writing
from premia.steps.features import FEATURES
from premia.steps.forecasts import ForecastStep
from premia.steps.plan import years_run
from premia.steps.results import POOLED, REPORT
from premia.steps.step import Step, Year
from premia_schemas.errors import PremiaError
from premia_study.progress import Log
from premia_study.system import explaining_os_errors

REPORT_ADDRESS = "PREMIA_REPORT_ADDRESS"


class StudyFolder(dg.ConfigurableResource["StudyFolder"]):
    """The study's folder. A run locks it."""

    path: str

    @contextmanager
    def opened(self, log: dg.DagsterLogManager) -> Iterator[Workspace]:
        try:
            with explaining_os_errors(), writing(Path(self.path), Log(log.info)) as workspace:
                # Now and not at the launch, since a copy may have begun while this run waited its turn.
                wait_for_files(workspace.folder, workspace.observer, QUIET_SECONDS)
                yield workspace
        except PremiaError as error:
            # Puts the message at the top of the step's error in the UI.
            raise dg.Failure(description=str(error), allow_retries=False) from error


def study_definitions(folder: Path) -> dg.Definitions:
    shape = GraphShape.of(Workspace(folder))

    def build(context: dg.AssetExecutionContext, study: StudyFolder):  # type: ignore[no-untyped-def]
        """Builds what is stale among the chosen assets, and whatever they need."""
        with study.opened(context.log) as workspace:
            yield from _build(context, workspace, shape)

    def read(context: dg.AssetCheckExecutionContext, study: StudyFolder):  # type: ignore[no-untyped-def]
        """Reads the inputs, if they have changed."""
        with study.opened(context.log) as workspace:
            yield from _read(context.instance, context.run, workspace)
            yield from Mirror(context.instance, workspace).events()

    # Dagster marks backfill policies as beta, which is nothing for a user to act on.
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        # A run for each partition would spend seconds starting up, and load the same rows again.
        assets = dg.multi_asset(
            specs=[_spec(step, shape) for step in shape.steps.values()],
            check_specs=list(asset_checks(shape)),
            can_subset=True,
            backfill_policy=dg.BackfillPolicy.single_run(),
        )(build)
    inputs = [dg.AssetSpec(input_key(name), metadata={"file": name}, group_name="inputs") for name in shape.inputs]
    graph = dg.Definitions(
        assets=[*inputs, assets],
        asset_checks=[dg.multi_asset_check(specs=input_checks(shape), can_subset=True)(read)],
        resources={"study": StudyFolder(path=str(folder))},
        executor=dg.in_process_executor,
    )
    return dg.Definitions.merge(graph, automation(folder, shape))


def _spec(step: Step, shape: GraphShape) -> dg.AssetSpec:
    group = "feature_store" if step in (FEATURES, SPLIT) else "models" if isinstance(step, ForecastStep) else "results"
    address = os.environ.get(REPORT_ADDRESS) if step is REPORT else None
    return dg.AssetSpec(
        step.asset,
        deps=map(input_key, shape.inputs) if step is FEATURES else shape.parents(step),
        description=f"[Open the report]({address}). {step.description}" if address else step.description,
        metadata={"open": dg.MetadataValue.url(address)} if address else {},
        skippable=True,
        group_name=group,
        partitions_def=shape.partitions if step.by_year else None,
    )


def _read(instance: dg.DagsterInstance, run: dg.DagsterRun, workspace: Workspace) -> Iterator[Event]:
    try:
        running.build_features(workspace)
    except PremiaError as error:
        yield from Mirror(instance, workspace).events(error)
        if run.asset_selection != {dg.AssetKey(FEATURES.asset)}:
            # A failed run would turn red all that it selected, though none of that was tried.
            instance.report_run_canceling(run, f"Called off, since the features cannot be built: {error}")
        raise


def _build(context: dg.AssetExecutionContext, workspace: Workspace, shape: GraphShape) -> Iterator[Event]:
    yield from _read(context.instance, context.run, workspace)
    mirror = Mirror(context.instance, workspace)
    chosen = [step for asset, step in shape.steps.items() if dg.AssetKey(asset) in context.selected_asset_keys]
    years = list(map(int, context.partition_keys)) if any(step.by_year for step in chosen) else []
    # A backfill of assets, unlike one of the job, waits for an event for each partition, even a fresh one.
    waited_for = chosen if "dagster/backfill" in context.run.tags and context.job_name != JOB else []
    owed = [(step.asset, year) for step in waited_for for year in (years if step.by_year else [None])]
    try:
        for step, year in _work(workspace, chosen, years, context.run.tags.get(SCOPE_TAG)):
            yield from mirror.built(step.asset, year)
    except PremiaError:
        yield from mirror.events()
        raise
    yield from mirror.events(owed=owed)


def _work(workspace: Workspace, chosen: list[Step], years: list[int], scope: str | None) -> Iterator[tuple[Step, Year]]:
    with_data = list(FEATURES.splits(workspace))
    if scope:
        return running.updating(workspace, None, with_data if scope == "study" else [], running.AFTER_THE_MODELS)
    if not set(chosen) - {FEATURES, SPLIT}:
        return iter(())
    later = [step for step in running.AFTER_THE_MODELS if step in chosen or (TRADES in chosen and step in TRADES.needs)]
    if set(later) & set(POOLED):
        # Results never leave a stale model out unasked.
        years = [*years, *years_run(workspace)] or with_data
    models = None if later else [step.asset for step in chosen if isinstance(step, ForecastStep)]
    return running.updating(workspace, models, [year for year in with_data if year in years], later)
