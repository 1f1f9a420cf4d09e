"""Input files to the feature store, in one transaction: a bad input leaves the store as it was."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

import polars as pl

from premia.folder.workspace import Workspace
from premia.steps.keys import sections_key, settings_key
from premia.steps.step import Step, Year
from premia_models.splits import Split, yearly_splits
from premia_schemas.errors import InputError
from premia_schemas.fitting_settings import SplitSettings
from premia_schemas.inputs import Inputs, YearRows
from premia_store.artefact import Address, Artefact, Key
from premia_store.digests import stamps
from premia_store.fingerprints import fingerprint
from premia_study.building import PANEL_YEARS, Tables, build_years
from premia_study.fits import TestYear
from premia_study.panel import Panel

# Raise it when the same files and settings would give another panel, or another verdict on it.
_VERSION = "5"


class BuildFeatures(Step):
    name = asset = "features"
    description = "Each stock-month's scaled characteristics and excess return, stored by calendar year."

    def key(self, workspace: Workspace, year: Year) -> Key:
        key = {"version": _VERSION}
        for entry, digest in zip(workspace.input_files, workspace.input_hashes, strict=True):
            # By name and content, not by path, so that a study and its files can move.
            name = f"input:{Path(entry.path).name}"
            key[name] = fingerprint([key.get(name), digest, settings_key(entry.model_copy(update={"path": ""}))])
        return key | sections_key(workspace.settings, "reading", "universe", "features")

    def fresh(self, workspace: Workspace, year: Year = None) -> Artefact | None:
        # A new study's files need no hash to show that nothing is fresh, so they are hashed while they are read.
        has_none = workspace.input_files and not workspace.store.has_any(self.name)
        return None if has_none else super().fresh(workspace, year)

    def build(self, workspace: Workspace, year: Year) -> None:
        from premia_sources.input_names import name_inputs

        def read() -> Inputs:
            stamped = workspace.input_stamps
            with ThreadPoolExecutor(1) as meanwhile:
                hashing = meanwhile.submit(lambda: workspace.input_hashes)
                inputs = workspace.read_inputs()
                hashing.result()
            for entry, before in zip(workspace.input_files, stamped, strict=True):
                if stamps(Path(entry.path)) != before:
                    raise InputError(f"{entry.path} changed while it was being read. Run again once it is complete.")
            workspace.observer.note("Building features")
            return inputs

        with workspace.store.transaction() as transaction:

            def keep(number: int, tables: Tables, key: Mapping[str, str]) -> None:
                # A year whose values did not change keeps its address, which is why new data refits so little.
                if workspace.store.find(Address(PANEL_YEARS, str(number), fingerprint(key))) is None:
                    transaction.put(PANEL_YEARS, str(number), dict(key), tables, {})

            record, tables = build_years(read, workspace.settings, keep)
            yearly_splits(record.rows_by_year, workspace.settings.split)
            hashes = {
                name: workspace.digests.of(Path(entry.path))
                for name, entry in name_inputs(workspace.input_files).items()
            }
            tables["inputs"] = tables["inputs"].with_columns(hash=pl.col("input").replace_strict(hashes))
            parts = [Address(*stored.address) for stored in record.years.values()]
            transaction.put(
                self.name, self.partition(year), self.key(workspace, year), tables, record.model_dump(), parts
            )

    def panel(self, workspace: Workspace) -> Panel:
        return workspace.panel(self.ensure(workspace))

    def splits(self, workspace: Workspace) -> dict[int, Split]:
        return dict(_splits(tuple(self.panel(workspace).rows_by_year.items()), workspace.settings.split))

    def test_year(self, workspace: Workspace, year: Year) -> TestYear:
        assert year is not None
        return TestYear(self.panel(workspace), workspace.settings, year, self.splits(workspace)[year])


@lru_cache(maxsize=8)
def _splits(years: tuple[tuple[int, YearRows], ...], settings: SplitSettings) -> dict[int, Split]:
    """`plan` asks for them once for every step and year."""
    return yearly_splits(dict(years), settings)


FEATURES = BuildFeatures()
