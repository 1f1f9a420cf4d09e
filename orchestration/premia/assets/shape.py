"""Which assets, partitions and checks a study has. When they change, Dagster must load its definitions again."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Self

import dagster as dg

from premia.folder.workspace import SETTINGS_FILE, Lineup, Workspace
from premia.steps.features import FEATURES
from premia.steps.forecasts import ForecastStep, forecast_steps, rows_key
from premia.steps.results import ANALYSES, POOLED, REPORT, YEARLY_ANALYSES
from premia.steps.step import Step, Year
from premia_models.splits import yearly_splits
from premia_schemas.errors import PremiaError
from premia_schemas.result_tables import CONSTANT_MODEL
from premia_sources.input_names import name_inputs
from premia_store.artefact import Artefact, Key
from premia_store.fingerprints import fingerprint


class View(Step):
    """An asset that is read off a stored result, and stores nothing of its own."""

    def __init__(self, asset: str, source: Step, description: str, by_year: bool = False) -> None:
        self.name = self.asset = asset
        self.needs, self.description, self.by_year = (source,), description, by_year

    def key(self, workspace: Workspace, year: Year) -> Key:
        return rows_key(FEATURES.test_year(workspace, year)) if year else self.needs[0].key(workspace, None)

    def build(self, workspace: Workspace, year: Year) -> None:
        self.needs[0].ensure(workspace)

    def fresh(self, workspace: Workspace, year: Year = None) -> Artefact | None:
        source = self.needs[0].fresh(workspace)
        return replace(source, address=self.address(workspace, year)) if source else None


# Were the models to hang on the features, Dagster would call every year of them unsynced after each new month.
SPLIT = View("split", FEATURES, "The rows and settings that a test year's models share.", by_year=True)
TRADES = View("trades", ANALYSES["strategies"], "The newest month's weights, and the trades that lead to them.")


@dataclass(frozen=True)
class GraphShape:
    models: Lineup
    first_year: int
    last_year: int
    inputs: tuple[str, ...]
    explained: bool

    @classmethod
    def of(cls, workspace: Workspace) -> Self:
        """What cannot be read is taken from the last good run: without a graph, the UI could show no cause."""
        models, years, inputs, explained = Lineup((CONSTANT_MODEL,)), [date.today().year], list[str](), False
        if index := workspace.store.versions(FEATURES.name, FEATURES.partition(None))[:1]:
            inputs = [name.removeprefix("input:") for name in index[0].key if name.startswith("input:")]
        with suppress(PremiaError, OSError):
            inputs = list(name_inputs(workspace.input_files))
        with suppress(PremiaError, OSError):
            try:
                settings = workspace.settings
            except PremiaError:
                if (last := REPORT.last_good(workspace)) is None:
                    raise
                settings = last.settings
            models, years, explained = Lineup.of(settings), [settings.split.first_test_year], settings.explain.enabled
            with suppress(PremiaError):  # The newest features need not be the fresh ones, after a change is undone.
                index = [fresh] if (fresh := FEATURES.fresh(workspace)) else index
            years = list(yearly_splits(workspace.panel(index[0]).rows_by_year, settings.split)) if index else years
        return cls(models, years[0], years[-1], (SETTINGS_FILE, *sorted(inputs)), explained)

    @cached_property
    def steps(self) -> dict[str, Step]:
        yearly = YEARLY_ANALYSES.values() if self.explained else ()
        steps = (FEATURES, SPLIT, *forecast_steps(self.models).values(), *yearly, *POOLED, TRADES)
        return {step.asset: step for step in steps}

    def parents(self, step: Step) -> list[str]:
        needs = step.fit.needs if isinstance(step, ForecastStep) else (*step.needs, *step.draws_on(self.models))
        rows = SPLIT if step.by_year and step is not SPLIT else FEATURES
        return [rows.asset if need is FEATURES else need.asset for need in needs if need.asset in self.steps]

    @property
    def years(self) -> range:
        return range(self.first_year, self.last_year + 1)

    @cached_property
    def partitions(self) -> dg.TimeWindowPartitionsDefinition:
        """Time windows, since only they give the UI its button `Latest`. A year counts before it has ended."""
        ahead = 1 + max(0, self.last_year - date.today().year)
        first, end = str(self.first_year), str(self.last_year + 1)
        return dg.TimeWindowPartitionsDefinition(
            start=first, end=end, fmt="%Y", cron_schedule="0 0 1 1 *", end_offset=ahead
        )


def input_key(name: str) -> dg.AssetKey:
    """Dagster allows few characters in a key. A name that loses more than one dot gets a hash, to stay unique."""
    suffix = "" if re.fullmatch(r"\w+\.[a-z]+", name, re.ASCII) else f"_{fingerprint(name)[:4]}"
    return dg.AssetKey(["inputs", re.sub(r"\W", "_", name, flags=re.ASCII) + suffix])


def range_tags(first: int, last: int) -> dict[str, str]:
    """Makes one run cover these partitions."""
    return {"dagster/asset_partition_range_start": str(first), "dagster/asset_partition_range_end": str(last)}
